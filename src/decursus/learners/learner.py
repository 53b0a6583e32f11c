"""One fitted part of a risk model: a network, a set of trees or a regression."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from decursus.arrays import Flags, Floats, Ints, State
from decursus.cohort.cohort import Cohort
from decursus.evaluation.logistic import Trials
from decursus.learners.intervals import Intervals
from decursus.learners.sampling import pieces
from decursus.study.schema import ModelSettings

ROWS_A_TABLE = 100_000


class Lesson(NamedTuple):
    """What one learner is to learn from, and how."""

    train: Ints  # the rows to learn from
    stop: Ints  # rows that only choose how long to train, or how much to shrink
    intervals: Intervals
    settings: ModelSettings
    seed: int
    cores: int = 1  # the most that it may use, while others are idle
    taught: Floats | None = None  # a teacher's log odds for each training row
    label_weights: Floats | None = None  # [cohort's row, interval], to learn from labels and not from hazards
    weights: Floats | None = None  # [cohort's row], where some stand for others that the data could not hold
    competing_weight: float = (
        0.4  # in a network's loss: such ends are often many, and would crowd out the event
    )

    def trials(self, cohort: Cohort, rows: Ints) -> Trials:
        follow_up = cohort.follow_up.take(rows)
        if self.label_weights is None:
            trials = self.intervals.trials(follow_up)
            if self.weights is None:
                return trials
            return Trials(*(part * self.weights[rows, None, None].astype(np.float32) for part in trials))
        return self.intervals.weighted_labels(follow_up, self.label_weights[rows])


class Learner(ABC):
    share: ClassVar[float]  # of a blend, unless the data says otherwise
    stands_alone: ClassVar[bool] = False  # fitted once on all rows, and never averaged or blended

    @classmethod
    @abstractmethod
    def learn(cls, cohort: Cohort, lesson: Lesson) -> State: ...

    @abstractmethod
    def __init__(self, settings: ModelSettings, intervals: Intervals, state: State) -> None: ...

    @staticmethod
    @abstractmethod
    def logits(members: list[Any], cohort: Cohort, rows: Ints) -> Floats:
        """[row, interval, cause]: the mean of several fitted learners, which can share work on the rows."""


class Teacher(Learner):
    """A learner that reads tables of summaries, and so is quick enough to be cross-fitted."""

    @classmethod
    def learn(cls, cohort: Cohort, lesson: Lesson) -> State:
        return cls.cross_fit(cohort, lesson, [])[0]

    @classmethod
    @abstractmethod
    def cross_fit(cls, cohort: Cohort, lesson: Lesson, folds: Sequence[Flags]) -> list[State]:
        """The lesson's learner, then one for each fold of its training rows, which that one only stops on."""

    @abstractmethod
    def tables(self, cohort: Cohort, rows: Ints) -> list[Floats]:
        """What it reads, which is the same for all members of a kind."""

    @abstractmethod
    def owners(self, variables: Ints, baseline: Ints) -> list[Ints]:
        """For each table, which of these numbered inputs lies behind each of its first columns."""

    @abstractmethod
    def logits_of_tables(self, tables: list[Floats]) -> Floats: ...

    @staticmethod
    def logits(members: list["Teacher"], cohort: Cohort, rows: Ints) -> Floats:
        read = (members[0].tables(cohort, piece) for piece in pieces(cohort, rows, ROWS_A_TABLE))
        return np.concatenate([np.mean([one.logits_of_tables(own) for one in members], 0) for own in read])
