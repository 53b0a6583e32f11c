"""Forward selection by AIC or BIC, over groups of terms that enter whole."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.cox.algebra import bordered, independent, invert, rounding_floors, score_tests
from decursus.cox.design import Design
from decursus.cox.fit import fit_cox
from decursus.cox.likelihood import Likelihood, Point
from decursus.cox.newton import Scored, climb
from decursus.cox.risksets import RiskSets
from decursus.running.jobs import stop_if_cancelled

Criterion = Literal["aic", "bic"]
_POOL = 600  # the most terms in one information matrix; in a wider table, only the likeliest candidates
_STEPS_PER_POOL = 20
_TOLERANCE, _ROUGH = 1e-4, 0.05  # of twice the log-likelihood


@dataclass(frozen=True)
class _Model:
    groups: tuple[int, ...]
    coefficients: Floats
    log_likelihood: float
    score: float


class Subsets:
    """Cox models on subsets of `groups` (each a list of the design's blocks), all on the same rows.

    One pass gives every candidate's score test. Only those that could win are refitted, from a warm start,
    and the information, which changes little from step to step, is reused until the model has moved far.
    """

    def __init__(
        self, design: Design, groups: Sequence[Sequence[int]], sets: RiskSets, criterion: Criterion = "aic"
    ) -> None:
        self._design, self._groups, self._sets = design, groups, sets
        self._events = float(sets.observed.sum())
        self._cost = 2.0 if criterion == "aic" else float(np.log(max(self._events, 1)))
        spans = design.spans()
        self._terms = [np.concatenate([spans[block] for block in group]) for group in groups]
        self._ranges = design.ranges
        empty = sets.at(np.zeros(design.rows)).log_likelihood
        self._empty = _Model((), np.zeros(0), empty, -2 * empty)
        self._models = {frozenset[int](): self._empty}
        self._slopes: dict[frozenset[int], Floats] = {}
        self._informations: dict[int, Floats] = {}

    def score(self, groups: Sequence[int]) -> float:
        """AIC or BIC. Redundant terms cost nothing."""
        return self._model(groups).score

    def forward(
        self, offered: Sequence[int], forced: Sequence[int] = (), most: int | None = None
    ) -> list[tuple[int, float]]:
        """Each group added, with the score after it, until none lowers the score or there are `most`."""
        path = [(group, self.score(forced[: count + 1])) for count, group in enumerate(forced)]
        model, most = self._model(forced), len(self._groups) if most is None else most
        optimism = np.full(len(self._groups), 2.0)
        while len(path) < most:
            candidates, before = sorted(set(offered) - set(model.groups)), len(path)
            pool, information = self._pool(model, candidates)
            waiting = np.isin(pool, candidates)
            # `left` becomes the information that the model's terms do not already give.
            left, stage = information.copy(), self._stage(model)
            ends = np.cumsum([len(self._terms[group]) for group in pool], dtype=np.int64)
            places = dict(zip(pool, np.split(np.arange(len(left)), ends), strict=False))
            pooled = _joined([self._terms[group] for group in pool])
            floors = 100 * rounding_floors(information, self._ranges[pooled] ** 2 * self._events / 100)
            inside = _joined([places[group] for group in model.groups])
            estimable = np.zeros(len(left), dtype=bool)
            estimable[inside] = independent(information[np.ix_(inside, inside)], floors[inside])
            _sweep(left, inside[estimable[inside]])
            while len(path) < most and stage == self._stage(model):
                stop_if_cancelled()
                statistics, counted = score_tests(left, self._slope(model)[pooled], floors, ends)
                counts = np.diff(np.append(0, counted.cumsum())[ends], prepend=0)
                # The most that each candidate could lower the score. Its likelihood ratio is taken to be
                # `optimism` times its score test: 2 at first, and less once a refit has shown the ratio.
                hopes = optimism[pool] * statistics + 0.2 - self._cost * counts
                hopeful = np.flatnonzero(waiting & (counts > 0))
                best, usable = model, estimable | counted
                inverse = invert(information[np.ix_(inside, inside)], usable[inside])
                for place in hopeful[np.lexsort((np.take(pool, hopeful), -hopes[hopeful].round(6)))]:
                    group, statistic = pool[place], statistics[place]
                    if model.score - hopes[place] >= best.score:
                        break
                    own = places[group]
                    rows = information[own]
                    wider = partial(bordered, inverse, rows[:, inside].T, rows[:, own], usable[own])
                    terms = np.concatenate([inside, own])
                    tried = self._extend(
                        model, group, pooled[terms], int(usable[terms].sum()), wider, best.score
                    )
                    gained = 2 * (tried.log_likelihood - model.log_likelihood)
                    optimism[group] = min(2.0, 1.15 * gained / statistic) if statistic > 1 else 2.0
                    if tried.score < best.score - _TOLERANCE:
                        best, winner = tried, group
                if best is model:
                    break
                model, added = best, places[winner][counted[places[winner]]]
                path.append((winner, model.score))
                waiting[pool.index(winner)] = False
                inside, estimable[added] = _joined([places[group] for group in model.groups]), True
                _sweep(left, added)
                if self._wide and len(path) - before == _STEPS_PER_POOL:
                    break
            if len(path) == before:
                break
        return path

    @cached_property
    def _wide(self) -> bool:
        return self._design.width > _POOL

    def _likelihood(self, groups: Sequence[int]) -> Likelihood:
        blocks = [block for group in groups for block in self._groups[group]]
        return Likelihood(self._design.select(blocks), self._sets)

    def _point(self, model: _Model) -> Point:
        return self._likelihood(model.groups).at(model.coefficients)

    def _slope(self, model: _Model) -> Floats:
        """The score of every term of the design."""
        key = frozenset(model.groups)
        if key not in self._slopes:
            self._slopes[key] = self._design.sums(self._sets.observed - self._point(model).expected)
        return self._slopes[key]

    def _stage(self, model: _Model) -> int:
        """Models at one stage are alike enough to share an information matrix.

        A stage is about 0.25 in the standard deviation of the linear predictor.
        """
        gained = max(model.log_likelihood - self._empty.log_likelihood, 0)
        return int((2 * gained / max(self._events, 1)) ** 0.5 / 0.25)

    def _pool(self, model: _Model, candidates: list[int]) -> tuple[list[int], Floats]:
        """The model's groups with the candidates worth testing, and the information of their terms."""
        if not self._wide:
            pool, stage = list(range(len(self._groups))), self._stage(model)
            if stage not in self._informations:
                self._informations[stage] = self._likelihood(pool).information(self._point(model))
            return pool, self._informations[stage]
        point = self._point(model)
        alone = self._slope(model) ** 2 / (self._design.spreads(point.expected) + 1e-9) - self._cost / 2
        ranked = sorted(candidates, key=lambda group: -alone[self._terms[group]].sum())
        widths = np.cumsum([len(self._terms[group]) for group in ranked])
        pool = [*model.groups, *ranked[: np.searchsorted(widths, _POOL / 2) + 1]]
        return pool, self._likelihood(pool).information(point)

    def _model(self, groups: Sequence[int]) -> _Model:
        key = frozenset(groups)
        if key not in self._models:
            groups = sorted(key)
            fit = fit_cox(self._likelihood(groups).design, self._sets, tolerance=_TOLERANCE)
            terms = int(fit.estimable.sum())
            self._models[key] = self._scored(groups, fit.coefficients, fit.point.log_likelihood, terms)
        return self._models[key]

    def _extend(
        self,
        model: _Model,
        group: int,
        terms: Ints,
        estimable: int,
        inverse: Callable[[], Floats],
        bar: float,
    ) -> _Model:
        """`terms` are the larger model's, and `inverse` gives the inverse of their information.

        In a wide table many candidates nearly tie, so one that cannot score below `bar` is fitted roughly.
        """
        groups = (*model.groups, group)
        if frozenset(groups) in self._models:
            return self._model(groups)
        start = np.append(model.coefficients, np.zeros(len(self._terms[group])))
        here: Scored = _Start(model.log_likelihood, self._slope(model)[terms])
        at, guide = self._likelihood(groups).at, inverse()
        for tolerance in (_ROUGH, _TOLERANCE) if self._wide else (_TOLERANCE,):
            summit = climb(at, start, here, guide, 0.0, self._ranges[terms], tolerance, 25)
            height = summit.point.log_likelihood + summit.remaining / 2
            found = self._scored(groups, summit.coefficients, height, estimable)
            if summit.remaining < _TOLERANCE:
                self._models[frozenset(groups)] = found
                break
            if summit.remaining < tolerance and found.score - 4 * summit.remaining > bar:
                return found
        return self._model(groups)

    def _scored(
        self, groups: Sequence[int], coefficients: Floats, log_likelihood: float, terms: int
    ) -> _Model:
        return _Model(tuple(groups), coefficients, log_likelihood, self._cost * terms - 2 * log_likelihood)


@dataclass(frozen=True)
class _Start:
    log_likelihood: float
    score: Floats


def _joined(arrays: Sequence[Ints]) -> Ints:
    return np.concatenate([np.zeros(0, dtype=np.int64), *arrays])


def _sweep(information: Floats, terms: Ints) -> None:
    """Takes out of every term's information, in place, the part that `terms` explain."""
    shared = information[terms]
    information -= shared.T @ (invert(shared[:, terms]) @ shared)
