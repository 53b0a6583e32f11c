"""The results.json of a risk model's fit and validation."""

from typing import Literal

from decursus.evaluation.evidence.results import AlertBurden, Evidence
from decursus.evaluation.results import (
    CalibrationGroup,
    Censoring,
    DecisionCurve,
    Estimates,
    PrecisionCurve,
    RocCurve,
    Threshold,
)
from decursus.learners.log import TrainingLog
from decursus.records import Record
from decursus.results.common import Development, External, Findings, Results, Scores, Shifts
from decursus.risk.explain.results import AttentionFindings, Reliance


class Counts(Record):
    patients: int
    subjects: int
    predictions: int
    events: int
    censored: int = 0
    """Predictions that were censored before the horizon."""
    event_rate: float | None
    """The observed risk, allowing for censoring. Null if follow-up gave out before the horizon."""
    patients_with_event: int
    patients_with_rarer_outcome: int


class RiskCohort(Counts):
    variables: int
    baseline_columns: int


class HeldOutCounts(Counts):
    mean_risk: float


class FirstVisits(Counts):
    metrics: Estimates


class Curves(Record):
    roc: RocCurve
    precision: PrecisionCurve
    decision: DecisionCurve


class RiskReference(Scores):
    """A simple model, fitted and tested on the same patients."""

    label: str
    model_less_reference: Estimates
    curves: Curves | None


class HorizonScores(Record):
    metrics: Estimates
    tested: HeldOutCounts
    calibration: list[CalibrationGroup]
    censoring: Censoring | None = None


class Performance(Evidence, Scores):
    """At the first horizon."""

    tested: HeldOutCounts | None
    censoring: Censoring | None = None
    horizons: dict[str, HorizonScores] = {}
    """Where the study has several: each of them, named as it is written."""
    first_visits: FirstVisits | None = None
    calibration: list[CalibrationGroup] = []
    thresholds: list[Threshold] = []
    subgroup_threshold: float | None = None
    """The risk at which subgroups' sensitivity and PPV are measured."""
    alerts: AlertBurden | None = None
    curves: Curves | None = None
    references: dict[str, RiskReference]


class CardItem(Record):
    column: str
    reads: Literal["baseline", "latest", "lowest", "highest", "any", "every"]
    """A baseline column, or which of a variable's records up to the prediction."""
    test: Literal["at least", "below", "is", "is not", "starts with", "recorded", "not recorded"]
    """A missing value meets no test but `not recorded`."""
    value: float | str | None = None
    points: int


class CardTotal(Record):
    total: int
    risks: list[float]
    """For each horizon, in the study's order."""


class Card(Record):
    items: list[CardItem]
    """The points of every item that holds are added."""
    horizons: list[str]
    """As the study writes them. Empty if it has none."""
    totals: list[CardTotal]
    """A total beyond these has the risks of the nearest."""


class RiskFindings(Performance, Findings):
    cohort: RiskCohort
    training: TrainingLog
    card: Card | None = None
    """For a points score. After a recalibration, it is the copy's."""


class RiskFitFindings(AttentionFindings, Reliance, RiskFindings):
    trained: Counts


class Correction(Record):
    """The copy's log odds are multiplied by `slope` and moved by `intercept`."""

    slope: float
    intercept: float


class RiskRecalibration(Correction):
    """At the first horizon."""

    horizons: dict[str, Correction] = {}
    """Where the study has several: each of them."""


class RiskValidationFindings(Shifts, RiskFindings):
    recalibration: RiskRecalibration | None


class RiskDevelopment(Development):
    cohort: RiskCohort


class RiskResults(RiskFindings, Results):
    task: Literal["risk"]


class RiskFit(RiskFitFindings, RiskResults):
    """What `fit` writes for a risk study."""

    task: Literal["risk"]


class RiskValidation(External, RiskValidationFindings, RiskResults):
    """What `validate` writes for a risk run."""

    task: Literal["risk"]
    development: RiskDevelopment
