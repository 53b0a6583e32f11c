"""The Triton kernels as a differentiable torch function, with the signature of its twin in `equations`."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from decursus.networks import equations as plain
from decursus.networks.batch import Batch
from decursus.networks.equations import SeriesWeights
from decursus.networks.kernels import series_triton

_GROUP = series_triton.GROUP.value
_WIDEST = 64  # past this, a program's weights no longer fit its registers


def _folded(weights: SeriesWeights, width: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Query and key as one matrix, and zeros for the units past the hidden size."""
    given, recurrent, query_key = weights.input, weights.recurrent, weights.query.mT @ weights.key
    if spare := width - given.shape[-1]:
        given = functional.pad(given, (0, spare))
        recurrent = functional.pad(recurrent, (0, spare, 0, 0, 0, spare))
        query_key = functional.pad(query_key, (0, spare, 0, spare))
    return given.flatten(2), recurrent.flatten(2), query_key, weights.log_decay


class _Series(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, batch: Batch, *weights: Tensor) -> Tensor:
        w, u, query_key, log_decay = (weight.contiguous() for weight in weights)
        subjects, points, variables, width = batch.subjects, batch.points, batch.variables, u.shape[1]
        order = np.argsort(-np.diff(batch.offsets).reshape(variables, -1), axis=1, kind="stable")
        owners = np.repeat(np.arange(subjects), np.diff(batch.point_offsets))
        arrays = (
            batch.inputs,
            batch.times,
            batch.offsets,
            batch.point_offsets,
            batch.seen,
            batch.latest,
            order,
            owners,
        )
        inputs, times, offsets, point_offsets, seen, latest, ordered, owned = (
            torch.from_numpy(array).to(u.device) for array in arrays
        )
        states = u.new_empty(max(1, len(inputs)), width)
        summaries, totals = u.new_empty(variables, points, width), u.new_empty(variables, points)
        gru, groups = (inputs, offsets, ordered, w, u, states), -(-subjects // _GROUP)
        series_triton.run_gru[groups, variables](*gru, subjects, inputs.shape[1], width)
        records, attention = (states, times, offsets), (seen, latest, query_key, log_decay, summaries, totals)
        series_triton.attend[points, variables](
            *records, owned, *attention, subjects, points, width, num_warps=1
        )
        ctx.kept = gru, (*records, point_offsets, *attention)
        return summaries.clone()

    @staticmethod
    def backward(ctx: Any, to_summaries: Tensor) -> tuple[Tensor | None, ...]:
        gru, attention = ctx.kept
        inputs, _, order, w, u, states = gru
        (variables, points, width), subjects = to_summaries.shape, order.shape[1]
        to_states, to_decays = torch.zeros_like(states), u.new_empty(variables, points)
        lasts, to_queries = u.new_empty(variables, points, width), u.new_empty(variables, points, width)
        gradients = to_summaries.contiguous(), to_states, lasts, to_queries, to_decays
        series_triton.unattend[subjects, variables](
            *attention, *gradients, subjects, points, width, num_warps=1
        )
        groups = -(-subjects // _GROUP)
        to_w, to_u = w.new_empty(groups, *w.shape), u.new_empty(groups, *u.shape)
        series_triton.unrun_gru[groups, variables](
            *gru, to_states, to_w, to_u, subjects, inputs.shape[1], width
        )
        return None, to_w.sum(0), to_u.sum(0), lasts.mT @ to_queries, to_decays.sum(1)


def encode_series(batch: Batch, weights: SeriesWeights) -> Tensor:
    hidden = weights.query.shape[-1]
    if hidden > _WIDEST:
        return plain.encode_series(batch, weights)
    width = max(_GROUP, 1 << (hidden - 1).bit_length())
    return _Series.apply(batch, *_folded(weights, width))[..., :hidden]
