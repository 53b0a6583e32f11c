"""The paper's recurrent baselines: a GRU with attention, RETAIN, T-LSTM and MCA-RNN."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from decursus.networks.baselines.layers import Baseline, Dense, Gru, RecurrentCell, by_points, weighted_sum
from decursus.networks.baselines.visits import Visits, in_windows
from decursus.networks.batch import Batch, Shape
from decursus.networks.concare import Output, uniform

_PRIOR = 0.1  # twice the variance that the VAE allows in a rebuilt state


class AdditiveAttention(nn.Module):
    """Weighs states h(t) by a softmax of v . tanh(W h(t) + U q)."""

    def __init__(self, hidden: int, generator: torch.Generator) -> None:
        super().__init__()
        self.key = uniform(generator, hidden, hidden, hidden)
        self.query = uniform(generator, hidden, hidden, hidden)
        self.score = uniform(generator, hidden, hidden)

    def forward(self, states: Tensor, query: Tensor, present: Tensor) -> Tensor:
        scores = torch.tanh(states @ self.key.T + (query @ self.query.T)[:, None]) @ self.score
        return weighted_sum(scores, states, present)


class AttentiveGru(Baseline):
    """A GRU whose last state is the query of an attention over all its states."""

    def __init__(self, shape: Shape, generator: torch.Generator) -> None:
        super().__init__(shape, shape.hidden, generator)
        self.gru = Gru(self.visit_size, shape.hidden, generator)
        self.attention = AdditiveAttention(shape.hidden, generator)

    def summarise(self, visits: Visits) -> Tensor:
        states = in_windows(self.gru.over_visits(visits, visits.vectors), visits.window)
        return self.attention(states, states[:, 0], visits.present)


class Retain(Baseline):
    """Choi et al., NeurIPS 2016. Its GRUs read newest first, so they run afresh for each point."""

    def __init__(self, shape: Shape, generator: torch.Generator) -> None:
        super().__init__(shape, shape.hidden, generator)
        hidden = shape.hidden
        self.embedding = uniform(generator, self.visit_size, hidden, self.visit_size)
        self.weight_gru, self.weight = Gru(hidden, hidden, generator), uniform(generator, hidden, hidden)
        self.gate_gru, self.gate = Gru(hidden, hidden, generator), Dense(hidden, hidden, generator)

    def summarise(self, visits: Visits) -> Tensor:
        return by_points(self._read, visits.vectors @ self.embedding.T, visits)

    def _read(self, embedded: Tensor, window: Tensor, present: Tensor) -> Tensor:
        v = in_windows(embedded, window)
        gates = torch.tanh(self.gate(self.gate_gru.along(v)))
        return weighted_sum(self.weight_gru.along(v) @ self.weight, gates * v, present)


class TimeAwareLstm(Baseline):
    """T-LSTM: Baytas et al., KDD 2017."""

    def __init__(self, shape: Shape, generator: torch.Generator) -> None:
        super().__init__(shape, shape.hidden, generator)
        self.cell = RecurrentCell(self.visit_size, shape.hidden, 4, generator)
        self.short_term = Dense(shape.hidden, shape.hidden, generator)

    def faded(self, memory: Tensor, gaps: Tensor) -> Tensor:
        """C - S + S / log(e + gap): the short-term part S of the memory fades with the gap."""
        return torch.addcmul(memory, torch.tanh(self.short_term(memory)), 1 / torch.log(math.e + gaps) - 1)

    def summarise(self, visits: Visits) -> Tensor:
        def step(state: Tensor, given: Tensor, gaps: Tensor) -> Tensor:
            output, memory = state.chunk(2, 1)
            return torch.cat(
                torch.lstm_cell(given, (output, self.faded(memory, gaps)), *self.cell.weights), 1
            )

        states = visits.unroll(step, 2 * self.cell.hidden, visits.vectors, visits.gaps[:, None])
        return states[visits.window[:, 0], : self.cell.hidden]


def divergence(mean: Tensor, log_variance: Tensor) -> Tensor:
    """The Kullback-Leibler divergence of each normal from the standard one."""
    return (mean.square() + log_variance.exp() - log_variance - 1) / 2


class ContextualRnn(Baseline):
    """MCA-RNN, reconstructed from the abstract of Lee et al., ICDM 2018.

    A conditional VAE encodes the mean GRU state given the baseline. Its latent z is the query of the
    attention over the states, and is read by the last layer beside their weighted sum.
    """

    def __init__(self, shape: Shape, generator: torch.Generator) -> None:
        super().__init__(shape, 2 * shape.hidden, generator)
        hidden, conditioned = shape.hidden, shape.hidden + shape.baseline
        self.gru = Gru(self.visit_size, hidden, generator)
        self.encoder = Dense(conditioned, 2 * hidden, generator)
        self.decoder = Dense(conditioned, hidden, generator)
        self.attention = AdditiveAttention(hidden, generator)
        self._draws = np.random.default_rng(int(torch.randint(2**31, (), generator=generator)))

    def forward(self, batch: Batch) -> Output:
        visits = self.binning(batch)
        states = in_windows(self.gru.over_visits(visits, visits.vectors), visits.window)
        average = weighted_sum(states.new_zeros(visits.present.shape), states, visits.present)
        baseline = torch.from_numpy(batch.baseline).to(states)
        z, log_variance = self.encoder(torch.cat([average, baseline], 1)).chunk(2, 1)
        penalty = states.new_zeros(())
        if self.training:
            noise = torch.from_numpy(self._draws.standard_normal(z.shape)).to(z)
            mean, z = z, z + noise * (log_variance / 2).exp()
            rebuilt = torch.tanh(self.decoder(torch.cat([z, baseline], 1)))
            # The target is held still, or the GRU could please the decoder by forgetting its input.
            penalty = ((rebuilt - average.detach()).square() + _PRIOR * divergence(mean, log_variance)).mean()
        summary = torch.cat([self.attention(states, z, visits.present), z], 1)
        return Output(self.verdict(summary), penalty)
