"""ConCare, equations 2 to 19, as a torch module: its starting weights, and what the kernels match."""

from importlib.util import find_spec
from typing import NamedTuple

import torch
from torch import Tensor, nn

from decursus.arrays import Floats
from decursus.networks import equations as plain
from decursus.networks.batch import Batch, Shape
from decursus.networks.equations import ContextWeights, SeriesWeights
from decursus.networks.kernels import fused


class Output(NamedTuple):
    """What every network returns."""

    logits: Tensor  # [point, score]
    penalty: Tensor  # added to the loss


def uniform(generator: torch.Generator, fan_in: int, *shape: int) -> nn.Parameter:
    """PyTorch's usual starting weights, from the job's own generator."""
    return nn.Parameter((2 * torch.rand(shape, generator=generator) - 1) / max(1, fan_in) ** 0.5)


class SeriesEncoder(nn.Module):
    """Equations 2 to 6: a GRU and a time-aware attention for each variable."""

    def __init__(self, shape: Shape, generator: torch.Generator) -> None:
        super().__init__()
        variables, hidden = shape.variables, shape.hidden
        self.input = uniform(generator, hidden, variables, shape.features + 1, 3, hidden)
        self.recurrent = uniform(generator, hidden, variables, hidden, 3, hidden)
        self.query = uniform(generator, hidden, variables, hidden, hidden)
        self.key = uniform(generator, hidden, variables, hidden, hidden)
        self.log_decay = nn.Parameter(torch.zeros(variables))

    @torch.no_grad()
    def span(self, lengths: Floats) -> None:
        """The tuned start: memories that span each variable's usual number of records."""
        reach = torch.linspace(0, 1, self.input.shape[-1])
        self.input[:, -1, 2] = torch.tensor(lengths).log()[:, None] * reach - (1 - reach)

    @property
    def weights(self) -> SeriesWeights:
        return SeriesWeights(self.input, self.recurrent, self.query, self.key, self.log_decay)

    def forward(self, batch: Batch) -> Tensor:
        return plain.encode_series(batch, self.weights)


class Context(nn.Module):
    """Equations 8 to 11: each variable is read again in the light of the others."""

    def __init__(self, shape: Shape, generator: torch.Generator) -> None:
        super().__init__()
        hidden, self.heads = shape.hidden, shape.heads
        self.attend = uniform(generator, hidden, 3 * hidden, hidden)
        self.merge = uniform(generator, hidden, hidden, hidden)
        self.expand = uniform(generator, hidden, 2 * hidden, hidden)
        self.expand_bias = uniform(generator, hidden, 2 * hidden)
        self.contract = uniform(generator, 2 * hidden, hidden, 2 * hidden)
        self.contract_bias = uniform(generator, 2 * hidden, hidden)
        self.first_norm = nn.Parameter(torch.cat([torch.ones(hidden), torch.zeros(hidden)]))
        self.second_norm = nn.Parameter(self.first_norm.detach().clone())

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        weights = ContextWeights(*(getattr(self, name) for name in ContextWeights._fields))
        return plain.mix_variables(features, weights, self.heads)


class Verdict(nn.Module):
    """Equations 14 to 19: the baseline, which is the last token, asks which tokens matter."""

    def __init__(self, tokens: int, hidden: int, scores: int, generator: torch.Generator) -> None:
        super().__init__()
        self.query = uniform(generator, hidden, hidden, hidden)
        self.keys = uniform(generator, hidden, tokens, hidden, hidden)
        self.weight = uniform(generator, hidden, scores, hidden)
        self.bias = nn.Parameter(torch.zeros(scores))

    def attention(self, mixed: Tensor) -> Tensor:
        """[token, point]."""
        keys, query = mixed @ self.keys, mixed[-1] @ self.query.T
        return torch.softmax(torch.tanh((keys * query).sum(-1)), 0)

    def forward(self, mixed: Tensor) -> Tensor:
        return (self.attention(mixed)[..., None] * (mixed @ self.weight.T)).sum(0) + self.bias


class ConCareNetwork(nn.Module):
    """Set `kernels` to False to run the plain statement of every stage."""

    def __init__(self, shape: Shape, generator: torch.Generator, decorrelation: float = 0.0) -> None:
        super().__init__()
        self.decorrelation, self.kernels = decorrelation, True
        self.series = SeriesEncoder(shape, generator)
        self.marks = uniform(generator, shape.hidden, shape.variables, shape.marks, shape.hidden)
        self.baseline = uniform(generator, shape.baseline, shape.baseline, shape.hidden)
        self.baseline_bias = uniform(generator, shape.hidden, shape.hidden)
        self.context = Context(shape, generator)
        self.verdict = Verdict(shape.variables + 1, shape.hidden, shape.scores, generator)

    @property
    def on_gpu(self) -> bool:
        return self.baseline.is_cuda

    def summaries(self, batch: Batch) -> Tensor:
        """Equations 2 to 6, plus a learned vector for each mark of each variable."""
        if self.kernels and self.on_gpu and isinstance(self.series, SeriesEncoder) and find_spec("triton"):
            from decursus.networks.kernels import fused_gpu

            encoded = fused_gpu.encode_series(batch, self.series.weights)
        else:
            encoded = self.series(batch)
        return torch.baddbmm(encoded, torch.from_numpy(batch.marks).to(self.marks), self.marks)

    def features(self, batch: Batch) -> Tensor:
        """Equations 2 to 7: [token, point, hidden], the variables and then the baseline."""
        baseline = torch.from_numpy(batch.baseline).to(self.baseline) @ self.baseline + self.baseline_bias
        return torch.cat([self.summaries(batch), baseline[None]])

    def forward(self, batch: Batch) -> Output:
        if not self.kernels or self.on_gpu:
            return self.with_tokens(batch)[0]
        weights: dict[str, Tensor] = dict(self.named_parameters())
        if not isinstance(self.series, SeriesEncoder):  # an ablation's own
            weights = {name: w for name, w in weights.items() if not name.startswith(("series.", "marks"))}
            weights["summaries"] = self.summaries(batch)
        scores, penalty = fused.scores_and_penalty(weights, self.context.heads, batch)
        return Output(scores, self.decorrelation * self.training * penalty)

    def with_tokens(self, batch: Batch) -> tuple[Output, Tensor]:
        """The output, and f* as [token, point, hidden], by torch. Only a GPU's series go through kernels."""
        attended, mixed = self.context(self.features(batch))
        penalised = self.training and self.decorrelation > 0
        penalty = (
            self.decorrelation * plain.decorrelation_loss(attended) if penalised else mixed.new_zeros(())
        )
        return Output(self.verdict(mixed), penalty), mixed
