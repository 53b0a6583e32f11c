"""What a risk model relies on, as it stands in results.json."""

from typing import Literal

from decursus.evaluation.results import Estimate
from decursus.records import Record

Direction = Literal["raises", "lowers", "both", "levels"]


class ShapePoint(Record):
    label: str
    value: float | None
    """Null for a level, or a result in words."""
    ratio: float
    """The odds, or the days left, with the input at this value, over those at its usual one."""


class Shape(Record):
    """Only the leading inputs have one."""

    direction: Direction | None = None
    """What higher values, or having the result, do to the prediction. A category has `levels`."""
    shape: list[ShapePoint] = []


class Importance(Shape):
    name: str
    kind: Literal["measured", "baseline"]
    risk_moved: Estimate


class LookBack(Record):
    """`hours` is the typical age of the records that move the risk. The lists go by age."""

    name: str
    hours: float
    older_than_hours: list[float]
    risk_moved: list[float]
    share_of_effect: list[float]


class ContrastedGroup(Record):
    level: str
    log_odds_moved: Estimate


class RelianceContrast(Record):
    """A variable that moves the first of two groups clearly more than the second."""

    variable: str
    column: str
    gap: float
    groups: list[ContrastedGroup]


class Reliance(Record):
    explained_patients: int
    importance: list[Importance]
    look_back: list[LookBack]
    contrasts: list[RelianceContrast]


class Decay(Record):
    name: str
    rate: float


class AttentionPanel(Record):
    name: str
    patients: int | None
    """Null where it would reveal a small group."""
    weights: list[list[list[float]]]
    """By head, then by the token that attends, then by the token attended to."""


class AttentionMaps(Record):
    tokens: list[str]
    of: int
    """How many tokens the network has in all."""
    groups: list[AttentionPanel]


class AttentionFindings(Record):
    decay: list[Decay]
    attention: AttentionMaps | None
