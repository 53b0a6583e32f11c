"""The paper's self-attention baselines: a transformer encoder and SAnD."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from decursus.networks.baselines.layers import Baseline, Dense, by_points, sinusoids
from decursus.networks.baselines.visits import WINDOW, Visits, in_windows
from decursus.networks.batch import Shape

_KERNEL = 3  # visits in SAnD's convolution
_SLOTS = 6  # SAnD's M


class Encoder(nn.Module):
    """One block of Vaswani et al., NeurIPS 2017, over windows that run from the newest visit back."""

    def __init__(self, shape: Shape, generator: torch.Generator, causal: bool) -> None:
        super().__init__()
        hidden, self.heads, self.causal = shape.hidden, shape.heads, causal
        self.attend, self.merge = Dense(hidden, 3 * hidden, generator), Dense(hidden, hidden, generator)
        self.expand, self.contract = (
            Dense(hidden, 2 * hidden, generator),
            Dense(2 * hidden, hidden, generator),
        )
        self.first_norm, self.second_norm = nn.LayerNorm(hidden), nn.LayerNorm(hidden)

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        """[point, step, hidden] to the same, with zeros for padding."""
        steps = x.shape[1]
        x = x + sinusoids(steps, x)[(_numbers(present) - 1).clamp(min=0)]
        queries, keys, values = self.attend(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        allowed = present[:, None, None] | ~present[:, None, :, None]
        if self.causal:
            allowed = allowed & present.new_ones(steps, steps).triu()
        attended = functional.scaled_dot_product_attention(queries, keys, values, allowed)
        x = self.first_norm(x + self.merge(attended.transpose(1, 2).flatten(2)))
        return self.second_norm(x + self.contract(torch.relu(self.expand(x)))) * present[..., None]


def _numbers(present: Tensor) -> Tensor:
    """[point, step]: t, which is 1 for the oldest visit, T for the newest and at most 0 for padding."""
    return present.sum(1, keepdim=True) - torch.arange(present.shape[1], device=present.device)


class Transformer(Baseline):
    """Every visit attends to every other. The results, aligned on the newest, go to a feed-forward net."""

    def __init__(self, shape: Shape, generator: torch.Generator) -> None:
        super().__init__(shape, shape.hidden, generator)
        self.embedding = Dense(self.visit_size, shape.hidden, generator)
        self.encoder = Encoder(shape, generator, causal=False)
        self.flattened = Dense(WINDOW * shape.hidden, shape.hidden, generator)

    def summarise(self, visits: Visits) -> Tensor:
        embedded = self.embedding(visits.vectors)
        return by_points(self._read, embedded * math.sqrt(embedded.shape[1]), visits)

    def _read(self, embedded: Tensor, window: Tensor, present: Tensor) -> Tensor:
        flat = self.encoder(in_windows(embedded, window), present).flatten(1)
        return torch.relu(
            functional.linear(flat, self.flattened.weight[:, : flat.shape[1]], self.flattened.bias)
        )


def interpolated(z: Tensor, present: Tensor, slots: int) -> Tensor:
    """SAnD's dense interpolation: u(m) = the sum over t of (1 - |M t / T - m| / M)^2 z(t)."""
    place = slots * _numbers(present) / present.sum(1, keepdim=True)
    distances = (place[:, None] - torch.arange(1, slots + 1).to(z)[:, None]).abs()
    return ((1 - distances / slots).square() * present[:, None]) @ z


class Sand(Baseline):
    """Song et al., AAAI 2018."""

    def __init__(self, shape: Shape, generator: torch.Generator) -> None:
        super().__init__(shape, _SLOTS * shape.hidden, generator)
        self.convolution = Dense(self.visit_size, _KERNEL * shape.hidden, generator)
        self.encoder = Encoder(shape, generator, causal=True)

    def summarise(self, visits: Visits) -> Tensor:
        return by_points(self._read, self.convolution(visits.vectors), visits)

    def _read(self, taps: Tensor, window: Tensor, present: Tensor) -> Tensor:
        padded = functional.pad(in_windows(taps, window) * present[..., None], (0, 0, 0, _KERNEL))
        lagged = [tap[:, lag : lag - _KERNEL] for lag, tap in enumerate(padded.chunk(_KERNEL, 2))]
        return interpolated(self.encoder(torch.stack(lagged).sum(0), present), present, _SLOTS).flatten(1)
