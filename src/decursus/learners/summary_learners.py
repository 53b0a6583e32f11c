"""Trees and logistic regression on each variable's summaries and the baseline."""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np

from decursus.arrays import Flags, Floats, Ints, State
from decursus.cohort.cohort import Cohort
from decursus.learners.learner import Lesson, Teacher
from decursus.learners.regression import ridge_path
from decursus.learners.sampling import pieces
from decursus.learners.scaling import BaselineScaler
from decursus.learners.summaries import STATISTICS, summarise
from decursus.running.jobs import seed_for
from decursus.study.schema import ModelSettings
from decursus.trees.forest import Forest

_MOST_CELLS = 50_000_000
_PIECE = 200_000


def _affordable(lesson: Lesson, folds: Sequence[Flags], width: int) -> tuple[Ints, Ints, list[Flags]]:
    """The training rows, stopping rows and folds or, where a table would pass 200 MB, a random sample."""
    most = _MOST_CELLS // max(1, width)
    train, stop = (
        np.sort(np.random.default_rng(lesson.seed).permutation(len(rows))[:most])
        for rows in (lesson.train, lesson.stop)
    )
    return lesson.train[train], lesson.stop[stop], [fold[train] for fold in folds]


class Trees(Teacher):
    share = 0.35

    @staticmethod
    def _table(cohort: Cohort, rows: Ints) -> Floats:
        parts = summarise(cohort, rows).reshape(len(rows), -1), cohort.baseline[cohort.point_subjects[rows]]
        return np.concatenate([*parts, cohort.point_times[rows, None]], 1, dtype=np.float32)

    @classmethod
    def cross_fit(cls, cohort: Cohort, lesson: Lesson, folds: Sequence[Flags]) -> list[State]:
        from decursus.trees.boosting import TrainingTable  # LightGBM is slow to load

        width = len(cohort.variables) * len(STATISTICS)
        train, stop, folds = _affordable(lesson, folds, width)
        categorical = [width + at for at, levels in enumerate(cohort.baseline_levels) if levels is not None]
        table = TrainingTable(cls._table(cohort, train), cohort.labels[train], categorical)
        fits = [table.stopped_on(cls._table(cohort, stop), cohort.labels[stop], lesson.seed)]
        # Trees that only teach are as good when they are made in a third of the time.
        quick = {"learning_rate": 0.07, "num_leaves": 16, "feature_fraction": min(1, max(0.04, 16 / width))}
        fits += [table.without(fold, seed_for(lesson.seed, n), **quick) for n, fold in enumerate(folds)]
        return [({}, trees._asdict()) for trees in fits]

    def __init__(self, settings: ModelSettings, state: State) -> None:
        self._trees = Forest(**state[1])

    @staticmethod
    def logits(members: list["Trees"], cohort: Cohort, rows: Ints) -> Floats:
        tables = (Trees._table(cohort, piece) for piece in pieces(cohort, rows, _PIECE))
        return np.concatenate(
            [sum(one._trees.predict(table) for one in members) / len(members) for table in tables]
        )


class Logistic(Teacher):
    """Ridge regression on clipped standard scores and their sizes, since high and low can both be bad.

    A missing summary counts as the mean, beside a flag.
    """

    share = 0.15
    statistics: ClassVar = [
        STATISTICS.index(name) for name in ("last", "first", "min", "max", "mean", "count")
    ]
    uses_baseline: ClassVar = True

    @classmethod
    def _summaries(cls, cohort: Cohort, rows: Ints) -> Floats:
        parts = (summarise(cohort, piece)[..., cls.statistics] for piece in pieces(cohort, rows, _PIECE))
        table = np.concatenate(list(parts))
        return np.concatenate([table, np.isnan(table[..., :1])], -1).reshape(len(rows), -1)

    def _design(self, summaries: Floats, cohort: Cohort, rows: Ints) -> Floats:
        low, high, mean, spread = self._arrays["scales"]
        baseline = BaselineScaler(self._arrays["knots"], self._arrays["terms"])
        scores = (np.minimum(np.maximum(summaries, low), high) - mean) / spread
        scores[np.isnan(scores)] = 0
        bends = 0.7 * np.abs(scores)  # smaller, so that the ridge holds them back more
        return np.concatenate(
            [scores, bends, baseline.encode(cohort.baseline[cohort.point_subjects[rows]])], 1
        )

    @classmethod
    def cross_fit(cls, cohort: Cohort, lesson: Lesson, folds: Sequence[Flags]) -> list[State]:
        width = 4 * len(cohort.variables) * (len(cls.statistics) + 1)
        train, stop, folds = _affordable(lesson, folds, width)
        summaries, baseline = cls._summaries(cohort, train), BaselineScaler.fitted(cohort, train, ranked=True)
        terms = baseline.terms if cls.uses_baseline else baseline.terms[:0]
        arrays = {"scales": _scales(summaries), "knots": baseline.knots, "terms": terms}
        design_of = cls(lesson.settings, ({}, arrays))._design
        design, labels = design_of(summaries, cohort, train), cohort.labels[train]
        stopping = design_of(cls._summaries(cohort, stop), cohort, stop)
        fits = [ridge_path(design, labels, stopping, cohort.labels[stop])]
        for held in folds:
            fits.append(ridge_path(design[~held], labels[~held], design[held], labels[held]))
        return [({}, arrays | {"weights": weights}) for weights in fits]

    def __init__(self, settings: ModelSettings, state: State) -> None:
        self._arrays = state[1]

    @classmethod
    def logits(cls, members: list[Self], cohort: Cohort, rows: Ints) -> Floats:
        total = []
        for piece in pieces(cohort, rows, _PIECE):
            summaries = cls._summaries(cohort, piece)
            each = ((one._design(summaries, cohort, piece), one._arrays["weights"]) for one in members)
            total.append(sum(design @ weights[1:] + weights[0] for design, weights in each) / len(members))
        return np.concatenate(total)


class Timing(Logistic):
    """Sees when and how often each variable was measured, and never a value."""

    statistics: ClassVar = [
        STATISTICS.index(name) for name in ("since_last", "since_first", "count", "recent_count")
    ]
    uses_baseline: ClassVar = False


def _scales(table: Floats) -> Floats:
    """For each column: its 1st and 99th centile, and the mean and deviation of values clipped to those."""
    ordered, known = np.sort(table, 0), (~np.isnan(table)).sum(0)
    edge = np.ceil(0.01 * known).astype(int) * (known > 2)
    low, high = (np.nan_to_num(ordered[at, np.arange(len(known))]) for at in (edge, known - 1 - edge))
    clipped = table.clip(low, high).astype(np.float64)
    mean = np.nansum(clipped, 0) / known.clip(1)
    spread = np.sqrt(np.nansum((clipped - mean) ** 2, 0) / known.clip(1))
    return np.array([low, high, mean, np.where(high > low, spread, 1)], np.float32)
