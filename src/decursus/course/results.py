"""The results.json of a stay study with measurements. Its `metrics` are of the days left."""

from typing import Literal

from decursus.evaluation.evidence.results import Evidence
from decursus.evaluation.results import CalibrationGroup, Estimate, Estimates
from decursus.learners.log import TrainingLog
from decursus.records import Record
from decursus.results.common import Development, External, Findings, Results, Scores, Shifts
from decursus.risk.explain.results import Shape
from decursus.stay.beds.results import BedsTest
from decursus.stay.results import StayCohort, StayExport, StayReference, StaySplit


class CourseCohort(StayCohort):
    predictions: int
    variables: int
    baseline_columns: int


class ChanceScores(Record):
    """How good one of the chances is, with weights that make up for censoring."""

    metrics: Estimates
    calibration: list[CalibrationGroup]


class DayScores(Record):
    """Of the predictions that were made from `first_day` of the stay until before `next_day`."""

    first_day: int
    next_day: int | None
    predictions: int
    patients: int
    metrics: Estimates
    usual: Estimates
    """The same for the usual stay, given only the days so far."""
    auroc: dict[str, Estimate]
    """Of each of `chances` that enough patients had, and enough did not."""


class CoursePerformance(Evidence, Scores):
    references: dict[str, StayReference] = {}
    chances: dict[str, ChanceScores] = {}
    """By the column of `predict`, such as `left_1_day` and `death`."""
    by_day: list[DayScores] = []


class CourseFindings(CoursePerformance, Findings):
    cohort: CourseCohort
    export: StayExport
    training: TrainingLog
    beds: BedsTest | None = None
    """Counting only the held-out stays."""


class DaysImportance(Shape):
    """Its direction and ratios are of the expected days left."""

    name: str
    kind: Literal["measured", "baseline"]
    days_moved: Estimate
    """The mean change in the expected days left when the input is withheld."""


class CourseFitFindings(CourseFindings):
    validation: StaySplit
    importance: list[DaysImportance]


class CourseValidationFindings(Shifts, CourseFindings):
    recalibration: bool
    """Whether a copy was saved with this cohort's own rates of discharge and death."""


class CourseDevelopment(Development):
    cohort: CourseCohort


class CourseResults(CourseFindings, Results):
    task: Literal["stay"]


class CourseFit(CourseFitFindings, CourseResults):
    """What `fit` writes for a stay study with measurements."""

    task: Literal["stay"]


class CourseValidation(External, CourseValidationFindings, CourseResults):
    """What `validate` writes for a stay run with measurements."""

    task: Literal["stay"]
    development: CourseDevelopment
