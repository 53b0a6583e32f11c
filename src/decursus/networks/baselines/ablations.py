"""ConCare with one part taken away. The paper gives a phrase for each; the docstrings give our reading."""

import numpy as np
import torch
from torch import Tensor, nn

from decursus.networks.baselines.layers import Gru, sinusoids, weighted_sum
from decursus.networks.baselines.visits import Binning, in_windows
from decursus.networks.batch import Batch, Shape
from decursus.networks.concare import ConCareNetwork, uniform
from decursus.networks.equations import decayed_score

MOST_RECORDS = 128  # of one variable, for one point


class PositionalSeries(nn.Module):
    """Equations 3 to 6 over h(n, t) = W(n) x(t) + b(n) + the sinusoid of t, with no recurrence.

    As h is linear in its two parts, scores and sums are taken on those, and h is never formed.
    """

    def __init__(self, shape: Shape, generator: torch.Generator) -> None:
        super().__init__()
        variables, hidden = shape.variables, shape.hidden
        self.input = uniform(generator, shape.features, variables, shape.features + 1, hidden)
        self.query = uniform(generator, hidden, variables, hidden, hidden)
        self.key = uniform(generator, hidden, variables, hidden, hidden)
        self.log_decay = nn.Parameter(torch.zeros(variables))

    def forward(self, batch: Batch) -> Tensor:
        def placed(array: np.ndarray) -> Tensor:
            tensor = torch.from_numpy(array)
            return tensor.to(self.input if tensor.is_floating_point() else self.input.device)

        # A series here is one variable as one point sees it; a pair is one of its records.
        owners = np.repeat(np.arange(batch.subjects), np.diff(batch.point_offsets))
        ends = (batch.offsets[:-1].reshape(batch.variables, -1)[:, owners] + batch.seen).ravel()
        counts = np.minimum(batch.seen, MOST_RECORDS).ravel()
        series, longest = np.repeat(np.arange(len(counts)), counts), max(1, counts.max())
        steps = np.arange(len(series)) - (np.cumsum(counts) - counts)[series]
        records = (ends - counts)[series] + steps
        inputs = np.pad(np.pad(batch.inputs, [(0, 1), (0, 0)]), [(0, 0), (0, 1)], constant_values=1)
        ages = placed(batch.latest[series % batch.points] - batch.times[records])
        x, own, slot = placed(inputs[records].T.copy()), placed(series), placed(series * longest + steps)
        table, grid = sinusoids(longest, self.input), batch.seen.shape

        latest = placed(inputs[ends - 1]).view(*grid, -1) @ self.input + table[placed(counts) - 1].view(
            *grid, -1
        )
        folded = latest @ (self.query.mT @ self.key)
        by_input = (folded @ self.input.mT).flatten(0, 1).T.gather(1, own.expand_as(x))
        match = (by_input * x).sum(0) + (folded @ table.T).flatten().gather(0, slot)
        weights = decayed_score(match, ages, self.log_decay.exp().gather(0, own // batch.points)).exp()
        sums = (
            x.new_zeros(len(x), len(counts))
            .scatter_add(1, own.expand_as(x), weights * x)
            .T.reshape(*grid, -1)
        )
        by_step = x.new_zeros(len(counts) * longest).scatter_(0, slot, weights).view(*grid, -1)
        return (sums @ self.input + by_step @ table) / sums[..., -1:].clamp(min=1e-9)


class VisitSeries(nn.Module):
    """Equations 2 to 6 for one series, whose records are whole visits."""

    def __init__(self, shape: Shape, generator: torch.Generator) -> None:
        super().__init__()
        self.binning, self.gru = Binning(), Gru(2 * shape.variables, shape.hidden, generator)
        self.query = uniform(generator, shape.hidden, shape.hidden, shape.hidden)
        self.key = uniform(generator, shape.hidden, shape.hidden, shape.hidden)
        self.log_decay = nn.Parameter(torch.zeros(1))

    def forward(self, batch: Batch) -> Tensor:
        visits = self.binning(batch)
        states = self.gru.over_visits(visits, visits.vectors[:, : 2 * batch.variables])
        states = in_windows(states, visits.window)
        match = (states * (states[:, :1] @ self.query.T @ self.key)).sum(2)
        scores = decayed_score(match, visits.ages, self.log_decay.exp())
        return weighted_sum(scores, states, visits.present)[None]


class PositionalConCare(ConCareNetwork):
    """Each variable keeps its channel and its time-aware attention, and loses its GRU."""

    def __init__(self, shape: Shape, generator: torch.Generator, decorrelation: float) -> None:
        super().__init__(shape, generator, decorrelation)
        self.add_module("series", PositionalSeries(shape, generator))


class OneChannelConCare(ConCareNetwork):
    """One GRU reads whole visits, so equations 7 to 19 have two tokens: the history and the baseline."""

    def __init__(self, shape: Shape, generator: torch.Generator, decorrelation: float) -> None:
        super().__init__(shape._replace(variables=1), generator, decorrelation)
        self.add_module("series", VisitSeries(shape, generator))
        del self.marks

    def summaries(self, batch: Batch) -> Tensor:
        return self.series(batch)
