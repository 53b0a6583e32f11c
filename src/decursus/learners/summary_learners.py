"""Trees and logistic regression on each variable's summaries and the baseline.

Each learns the scores of `Intervals.scores`.
"""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any, ClassVar

import numpy as np

from decursus.arrays import Array, Flags, Floats, Ints, State, under
from decursus.cohort.cohort import Cohort
from decursus.evaluation.logistic import Regression, Trials
from decursus.evaluation.privacy import count_patients
from decursus.evaluation.ridge import Axes, ridge_path
from decursus.learners.baseline_terms import BaselineTerms, MixedDesign
from decursus.learners.intervals import Intervals
from decursus.learners.learner import ROWS_A_TABLE, Lesson, Teacher
from decursus.learners.recent import RECENT_WIDTH, summarise_recent
from decursus.learners.sampling import pieces
from decursus.learners.scaling import summary_scales
from decursus.learners.summaries import STATISTICS, UNMEASURED, freshness, summarise
from decursus.running.compiling import njit
from decursus.running.jobs import seed_for
from decursus.study.schema import ModelSettings
from decursus.trees.bins import Bins
from decursus.trees.boosting import Boosting, boost
from decursus.trees.forest import Forest
from decursus.trees.losses import HazardLoss

_MOST_CELLS = 50_000_000
_FEW_LEVELS = 4
_PLENTY_OF_ROWS = 500  # for each column
_TREES, _KEEN_TREES = Boosting(), Boosting(questions=2)
_SHARP_TREES = Boosting(rate=0.12, penalty=50, follows_up=True)
_CLEARLY_BETTER = 2.0  # in log likelihood, with each patient's rows counting as one
_TEACHING_TREES = Boosting(rate=0.07, questions=0.06)  # which are as good at that in a third of the time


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


class Trees(Teacher):
    share = 0.35

    @staticmethod
    def _tables(cohort: Cohort, rows: Ints, intervals: Intervals) -> list[Floats]:
        """One for the causes' scores and, if there is a score for what comes soon, one for that."""
        baseline, width = (
            cohort.baseline[cohort.point_subjects[rows]],
            len(cohort.variables) * len(STATISTICS),
        )
        as_numbers = baseline[:, _many_levelled(cohort)]  # too, as neighbouring codes and bands are alike
        table = np.empty((len(rows), width + baseline.shape[1] + 4 + as_numbers.shape[1]), np.float32, "F")
        fresh = freshness(summarise(cohort, rows, table=table))
        others = np.concatenate(
            [baseline, cohort.point_times[rows, None], fresh, as_numbers], 1, out=table[:, width:]
        )
        if not intervals.soon:
            return [table]
        recent = summarise_recent(cohort, rows, float(intervals.ends[intervals.soon - 1]))
        return [table, np.asfortranarray(np.hstack([recent.reshape(len(rows), -1), others]))]

    @classmethod
    def _binned(
        cls, cohort: Cohort, train: Ints, stop: Ints, intervals: Intervals
    ) -> list[tuple[Bins, Array]]:
        """Each table's bins, from the training rows alone, and its cells for those and then the others."""
        levelled = [at for at, levels in enumerate(cohort.baseline_levels) if levels is not None]
        firsts = len(cohort.variables) * np.array([len(STATISTICS), RECENT_WIDTH])
        tables = cls._tables(cohort, train, intervals)
        bins = [Bins.fitted(own, [firsts[n] + at for at in levelled]) for n, own in enumerate(tables)]
        cells = [list(map(Bins.cells, bins, tables))]
        del tables  # which are four times the size
        for piece in pieces(cohort, stop, ROWS_A_TABLE):
            cells.append(list(map(Bins.cells, bins, cls._tables(cohort, piece, intervals))))
        return list(zip(bins, map(np.hstack, zip(*cells, strict=True)), strict=True))

    @classmethod
    def cross_fit(cls, cohort: Cohort, lesson: Lesson, folds: Sequence[Flags]) -> list[State]:
        intervals, width = lesson.intervals, len(cohort.variables) * len(STATISTICS)
        train, stop, folds = _affordable(lesson, folds, width)
        binned = cls._binned(cohort, train, stop, intervals)
        # Few questions keep trees from learning noise, but only blunt them where rows are plentiful.
        is_scarce = len(train) < _PLENTY_OF_ROWS * (width + len(cohort.baseline_names))
        own, quick = ([_TREES, _SHARP_TREES], [_TEACHING_TREES]) if is_scarce else ([_KEEN_TREES],) * 2
        margin = _CLEARLY_BETTER / count_patients(cohort.patients_of(stop))

        def fit(held: Flags, seed: int, ways: Sequence[Boosting]) -> State:
            """A later way is kept only if it does clearly better on the held rows."""
            parts = []
            for number, (score, whole) in enumerate(zip(intervals.scores, to_learn, strict=True)):
                sides, tries = [whole.take(np.flatnonzero(side)) for side in (~held, held)], []
                for place, settings in enumerate(ways):
                    loss = HazardLoss(*sides)
                    forest = boost(*binned[score.is_soon], held, loss, seed_for(seed, number), settings)
                    tries.append(
                        (loss.lowest + place * margin, forest._asdict() | {"intercepts": loss.intercepts})
                    )
                parts.append(min(tries, key=itemgetter(0))[1])
            return {}, _by_score(parts)

        rows = np.append(train, stop)
        to_learn = intervals.by_score(lesson.trials(cohort, rows))
        return [
            fit(np.arange(len(rows)) >= len(train), lesson.seed, own),
            *(fit(fold, seed_for(lesson.seed, "fold", number), quick) for number, fold in enumerate(folds)),
        ]

    def __init__(self, settings: ModelSettings, intervals: Intervals, state: State) -> None:
        by_score = [under(f"{score}.", state[1]) for score in range(len(intervals.scores))]
        self._intercepts = [own.pop("intercepts") for own in by_score]
        self._forests, self._intervals = [Forest(**own) for own in by_score], intervals

    def logits_of_tables(self, tables: list[Floats]) -> Floats:
        parts = zip(self._intervals.scores, self._forests, self._intercepts, strict=True)
        return self._intervals.of_scores(
            forest.predict(tables[score.is_soon])[:, None] + intercepts for score, forest, intercepts in parts
        )

    def tables(self, cohort: Cohort, rows: Ints) -> list[Floats]:
        return self._tables(cohort, rows, self._intervals)

    def owners(self, variables: Ints, baseline: Ints) -> list[Ints]:
        widths = (len(STATISTICS), RECENT_WIDTH)[: 1 + bool(self._intervals.soon)]
        return [np.append(variables.repeat(width), baseline) for width in widths]


@njit(cache=True, nogil=True, unroll=False, error_model="numpy")
def _standardise(summaries: Floats, scales: Floats, out: Floats) -> None:
    """Each clipped standard score and then its size, made smaller so that the ridge holds that back more."""
    for row in range(len(summaries)):
        own, scores, sizes = summaries[row], out[row], out[row, summaries.shape[1] :]
        for at in range(len(own)):
            score = (min(max(own[at], scales[0, at]), scales[1, at]) - scales[2, at]) / scales[3, at]
            scores[at] = score if own[at] == own[at] else 0
            sizes[at] = 0.7 * abs(scores[at])


class Logistic(Teacher):
    """Ridge regression on clipped standard scores and their sizes, since high and low can both be bad.

    A missing summary counts as the mean, beside a flag.
    """

    share = 0.15
    statistics: ClassVar[tuple[str, ...]] = ("last", "first", "min", "max", "mean", "count", "since_changed")
    uses_baseline: ClassVar = True

    @staticmethod
    def _summaries(cohort: Cohort, rows: Ints, statistics: Ints) -> Floats:
        return summarise(cohort, rows, np.append(statistics, UNMEASURED)).reshape(len(rows), -1)

    @staticmethod
    def _design(
        scales: Floats, terms: BaselineTerms, summaries: Floats, baseline: Floats, kind: type = np.float32
    ) -> MixedDesign:
        design = terms.after(2 * summaries.shape[1], baseline, kind)
        _standardise(summaries, np.array(scales, kind, order="C"), design.numbers)
        return design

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

        axes = Axes.of(design)

        def fit(design: MixedDesign, trials: Trials, stopping: MixedDesign, stop_trials: Trials) -> State:
            pairs = zip(*map(lesson.intervals.by_score, (trials, stop_trials)), strict=True)
            return {"baseline": terms.saved()}, arrays | _by_score(
                [ridge_path(design, own, stopping, other, axes)._asdict() for own, other in pairs]
            )

        return [
            fit(design, trials, stopping, lesson.trials(cohort, stop)),
            *(fit(design[~held], trials.take(~held), design[held], trials.take(held)) for held in folds),
        ]

    def __init__(self, settings: ModelSettings, intervals: Intervals, state: State) -> None:
        self._arrays, self._intervals = state[1], intervals
        self._terms = BaselineTerms.restored(state[0]["baseline"])
        self._lines = [Regression(**under(f"{score}.", state[1])) for score in range(len(intervals.scores))]

    def tables(self, cohort: Cohort, rows: Ints) -> list[Floats]:
        summaries = self._summaries(cohort, rows, self._arrays["statistics"])
        return [summaries, cohort.baseline[cohort.point_subjects[rows]]]

    def logits_of_tables(self, tables: list[Floats]) -> Floats:
        summaries, baseline = map(np.ascontiguousarray, tables)
        design = self._design(self._arrays["scales"], self._terms, summaries, baseline, np.float64)
        return self._intervals.of_scores(line.logits(design) for line in self._lines)

    def owners(self, variables: Ints, baseline: Ints) -> list[Ints]:
        return [variables.repeat(len(self._arrays["statistics"]) + 1), baseline]


class Timing(Logistic):
    """Sees when and how often each variable was measured, and never a value."""

    statistics: ClassVar = ("since_last", "since_first", "count", "recent_count")
    uses_baseline: ClassVar = False
