"""Layers that the baselines share. PyTorch's own would draw their weights from its global generator."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from decursus.networks.baselines.visits import Binning, Visits
from decursus.networks.batch import Batch, Shape
from decursus.networks.concare import Output, uniform

_POINTS_AT_ONCE = 2048


class Dense(nn.Module):
    def __init__(self, inputs: int, outputs: int, generator: torch.Generator) -> None:
        super().__init__()
        self.weight = uniform(generator, inputs, outputs, inputs)
        self.bias = uniform(generator, inputs, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return functional.linear(x, self.weight, self.bias)


class RecurrentCell(nn.Module):
    """One step of a GRU (`torch.gru_cell`, three gates) or an LSTM (`torch.lstm_cell`, four)."""

    def __init__(self, inputs: int, hidden: int, gates: int, generator: torch.Generator) -> None:
        super().__init__()
        self.hidden = hidden
        self.given = Dense(inputs, gates * hidden, generator)
        self.recalled = Dense(hidden, gates * hidden, generator)

    @property
    def weights(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        return self.given.weight, self.recalled.weight, self.given.bias, self.recalled.bias


class Gru(RecurrentCell):
    def __init__(self, inputs: int, hidden: int, generator: torch.Generator) -> None:
        super().__init__(inputs, hidden, 3, generator)

    def over_visits(self, visits: Visits, x: Tensor) -> Tensor:
        """[visit, input] to [visit, hidden]."""
        weights = self.weights
        return visits.unroll(lambda state, given: torch.gru_cell(given, state, *weights), self.hidden, x)

    def along(self, x: Tensor) -> Tensor:
        """[point, step, input] to [point, step, hidden]."""
        weights, states = self.weights, [x.new_zeros(len(x), self.hidden)]
        for given in x.unbind(1):
            states.append(torch.gru_cell(given, states[-1], *weights))
        return torch.stack(states[1:], 1)


def weighted_sum(scores: Tensor, values: Tensor, present: Tensor) -> Tensor:
    """The sum of [point, step, hidden] over the steps that are present, weighted by a softmax of scores."""
    return (torch.softmax(scores.masked_fill(~present, -math.inf), 1)[..., None] * values).sum(1)


def sinusoids(positions: int, like: Tensor) -> Tensor:
    """[position, hidden]: the positional encoding of Vaswani et al., as wide as `like`."""
    units = torch.arange(like.shape[-1]).to(like)
    angles = torch.arange(positions).to(like)[:, None] / 10_000 ** ((units - units % 2) / len(units))
    return torch.where(units % 2 == 0, angles.sin(), angles.cos())


def by_points(read: Callable[[Tensor, Tensor, Tensor], Tensor], per_visit: Tensor, visits: Visits) -> Tensor:
    """`read(per_visit, window, present)`. Many points go in parts, which the backward pass computes again."""
    if len(visits.window) <= _POINTS_AT_ONCE:
        return read(per_visit, visits.window, visits.present)
    parts = zip(visits.window.split(_POINTS_AT_ONCE), visits.present.split(_POINTS_AT_ONCE), strict=True)
    return torch.cat(
        [checkpoint(read, per_visit, *part, use_reentrant=False, preserve_rng_state=False) for part in parts]
    )


class Baseline(nn.Module):
    """A network that sums up each point's visits as one vector, followed by a linear layer."""

    def __init__(self, shape: Shape, summary_size: int, generator: torch.Generator) -> None:
        super().__init__()
        self.binning, self.visit_size = Binning(), 2 * shape.variables + shape.baseline
        self.verdict = Dense(summary_size, shape.scores, generator)

    def summarise(self, visits: Visits) -> Tensor:
        raise NotImplementedError

    def forward(self, batch: Batch) -> Output:
        logits = self.verdict(self.summarise(self.binning(batch)))
        return Output(logits, logits.new_zeros(()))
