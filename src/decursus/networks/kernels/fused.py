"""The numba kernels as a differentiable torch function, for those who hold the network as a module."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from decursus.networks.batch import Batch
from decursus.networks.kernels.passes import ConCarePass


class _Network(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, heads: int, batch: Batch, training: bool, names: list[str], *tensors: Tensor
    ) -> tuple[Tensor, Tensor]:
        arrays = (np.ascontiguousarray(tensor.numpy(force=True)) for tensor in tensors)
        weights = dict(zip(names, arrays, strict=True))
        done = ConCarePass(weights, heads, batch, training, weights.get("summaries"))
        ctx.kept = done, names
        return torch.from_numpy(done.scores), torch.tensor(done.penalty)

    @staticmethod
    def backward(ctx: Any, to_scores: Tensor, to_penalty: Tensor) -> tuple[Tensor | None, ...]:
        done, names = ctx.kept
        gradients = done.backward(to_scores.numpy(), done.readings, to_penalty.item())
        del ctx.kept
        return None, None, None, None, *(torch.from_numpy(gradients[name]) for name in names)


def scores_and_penalty(weights: dict[str, Tensor], heads: int, batch: Batch) -> tuple[Tensor, Tensor]:
    """`weights` may hold `"summaries"` in place of those that would make them."""
    return _Network.apply(heads, batch, torch.is_grad_enabled(), list(weights), *weights.values())
