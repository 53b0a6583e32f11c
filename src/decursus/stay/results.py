"""The results.json of a stay model's fit and validation."""

from typing import Literal

from decursus.columns.splitting import ValidationUsed
from decursus.evaluation.evidence.results import Evidence
from decursus.evaluation.results import Characteristics
from decursus.records import Record
from decursus.results.common import Development, External, Findings, Results, Scores, Shifts
from decursus.stay.beds.results import BedsTest
from decursus.stay.explain.results import ColumnEffects
from decursus.stay.selection.results import SelectionFindings
from decursus.study.schema import ExportKind


class StayCohort(Record):
    stays: int
    patients: int
    discharged: int
    died: int
    censored: int
    median_days: float | None
    quartile_days: list[float | None]
    clustered: bool
    """Whether the study tells which stays are one patient's."""


class DescribedStays(Record):
    cohort: StayCohort
    characteristics: Characteristics


class StayReference(Scores):
    label: str


class DischargeCurve(Record):
    """The share of a group that is still in on each day."""

    group: str
    stays: int
    days: list[float]
    predicted: list[float]
    observed: list[float]


class DaysCalibration(Record):
    stays: int
    predicted_days: float
    observed_days: float
    until_day: float | None = None
    """Where stays were not followed to the horizon, the day up to which both means are counted."""


class StayPerformance(Evidence, Scores):
    references: dict[str, StayReference]
    curves: list[DischargeCurve]
    calibration: list[DaysCalibration]


class StayExport(Record):
    """Which stays the table could hold, and how that was allowed for."""

    kind: ExportKind | None
    """None where no cut shows."""
    stated: bool
    """Whether the study gave the kind. Otherwise the dates showed it."""
    description: str


class StayFindings(StayPerformance, DescribedStays, Findings):
    export: StayExport | None = None
    beds: BedsTest | None = None
    selected: list[str]
    horizon_days: float
    """Expected days are counted up to this day."""
    extrapolates: bool = False
    """Whether they also count later days, by a fitted tail, since the export hid the longest stays."""


class StaySplit(ValidationUsed):
    folds: int
    training_stays: int
    test_stays: int
    test_patients: int


class StayFitFindings(StayFindings, ColumnEffects, SelectionFindings):
    validation: StaySplit


class StayRecalibration(Record):
    slopes: list[float]


class StayValidationFindings(Shifts, StayFindings):
    recalibration: StayRecalibration | None


class StayDevelopment(Development):
    cohort: StayCohort


class StayResults(StayFindings, Results):
    task: Literal["stay"]


class StayFit(StayFitFindings, StayResults):
    """What `fit` writes for a stay study."""

    task: Literal["stay"]


class StayValidation(External, StayValidationFindings, StayResults):
    """What `validate` writes for a stay run."""

    task: Literal["stay"]
    development: StayDevelopment
