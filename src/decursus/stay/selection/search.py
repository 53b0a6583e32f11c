"""One search over column subsets on one set of rows: the best subset of each size."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from decursus.arrays import Flags
from decursus.cox.design import Design
from decursus.cox.likelihood import Likelihood
from decursus.cox.risksets import RiskSets
from decursus.cox.shrinkage import fit_shrunk
from decursus.encoding.encoding import Encoding
from decursus.phylogram.opa import opa
from decursus.running.jobs import stop_if_cancelled
from decursus.stay.data.stays import Stays
from decursus.stay.hazards.flexible import fit_joint, searched_sets
from decursus.stay.hazards.interactions import log_bayes_factor
from decursus.stay.hazards.timeline import causes
from decursus.stay.selection.relations import changed_pairs
from decursus.stay.selection.surrogate import Surrogate, Surrogates

_MOST_COLUMNS, _MOST_TERMS = 120, 1_200
_PAIRS = 8
_WEAK_STEPS = 4  # the path ends once this many columns in a row add under 1 each to the log likelihood
_POPULATION, _GENERATIONS = 100, 6
_FAR_SHORT = 20  # a path has stalled if its log likelihood ends this far below that of all columns
FORWARD, BACKWARD, OPA = "search: forward", "search: backward", "search: OPA"


@dataclass(frozen=True)
class ScoredSubset:
    gain: float
    origin: str
    subset: Flags


class Search:
    """Scores a subset by what it explains of discharge and of death together, since days depend on both."""

    def __init__(
        self, stays: Stays, encoding: Encoding, design: Design, force: Sequence[str], most: int
    ) -> None:
        self.sets, self.most = searched_sets(stays, causes(stays)), most
        self.pairs = [pair.columns for pair in changed_pairs(stays.select(encoding.columns))]
        groups = encoding.groups()
        self.columns = _screened(
            design, groups, self.sets, [*force, *(name for pair in self.pairs for name in pair)]
        )
        blocks = [block for name in self.columns for block in groups[name]]
        self.joint = fit_joint(
            encoding.select(self.columns), design.select(blocks), stays, self.sets, self.pairs, _PAIRS
        )
        self.surrogates = Surrogates(self.joint)
        self.surrogate = self.surrogates.at([fit.point.score for fit in self.joint.fits])
        self.forced = self.subset(force)

    def subset(self, names: Sequence[str]) -> Flags:
        return np.array([name in names for name in self.columns])

    def names(self, subset: Flags) -> list[str]:
        """In the order in which forward selection among them adds them."""
        order, here = np.flatnonzero(self.forced).tolist(), self.forced
        singles = np.eye(len(subset), dtype=bool)
        while len(order) < subset.sum():
            larger = _best(self.surrogate, here | singles[subset & ~here]).subset
            order.append(int((larger & ~here).argmax()))
            here = larger
        return [self.columns[place] for place in order]

    def best(self, lists: Mapping[str, Sequence[str]], seed: int) -> list[ScoredSubset]:
        """The best subset of each size: forward selection's, unless OPA or one of `lists` beats it."""
        path = forward(self.surrogate, self.forced, self.most)
        gains, smallest, best = [found.gain for found in path], int(self.forced.sum()), list(path)

        def offer(subset: Flags, origin: str) -> float:
            """Keeps the subset if it is the best of its size. Gives OPA a score that is fair across sizes.

            That is its lead over forward selection, divided by what forward selection gained at this size.
            """
            subset = subset | self.forced
            step = int(subset.sum()) - smallest
            if not 0 < step < len(path):
                return -np.inf
            gain = self.surrogate.gain(subset)
            # It must also beat the forced columns alone, or the most useless subset would win as harmless.
            if gain > max(best[step].gain, gains[0]) + 1e-6:
                best[step] = ScoredSubset(gain, origin, subset)
            return (gain - gains[step]) / (abs(gains[step] - gains[step - 1]) + 1)

        given = {origin: self.subset(names) for origin, names in lists.items()}
        for origin, subset in given.items():
            offer(subset, origin)
        if len(path) > 2:
            opa(
                lambda point: offer(np.array(point), OPA),
                [(False, True)] * len(self.columns),
                maximise=True,
                population=_POPULATION,
                generations=_GENERATIONS,
                initial=[
                    subset.tolist() for subset in (*(found.subset for found in path[1:]), *given.values())
                ],
                seed=seed,
            )
        return best


def forward(surrogate: Surrogate, start: Flags, most: int) -> list[ScoredSubset]:
    """Adds the best column, or both of an interaction's at once, until the gains have dwindled to noise."""
    path, singles = [ScoredSubset(surrogate.gain(start), FORWARD, start)], np.eye(len(start), dtype=bool)
    pairs = singles[np.unique(surrogate.needs[np.ptp(surrogate.needs, axis=1) > 0], axis=0)].any(axis=1)
    leap = None  # the best subset that adds a pair to the one before last
    while path[-1].subset.sum() < min(most, len(start)):
        stop_if_cancelled()
        here = path[-1]
        step = _best(surrogate, here.subset | singles[~here.subset])
        if leap is not None and leap.gain > step.gain:
            step = leap
        absent = pairs[~(pairs & here.subset).any(axis=1)]
        leap = (
            _best(surrogate, here.subset | absent) if len(absent) and here.subset.sum() + 2 <= most else None
        )
        ahead = max(step.gain, -np.inf if leap is None else leap.gain)
        if ahead <= here.gain or (len(path) > _WEAK_STEPS and ahead < path[-_WEAK_STEPS].gain + _WEAK_STEPS):
            # Columns that together all but fix the outcome each look useless without the others.
            missed = surrogate.gain(np.ones_like(start)) - here.gain
            stalled = missed > max(_FAR_SHORT, (here.gain - path[0].gain) / 2)
            return _backward(surrogate, start, most) if stalled else path
        path.append(step)
    return path


def _backward(surrogate: Surrogate, start: Flags, most: int) -> list[ScoredSubset]:
    """The path found from the other end: the columns that are missed least go first, a quarter at a time."""
    here, singles, order = np.ones_like(start), np.eye(len(start), dtype=bool), list[int]()
    while len(free := np.flatnonzero(here & ~start)):
        stop_if_cancelled()
        without = np.round(surrogate.gains(here & ~singles[free]), 4)
        dropped = free[np.argsort(-without, kind="stable")[: max(1, len(free) // 4)]]
        here[dropped], order = False, [*dropped[::-1], *order]
    subsets = np.logical_or.accumulate(np.vstack([start, singles[order]]))
    gains = surrogate.gains(subsets)
    last = min(int(gains.argmax()), most - int(start.sum()))
    return [ScoredSubset(float(gains[step]), BACKWARD, subsets[step]) for step in range(last + 1)]


def _best(surrogate: Surrogate, subsets: Flags) -> ScoredSubset:
    gains = surrogate.gains(subsets)
    place = int(np.argmax(np.round(gains, 4)))
    return ScoredSubset(float(gains[place]), FORWARD, subsets[place])


def _screened(
    design: Design, groups: dict[str, list[int]], sets: Sequence[RiskSets], keep: Sequence[str]
) -> list[str]:
    """All columns, if they can be fitted together. Otherwise, half of the room goes to the strongest on
    their own, and the rest to those that best explain what the first half leaves."""
    if len(groups) <= _MOST_COLUMNS and design.width <= _MOST_TERMS:
        return list(groups)
    spans, widths, chosen = design.spans(), design.widths, dict.fromkeys(keep)
    for share in (0.5, 1):
        model = design.select([block for name in chosen for block in groups[name]])
        points = [fit_shrunk(Likelihood(model, own), rounds=1).point for own in sets]
        scores = np.column_stack(
            [design.sums(own.observed - point.expected) for own, point in zip(sets, points, strict=True)]
        )
        spreads = np.column_stack([design.spreads(point.expected) for point in points])
        support = [max(log_bayes_factor(scores[span], spreads[span]), 0) for span in spans]
        terms = model.width
        for name in sorted(groups, key=lambda name: -sum(support[block] for block in groups[name])):
            width = widths[groups[name]].sum()
            if (
                name not in chosen
                and len(chosen) < share * _MOST_COLUMNS
                and terms + width <= share * _MOST_TERMS
            ):
                chosen[name], terms = None, terms + width
    return [name for name in groups if name in chosen]
