"""Learners whose effects change with time: blood pressure tells who dies soon, and cancer who dies later.

Trees or a regression give one score for all intervals, so here they are fitted once for each period.
"""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from decursus.arrays import Flags, Floats, Ints, State, joined, split
from decursus.cohort.cohort import Cohort
from decursus.evaluation.privacy import count_patients
from decursus.learners.intervals import Intervals
from decursus.learners.learner import Lesson, Teacher
from decursus.learners.summary_learners import Logistic, Trees
from decursus.running.jobs import seed_for
from decursus.study.schema import ModelSettings

_MOST_PERIODS = 3
_EVENTS_A_PERIOD = 250  # with fewer, the noise of one more fit outweighs what it can find
_BORROWED = 0.02  # the weight of the other periods


def _shares(intervals: Intervals, periods: int) -> Floats:
    """[period, interval]: each period's say in each interval. It falls off in a line to the next period."""
    places = np.linspace(0, periods - 1, len(intervals.ends))
    return (1 - np.abs(places - np.arange(periods)[:, None])).clip(0)


class ByPeriod(Teacher):
    learner: ClassVar[type[Teacher]]

    @classmethod
    def cross_fit(cls, cohort: Cohort, lesson: Lesson, folds: Sequence[Flags]) -> list[State]:
        rows = np.union1d(lesson.train, lesson.stop)  # which all members share, so that they agree
        has_event = lesson.trials(cohort, rows).events[..., 0].any(1)
        affordable = count_patients(cohort.patients_of(rows[has_event])) // _EVENTS_A_PERIOD
        periods = max(1, min(_MOST_PERIODS, affordable, len(lesson.intervals.ends)))
        weights = np.maximum(_shares(lesson.intervals, periods), _BORROWED)
        fits = [
            cls.learner.cross_fit(
                cohort, lesson._replace(interval_weights=own, seed=seed_for(lesson.seed, period)), folds
            )
            for period, own in enumerate(weights)
        ]
        return [joined({str(at): state for at, state in enumerate(own)}) for own in zip(*fits, strict=True)]

    def __init__(self, settings: ModelSettings, intervals: Intervals, state: State) -> None:
        self._fits = [self.learner(settings, intervals, own) for own in split(state).values()]
        self._shares = _shares(intervals, len(self._fits))

    @classmethod
    def logits(cls, members: list["ByPeriod"], cohort: Cohort, rows: Ints) -> Floats:
        by_period = zip(*(member._fits for member in members), strict=True)
        logits = [cls.learner.logits(list(fits), cohort, rows) for fits in by_period]
        return np.einsum("pnkc,pk->nkc", logits, members[0]._shares)


class TreesByPeriod(ByPeriod):
    learner, share = Trees, 0.6


class LogisticByPeriod(ByPeriod):
    learner, share = Logistic, 0.4
