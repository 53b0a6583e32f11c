"""What a risk model relies on, as it stands in results.json."""

from typing import Literal

from decursus.evaluation.results import Estimate
from decursus.records import Record


class Importance(Record):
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
    patients: int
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
