"""How a model's training went, for its report."""

from decursus.records import Record


class Epoch(Record):
    epoch: int
    loss: float
    validation_loss: float


class NetworkLog(Record):
    epochs: list[Epoch]
    best_epoch: int
    stopped: str  # when and why, going on from the words "Network 1"


class TrainingLog(Record):
    weights: dict[str, float]  # of each kind of learner in the blend
    members: list[NetworkLog] = []  # noqa: RUF012
    summary: str = ""
