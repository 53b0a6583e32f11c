"""The figures that this package gives, as they stand in results.json."""

from typing import Literal

from decursus.records import Record


class Estimate(Record):
    """A figure with its 95% interval. Each is null where the data cannot give it."""

    value: float | None
    low: float | None
    high: float | None
    fold_mean: float | None = None
    """With folds, the mean of each fold's own figure. `value` pools them."""


Estimates = dict[str, Estimate]  # by the metric's name


WeightsFrom = Literal["kaplan_meier", "cox", "kaplan_meier_in_bands"]


class Censoring(Record):
    """How held-out figures allow for the predictions that were censored before the horizon."""

    predictions: int
    weights: WeightsFrom
    """The chance of still being followed comes from one Kaplan-Meier curve, from a Cox model, or from a
    Kaplan-Meier curve for each band of that model's score."""
    depends_on: list[str]
    """The terms of that Cox model."""
    left_out: int
    """Predictions that are in no figure, because nobody like them was followed to the horizon."""
    followed: bool
    """False if follow-up gave out before the horizon, so that every figure is null."""


class Subgroup(Record):
    """The metrics among one level of a column. A count that would reveal a small group is null."""

    column: str
    level: str
    patients: int | None
    rows: int | None
    events: int | None
    too_small: bool
    metrics: Estimates


class CalibrationGroup(Record):
    patients: int
    predicted: float
    observed: Estimate


class Threshold(Record):
    """What happens when an alert is raised at or above this risk."""

    threshold: float
    alerts_per_100: float
    patients_alerted_per_100: float
    sensitivity: Estimate
    specificity: Estimate
    ppv: Estimate
    npv: Estimate
    net_benefit: float


class RocCurve(Record):
    false_alert_rate: list[float]
    sensitivity: list[float]


class PrecisionCurve(Record):
    sensitivity: list[float]
    precision: list[float]


class DecisionCurve(Record):
    threshold: list[float]
    net_benefit: list[float]
    alert_all: list[float]


class RileyCriteria(Record):
    """The patients that a regression with as many parameters would need: the most that any criterion asks."""

    patients: int
    needed: int
    for_shrinkage: int
    for_optimism: int
    for_overall_risk: int
    r_squared: float
    """Cox and Snell's, as the held-out AUROC or C-index implies it."""
    is_assumed: bool
    """Whether held-out figures could not give it, so that it is 15% of the largest possible."""


class TrainingEvents(Record):
    events: int
    parameters: int
    events_per_parameter: float
    wanted: int | float
    """Events for each parameter."""
    enough: bool
    riley: RileyCriteria | None = None


class TestedEvents(Record):
    events: int
    wanted: int
    enough: bool


class EnoughEvents(Record):
    """A part is absent where nothing was trained, or tested."""

    training: TrainingEvents | None = None
    testing: TestedEvents | None = None


class GroupSize(Record):
    name: str
    rows: int
    patients: int


class Cell(Record):
    count: int
    share: float


class LevelCounts(Record):
    level: str
    cells: list[Cell | None]


class Characteristic(Record):
    """A number has `quartiles`, a category `levels`. Both go by group, with null for a withheld figure."""

    name: str
    missing: float
    quartiles: list[list[float] | None] = []
    levels: list[LevelCounts] = []


class Characteristics(Record):
    groups: list[GroupSize]
    columns: list[Characteristic]
