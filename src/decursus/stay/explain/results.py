"""What each chosen column does, as it stands in results.json."""

from typing import Literal

from decursus.evaluation.results import Estimate
from decursus.records import Record

TOGETHER = "(in combination)"  # the last row of one admission's effects: what the others leave over


class DaysBetween(Estimate):
    """The mean stay with a number at `end` for everyone, less that with it at `start`."""

    start: float
    end: float


class HazardRatio(Record):
    """Of discharge alive. Figures are null where the term repeats others, or may be infinite."""

    column: str
    term: str
    hazard_ratio: float | None
    low: float | None
    high: float | None
    p: float | None
    days: float | None
    """What this step adds to the mean stay, by the model that predicts. The next two are its 95% interval."""
    days_low: float | None = None
    days_high: float | None = None
    turns: bool = False
    """Whether the mean stay both rises and falls with this number. Then `days` is null."""
    bends: bool = False
    """Whether it mainly runs one way, but much less so around the median. Then `days` is null too."""
    days_between: list[DaysBetween] = []
    """For a number: the step that `days` is for, or its largest move: both a fall and a rise, if it turns."""


class ProportionalHazards(Record):
    column: str
    chisq: float | None
    df: int
    p: float | None


class HazardRatios(Record):
    hazard_ratios: list[HazardRatio]
    hazard_ratio_source: Literal["training", "held_out"]
    """Intervals from the training stays do not allow for the choice of columns."""
    proportional_hazards: list[ProportionalHazards]


class EffectPoint(Record):
    label: str | None
    value: float | None
    stays: int
    days: float
    change_days: float
    hazard_ratio: float | None
    against_usual: Estimate | None = None
    """`days`, less those at the column's usual value."""
    inseparable_from: list[str] = []
    """Columns that tell this value from the usual one in nearly every stay, so the effect may be theirs."""


class Effect(Record):
    """The mean expected stay if everyone had each of a column's values."""

    column: str
    kind: str
    spread_days: float
    points: list[EffectPoint]
    usual: str | None = None
    """The label of the commonest level, or of the point nearest the median."""


class Shape(Record):
    column: str
    x: list[float | None]
    days: list[float]
    hazard_ratio: list[float | None]


class ColumnEffects(HazardRatios):
    effects: list[Effect]
    shapes: list[Shape]
