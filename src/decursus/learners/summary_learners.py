"""Trees and logistic regression on each variable's summaries and the baseline.

Each gives one score for the event and one for a competing end, to which every interval adds its intercept.
"""

from collections.abc import Sequence
from copy import copy
from typing import Any, ClassVar, Self

import numpy as np

from decursus.arrays import Flags, Floats, Ints, State, under
from decursus.cohort.cohort import Cohort
from decursus.evaluation.logistic import Regression, Trials, fit_logistic
from decursus.learners.baseline_terms import BaselineTerms, MixedDesign
from decursus.learners.intervals import Intervals
from decursus.learners.learner import Lesson, Teacher
from decursus.learners.recent import RECENT_WIDTH, summarise_recent
from decursus.learners.sampling import pieces
from decursus.learners.scaling import summary_scales
from decursus.learners.summaries import STATISTICS, freshness, summarise
from decursus.running.jobs import seed_for
from decursus.study.schema import ModelSettings
from decursus.trees.forest import Forest
from decursus.trees.hazard_loss import HazardLoss

_MOST_CELLS = 50_000_000
_PIECE = 200_000
_FEW_LEVELS = 4
_PLENTY_OF_ROWS = 500  # for each column
_FOR_CATEGORIES: dict[str, Any] = {"cat_smooth": 100, "max_cat_threshold": 8}
_PENALTIES = (3000, 1000, 300, 100, 30, 10, 3, 1)


def _affordable(lesson: Lesson, folds: Sequence[Flags], width: int) -> tuple[Ints, Ints, list[Flags]]:
    """The training rows, stopping rows and folds or, where a table would pass 200 MB, a random sample."""
    most = _MOST_CELLS // max(1, width)
    train, stop = (
        np.sort(np.random.default_rng(lesson.seed).permutation(len(rows))[:most])
        for rows in (lesson.train, lesson.stop)
    )
    return lesson.train[train], lesson.stop[stop], [fold[train] for fold in folds]


def _by_score(parts: Sequence[dict[str, Any]]) -> dict[str, Any]:
    return {f"{score}.{name}": array for score, own in enumerate(parts) for name, array in own.items()}


def _many_levelled(cohort: Cohort) -> list[int]:
    return [at for at, levels in enumerate(cohort.baseline_levels) if len(levels or ()) > _FEW_LEVELS]


def _usual_baseline(table: Floats, first: int, cohort: Cohort) -> Floats:
    """For each column of the trees' table that is of the baseline and has no gap, its usual value."""
    usual = np.full(table.shape[1], np.nan)
    for at, levels in enumerate(cohort.baseline_levels, first):
        if not np.isnan(values := table[:, at]).any():
            usual[at] = np.bincount(values.astype(int)).argmax() if levels else np.median(values)
    many = first + np.array(_many_levelled(cohort), int)
    usual[len(usual) - len(many) :] = usual[many]
    return usual


class Trees(Teacher):
    share = 0.35

    @staticmethod
    def _tables(cohort: Cohort, rows: Ints, intervals: Intervals) -> list[Floats]:
        """One for the causes' scores and, if there is a score for what comes soon, one for that."""
        summaries, baseline = summarise(cohort, rows), cohort.baseline[cohort.point_subjects[rows]]
        others = (
            baseline,
            cohort.point_times[rows, None],
            freshness(summaries),
            baseline[:, _many_levelled(cohort)],  # as numbers too: neighbouring codes and bands are alike
        )
        by_variable = [summaries]
        if intervals.soon:
            by_variable.append(summarise_recent(cohort, rows, float(intervals.ends[intervals.soon - 1])))
        return [
            np.concatenate([own.reshape(len(rows), -1), *others], 1, dtype=np.float32) for own in by_variable
        ]

    @classmethod
    def cross_fit(cls, cohort: Cohort, lesson: Lesson, folds: Sequence[Flags]) -> list[State]:
        from decursus.trees.boosting import TrainingTable  # LightGBM is slow to load

        intervals, widths = (
            lesson.intervals,
            len(cohort.variables) * np.array([len(STATISTICS), RECENT_WIDTH]),
        )
        train, stop, folds = _affordable(lesson, folds, widths[0])
        levelled = [at for at, levels in enumerate(cohort.baseline_levels) if levels is not None]
        # Random thresholds keep trees from learning noise, but only blunt them where rows are plentiful.
        is_scarce = bool(len(train) < _PLENTY_OF_ROWS * (widths[0] + len(cohort.baseline_names)))
        settings, targets = _FOR_CATEGORIES | {"extra_trees": is_scarce}, np.zeros(len(train))
        tables, usual = [], []
        for own, width in zip(cls._tables(cohort, train, intervals), widths.tolist(), strict=False):
            tables.append(TrainingTable(own, targets, [width + at for at in levelled], **settings))
            usual.append(_usual_baseline(own, width, cohort))
        stopping = cls._tables(cohort, stop, intervals)

        def fits(score: int, trials: Trials, stop_trials: Trials) -> list[dict[str, Any]]:
            read = score // intervals.causes
            # Trees that only teach are as good when they are made in a third of the time.
            quick = {
                "learning_rate": 0.07,
                "num_leaves": 16,
                "feature_fraction": min(1, max(0.04, 16 / max(widths[read], 1))),
            }
            losses = [
                HazardLoss(trials, stop_trials),
                *(HazardLoss(trials.take(~f), trials.take(f)) for f in folds),
            ]
            forests = [tables[read].stopped_on(stopping[read], losses[0], lesson.seed)]
            for number, (fold, loss) in enumerate(zip(folds, losses[1:], strict=True)):
                forests.append(tables[read].without(fold, seed_for(lesson.seed, number), loss, **quick))
            return [
                one.with_usual(usual[read])._asdict() | {"intercepts": loss.intercepts}
                for one, loss in zip(forests, losses, strict=True)
            ]

        to_learn = (intervals.by_score(lesson.trials(cohort, rows)) for rows in (train, stop))
        return [
            ({}, _by_score(own)) for own in zip(*map(fits, range(intervals.scores), *to_learn), strict=True)
        ]

    def __init__(self, settings: ModelSettings, intervals: Intervals, state: State) -> None:
        by_score = [under(f"{score}.", state[1]) for score in range(intervals.scores)]
        self._intercepts = np.transpose([own.pop("intercepts") for own in by_score])
        self._forests, self._intervals = [Forest(**own) for own in by_score], intervals

    def _logits(self, tables: list[Floats]) -> Floats:
        causes = self._intervals.causes
        scores = [forest.predict(tables[score // causes]) for score, forest in enumerate(self._forests)]
        return self._intervals.of_scores(np.transpose(scores)[:, None] + self._intercepts)

    def tables_and_inputs(self, cohort: Cohort) -> tuple[list[Floats], list[Ints]]:
        """For all rows. With each table, the variable or baseline column behind each of its first columns."""
        tables, count = self._tables(cohort, np.arange(len(cohort)), self._intervals), len(cohort.variables)
        baseline = count + np.arange(len(cohort.baseline_names))
        widths = (len(STATISTICS), RECENT_WIDTH)[: len(tables)]
        return tables, [np.append(np.arange(count).repeat(width), baseline) for width in widths]

    def rough_logits(self, tables: list[Floats], trees: int) -> Floats:
        """From each forest's first trees, which hold its main effects."""
        rough = copy(self)
        rough._forests = [one._replace(starts=one.starts[: trees + 1]) for one in self._forests]
        return rough._logits(tables)

    @staticmethod
    def logits(members: list["Trees"], cohort: Cohort, rows: Ints) -> Floats:
        read = (Trees._tables(cohort, piece, members[0]._intervals) for piece in pieces(cohort, rows, _PIECE))
        return np.concatenate([np.mean([one._logits(tables) for one in members], 0) for tables in read])


class Logistic(Teacher):
    """Ridge regression on clipped standard scores and their sizes, since high and low can both be bad.

    A missing summary counts as the mean, beside a flag.
    """

    share = 0.15
    statistics: ClassVar[tuple[str, ...]] = ("last", "first", "min", "max", "mean", "count", "since_changed")
    uses_baseline: ClassVar = True

    @staticmethod
    def _summaries(cohort: Cohort, rows: Ints, statistics: Ints) -> Floats:
        parts = (summarise(cohort, piece)[..., statistics] for piece in pieces(cohort, rows, _PIECE))
        table = np.concatenate(list(parts))
        return np.concatenate([table, np.isnan(table[..., :1])], -1).reshape(len(rows), -1)

    @staticmethod
    def _design(scales: Floats, terms: BaselineTerms, summaries: Floats, baseline: Floats) -> MixedDesign:
        low, high, mean, spread = scales
        scores = (np.minimum(np.maximum(summaries, low), high) - mean) / spread
        scores[np.isnan(scores)] = 0
        bends = 0.7 * np.abs(scores)  # smaller, so that the ridge holds them back more
        return terms.beside(np.concatenate([scores, bends], 1), baseline)

    @classmethod
    def cross_fit(cls, cohort: Cohort, lesson: Lesson, folds: Sequence[Flags]) -> list[State]:
        statistics = np.array([STATISTICS.index(name) for name in cls.statistics])
        width = 4 * len(cohort.variables) * (len(statistics) + 1) + 2 * len(cohort.baseline_names)
        train, stop, folds = _affordable(lesson, folds, width)
        summaries, trials = cls._summaries(cohort, train, statistics), lesson.trials(cohort, train)
        scales = summary_scales(summaries, cohort.patients_of(train))
        terms = BaselineTerms.fitted(cohort, train, flexible=True) if cls.uses_baseline else BaselineTerms([])
        arrays = {"statistics": statistics, "scales": scales}
        design, stopping = (
            cls._design(scales, terms, own, cohort.baseline[cohort.point_subjects[rows]])
            for rows, own in ((train, summaries), (stop, cls._summaries(cohort, stop, statistics)))
        )

        def fit(design: MixedDesign, trials: Trials, stopping: MixedDesign, stop_trials: Trials) -> State:
            pairs = zip(*map(lesson.intervals.by_score, (trials, stop_trials)), strict=True)
            return {"baseline": terms.saved()}, arrays | _by_score(
                [_ridge_path(design, own, stopping, other)._asdict() for own, other in pairs]
            )

        return [
            fit(design, trials, stopping, lesson.trials(cohort, stop)),
            *(fit(design[~held], trials.take(~held), design[held], trials.take(held)) for held in folds),
        ]

    def __init__(self, settings: ModelSettings, intervals: Intervals, state: State) -> None:
        self._arrays, self._intervals = state[1], intervals
        self._terms = BaselineTerms.restored(state[0]["baseline"])
        self._lines = [Regression(**under(f"{score}.", state[1])) for score in range(intervals.scores)]

    def _logits(self, summaries: Floats, cohort: Cohort, rows: Ints) -> Floats:
        baseline = cohort.baseline[cohort.point_subjects[rows]]
        design = self._design(self._arrays["scales"], self._terms, summaries.astype(np.float64), baseline)
        return self._intervals.of_scores(np.stack([line.logits(design) for line in self._lines], -1))

    @classmethod
    def logits(cls, members: list[Self], cohort: Cohort, rows: Ints) -> Floats:
        total = []
        for piece in pieces(cohort, rows, _PIECE):
            summaries = cls._summaries(cohort, piece, members[0]._arrays["statistics"])
            total.append(np.mean([one._logits(summaries, cohort, piece) for one in members], 0))
        return np.concatenate(total)


class Timing(Logistic):
    """Sees when and how often each variable was measured, and never a value."""

    statistics: ClassVar = ("since_last", "since_first", "count", "recent_count")
    uses_baseline: ClassVar = False


def _ridge_path(
    design: MixedDesign, trials: Trials, stopping: MixedDesign, stop_trials: Trials
) -> Regression:
    """Fits with ever smaller penalties, for as long as the loss on the stopping rows falls."""
    best, lowest = Regression(trials.usual_logits(), np.zeros(design.shape[1])), np.inf
    for penalty in _PENALTIES:
        line = fit_logistic(design, trials, penalty, guess=best)
        loss = stop_trials.loss(line.logits(stopping))
        if loss >= lowest:
            break
        best, lowest = line, loss
    return best
