"""The numba kernels as differentiable torch functions, with the signatures of their twins in `plain`."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from decursus.arrays import Floats
from decursus.networks.batch import Batch
from decursus.networks.equations import ContextWeights, SeriesWeights
from decursus.networks.kernels import context_kernel, series_kernel, time_kernel
from decursus.networks.kernels.series_kernel import GROUP
from decursus.networks.kernels.simd import LANES, padded
from decursus.networks.kernels.time_kernel import TOGETHER
from decursus.networks.kernels.workspace import Lease, Span, aligned, share_out

# Shared weights' gradients are summed over fixed shards, so the number of threads changes nothing.
_SHARD_BLOCKS = 4


def _arrays(*tensors: Tensor) -> list[Floats]:
    return [np.ascontiguousarray(tensor.numpy(force=True)) for tensor in tensors]


def _apply(function: type[torch.autograd.Function], *arguments: Any) -> Any:
    if torch.is_grad_enabled():
        return function.apply(True, *arguments)
    return function.forward(SimpleNamespace(), False, *arguments)  # for one patient, autograd's setup counts


def fold_series_weights(weights: SeriesWeights, width: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The layout of `series_kernel.Weights`, with zeros for the units past the hidden size."""
    given, recurrent, query_key = weights.input, weights.recurrent, weights.query.mT @ weights.key
    if spare := width - given.shape[-1]:
        given = functional.pad(given, (0, spare))
        recurrent = functional.pad(recurrent, (0, spare, 0, 0, 0, spare))
        query_key = functional.pad(query_key, (0, spare, 0, spare))
    return given.flatten(2), recurrent.flatten(2), query_key, weights.log_decay


def _series_scratch(batch: Batch, width: int, longest: int) -> series_kernel.Scratch:
    group_rows, points = min(len(batch.times), GROUP * longest), batch.points
    gates, inputs, to_states, turned, vectors = aligned(
        (GROUP, 4 * width),
        (group_rows + LANES, batch.inputs.shape[1] + 1),
        (group_rows, width),
        (4 * width, width),
        (3, TOGETHER, width),
    )
    pairs = np.zeros((5, padded(min(TOGETHER, points) * longest)), np.float32)
    attention = time_kernel.Scratch(np.empty((points, 4), np.int64), vectors, pairs)
    return series_kernel.Scratch(np.zeros(longest + 1, np.int64), gates, inputs, to_states, turned, attention)


class _Series(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, training: bool, batch: Batch, record_weights: Floats, *tensors: Tensor) -> Tensor:
        weights = series_kernel.Weights(*_arrays(*tensors))
        width, lease = weights.recurrent.shape[1], Lease()
        lengths = (batch.offsets[1:] - batch.offsets[:-1]).reshape(batch.variables, -1)
        order = np.argsort(-lengths, axis=1, kind="stable")
        sizes, records = (batch, width, int(lengths.max())), len(batch.times) * training
        states, gates = lease.array("states", records, width), lease.array("gates", records, 4 * width)
        tape = series_kernel.Tape(order, states, gates)
        summaries = torch.zeros(batch.variables, batch.points, width)

        def work(spans: Iterator[Span]) -> None:
            scratch, out = _series_scratch(*sizes), summaries.numpy()
            for span in spans:
                series_kernel.forward(*span, batch, weights, tape, scratch, out, record_weights)

        share_out(work, batch.variables)
        ctx.kept = batch, weights, tape, sizes, lease
        return summaries

    @staticmethod
    def backward(ctx: Any, to_summaries: Tensor) -> tuple[Tensor | None, ...]:
        batch, weights, tape, sizes, _ = ctx.kept
        gradients = series_kernel.Weights(*aligned(*(array.shape for array in weights), make=torch.zeros))
        (given,) = _arrays(to_summaries)

        def work(spans: Iterator[Span]) -> None:
            scratch = _series_scratch(*sizes)
            for span in spans:
                series_kernel.backward(*span, batch, weights, tape, scratch, given, gradients)

        share_out(work, batch.variables)
        del ctx.kept
        return None, None, None, *map(torch.from_numpy, gradients)


def encode_series(batch: Batch, weights: SeriesWeights, record_weights: Floats | None = None) -> Tensor:
    """`record_weights`, if given, gets each record's attention at its subject's last point."""
    hidden = weights.query.shape[-1]
    kept = np.empty(0, np.float32) if record_weights is None else record_weights
    folded = fold_series_weights(weights, padded(hidden))
    summaries = _apply(_Series, batch, kept, *folded)
    return summaries if hidden == padded(hidden) else summaries[..., :hidden]


def _context_scratch(tokens: int, hidden: int, backward: bool) -> context_kernel.Scratch:
    scores, rows, turned, to_tokens = aligned(
        (1 + backward, context_kernel.ASKING, tokens, LANES),
        (3, 2 * hidden, LANES),
        (LANES, padded(2 * hidden)),
        (tokens * backward, 5 * hidden + 1, LANES),  # the odd row keeps tokens off the same cache sets
    )
    turned.fill(0)
    return context_kernel.Scratch(scores, rows, turned, to_tokens)


class _Context(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, training: bool, heads: int, *tensors: Tensor) -> tuple[Tensor, Tensor]:
        features, *arrays = _arrays(*tensors)
        weights, (tokens, points, hidden) = context_kernel.Weights(*arrays), features.shape
        count, lease = padded(points) // LANES, Lease()
        shape = tokens, context_kernel.tape_rows(hidden), LANES
        tapes = lease.array("context", count if training else 0, *shape)
        attended, mixed = torch.empty(features.shape), torch.empty(features.shape)

        def work(spans: Iterator[Span]) -> None:
            scratch, outputs = _context_scratch(tokens, hidden, backward=False), _arrays(attended, mixed)
            own = tapes if training else aligned((1, *shape))[0]
            for span in spans:
                context_kernel.forward(*span, heads, features, weights, own, scratch, *outputs)

        share_out(work, count)
        ctx.kept = heads, weights, tapes, lease
        return attended, mixed

    @staticmethod
    def backward(ctx: Any, *to_outputs: Tensor) -> tuple[Tensor | None, ...]:
        heads, weights, tapes, _ = ctx.kept
        given = _arrays(*to_outputs)
        to_features, (tokens, _, hidden) = torch.empty(given[0].shape), given[0].shape
        count = -(-len(tapes) // _SHARD_BLOCKS)
        shapes = ((count, len(w), padded(w.shape[1]) if w.ndim == 2 else LANES) for w in weights)
        sums = aligned(*shapes, make=torch.zeros)

        def work(spans: Iterator[Span]) -> None:
            scratch, out = _context_scratch(tokens, hidden, backward=True), to_features.numpy()
            for shard in (shard for span in spans for shard in range(*span)):
                gradients = context_kernel.Weights(*(part[shard] for part in sums))
                blocks = shard * _SHARD_BLOCKS, min((shard + 1) * _SHARD_BLOCKS, len(tapes))
                context_kernel.backward(*blocks, heads, weights, tapes, scratch, *given, out, gradients)

        share_out(work, count)
        del ctx.kept
        totals = (
            part.sum(0)[:, : w.shape[1]] if w.ndim == 2 else part.sum((0, 2))
            for w, part in zip(weights, sums, strict=True)
        )
        return None, None, to_features, *map(torch.from_numpy, totals)


def mix_variables(features: Tensor, weights: ContextWeights, heads: int) -> tuple[Tensor, Tensor]:
    return _apply(_Context, heads, features, *weights)
