"""How a model's training went, for its report."""

from dataclasses import dataclass, field
from typing import Any, Self


@dataclass(frozen=True)
class Epoch:
    epoch: int
    loss: float
    validation_loss: float


@dataclass(frozen=True)
class NetworkLog:
    epochs: list[Epoch]
    best_epoch: int
    stopped: str  # when and why, going on from the words "Network 1"

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> Self:
        return cls([Epoch(**epoch) for epoch in saved["epochs"]], saved["best_epoch"], saved["stopped"])


@dataclass(frozen=True)
class TrainingLog:
    weights: dict[str, float]  # of each kind of learner in the blend
    members: list[NetworkLog] = field(default_factory=list)
    summary: str = ""
