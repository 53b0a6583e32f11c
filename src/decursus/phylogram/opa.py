"""Optimisation based on Phylogram Analysis: a search that learns which variables must change together."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.errors import InputError
from decursus.limits import MAX_COLUMNS
from decursus.phylogram.clusters import newman_clusters
from decursus.phylogram.coding import LEVELS
from decursus.phylogram.counting import count_distances
from decursus.phylogram.joining import neighbour_joining
from decursus.running.jobs import stop_if_cancelled

Point = tuple[Any, ...]


@dataclass(frozen=True)
class Optimum:
    best: Point
    value: float
    history: list[float] = field(repr=False)  # the best value after each generation
    seen: dict[Point, float] = field(repr=False)  # every point that was tried

    @property
    def evaluations(self) -> int:
        return len(self.seen)


def opa(
    objective: Callable[[Point], float],
    domains: Sequence[Sequence[Any]],
    *,
    maximise: bool = False,
    population: int | None = None,
    generations: int = 100,
    patience: int = 10,
    max_evaluations: int | None = None,
    initial: Iterable[Sequence[Any]] = (),
    seed: int = 0,
) -> Optimum:
    """Minimises `objective` over tuples that hold one value from each of `domains`.

    Each generation selects by tournament, clusters the variables by a phylogram of the winners, and draws
    each cluster's values together from the winners, apart from the other clusters. The best point stays.

    The objective is called once per distinct point, and NaN counts as the worst value. With `initial`, the
    first population is those points and their near neighbours. The search ends after `patience` generations
    without a better point.

    >>> opa(lambda point: (point[0] * point[1] - 35) ** 2 + point[0] / 10, [range(10), range(10)]).best
    (5, 7)
    """
    values = _checked(domains)
    population = population if population is not None else int(np.clip(150 * len(values), 500, 30_000))
    if min(population - 1, generations, patience, 1 if max_evaluations is None else max_evaluations) < 1:
        raise InputError("`population` must be at least 2, and every other limit of the search at least 1.")
    random, sign = np.random.default_rng(seed), -1 if maximise else 1
    sizes = np.array([len(domain) for domain in values])
    seen: dict[Point, float] = {}

    def costs_of(rows: Ints) -> Floats:
        costs = np.full(len(rows), np.nan)
        columns = (
            [domain[k] for k in column] for domain, column in zip(values, rows.T.tolist(), strict=True)
        )
        for row, point in enumerate(zip(*columns, strict=True)):
            if point not in seen and len(seen) != max_evaluations:
                stop_if_cancelled()
                seen[point] = float(objective(point))
            costs[row] = seen.get(point, np.nan)
        return sign * costs

    rows, history = _first_population(values, list(initial), population, random), []
    while True:
        costs = costs_of(rows)
        rows = rows[np.argsort(costs, kind="stable")]
        history.append(sign * float(np.fmin.reduce(costs)))
        stalled = len(history) > patience and history[-1] == history[-1 - patience]
        if stalled or len(history) == generations or len(seen) == max_evaluations:
            best = tuple(domain[k] for domain, k in zip(values, rows[0], strict=True))
            return Optimum(best, history[-1], history, seen)
        rows = _varied(_next_population(rows, population, random), sizes, random)


def _checked(domains: Sequence[Sequence[Any]]) -> list[list[Any]]:
    if isinstance(domains, Mapping):
        raise InputError("Give `domains` as a list, such as `list(domains.values())`. Points are tuples.")
    if not 0 < len(domains) <= MAX_COLUMNS:
        raise InputError(f"Give between 1 and {MAX_COLUMNS:,} domains; there are {len(domains):,}.")
    for variable, domain in enumerate(domains):
        if not hasattr(domain, "__len__") or not 0 < len(domain) <= 2**16:
            raise InputError(f"Domain {variable} must list 1 to 65,536 allowed values, such as (0, 1).")
    return [list(domain) for domain in domains]


def _first_population(
    values: list[list[Any]], initial: list[Sequence[Any]], size: int, random: np.random.Generator
) -> Ints:
    """Each row holds positions in the domains."""
    drawn = random.integers([len(domain) for domain in values], size=(size + len(initial), len(values)))
    if not initial:
        return drawn
    try:
        given = np.array(
            [[domain.index(x) for domain, x in zip(values, point, strict=True)] for point in initial]
        )
    except ValueError:
        raise InputError("Each point of `initial` must hold one value from each domain.") from None
    near = given[random.integers(len(given), size=len(drawn))]
    # Where most values are one `blank` (a column left out, say), a random change nearly always sets
    # another. So about one set value of each point is blanked as well.
    blank = np.minimum(np.bincount(given.ravel()).argmax(), [len(domain) - 1 for domain in values])
    set_values = (near != blank).sum(axis=1, keepdims=True)
    near = np.where(random.random(near.shape) < 1 / (set_values + 1), blank, near)
    near = np.where(random.random(near.shape) < min(0.5, 2 / len(values)), drawn, near)
    return np.concatenate([given, near])[: max(size, len(given))]


def _next_population(ranked: Ints, size: int, random: np.random.Generator) -> Ints:
    # Large tournaments show better which variables go together, but use up a small population's variety.
    entrants = int(np.clip(np.sqrt(size) / 6, 2, 12))
    places = random.integers(len(ranked), size=(size, entrants)).min(axis=1)
    winners = ranked[places]
    clusters = _linked(ranked[np.unique(places)])
    # Each cluster is copied from a random winner, so its values are drawn as they occur together.
    donors = random.integers(size, size=(size, clusters.max() + 1))
    offspring = np.take_along_axis(winners, donors[:, clusters], axis=0)
    offspring[0] = ranked[0]
    return offspring


def _varied(rows: Ints, sizes: Ints, random: np.random.Generator) -> Ints:
    """Half of the repeated points get one new value, which brings back values that selection has lost."""
    repeated = random.random(len(rows)) < 0.5
    repeated[np.unique(rows @ random.integers(2**40, size=len(sizes)), return_index=True)[1]] = False
    variables = random.integers(len(sizes), size=repeated.sum())
    rows[repeated, variables] = random.integers(sizes[variables])
    return rows


def _linked(winners: Ints) -> Ints:
    codes = winners.T.astype(np.uint8)
    for variable in np.flatnonzero(winners.max(axis=0) >= LEVELS):
        ranks = np.argsort(np.argsort(-np.bincount(winners[:, variable]), kind="stable"))
        codes[variable] = np.minimum(ranks, LEVELS - 1)[winners[:, variable]]
    return newman_clusters(neighbour_joining(count_distances(codes)))
