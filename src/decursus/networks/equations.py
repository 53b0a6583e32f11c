"""ConCare's equations 2 to 13 in plain PyTorch. Tests hold the kernels to these.

Ma et al., "ConCare: Personalized Clinical Feature Embedding via Capturing the Healthcare Context", AAAI 2020.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from decursus.networks.batch import Batch


class SeriesWeights(NamedTuple):
    input: Tensor  # [variable, feature + bias, candidate | reset | update, hidden]
    recurrent: Tensor  # [variable, hidden, reset | update | candidate, hidden]
    query: Tensor  # [variable, hidden out, hidden in]
    key: Tensor  # [variable, hidden out, hidden in]
    log_decay: Tensor  # [variable]


class ContextWeights(NamedTuple):
    attend: Tensor  # [query | key | value, hidden]
    merge: Tensor  # [hidden, hidden]
    expand: Tensor  # [2 hidden, hidden]
    expand_bias: Tensor
    contract: Tensor  # [hidden, 2 hidden]
    contract_bias: Tensor
    first_norm: Tensor  # [gain | shift]
    second_norm: Tensor


def gru(x: Tensor, input_weight: Tensor, recurrent_weight: Tensor) -> Tensor:
    """Equation 2: [series, step, feature] to [series, step, hidden]."""
    given = torch.einsum("stf,fgh->stgh", x, input_weight[:-1]) + input_weight[-1]
    states = [x.new_zeros(len(x), len(recurrent_weight))]
    for step in given.unbind(1):
        recalled = torch.einsum("si,igh->sgh", states[-1], recurrent_weight)
        reset = torch.sigmoid(step[:, 1] + recalled[:, 0])
        update = torch.sigmoid(step[:, 2] + recalled[:, 1])
        candidate = torch.tanh(step[:, 0] + reset * recalled[:, 2])
        states.append((1 - update) * candidate + update * states[-1])
    return torch.stack(states[1:], 1)


def decayed_score(match: Tensor, age: Tensor, decay: Tensor) -> Tensor:
    """Equation 6: how much a record counts, from its match with the query and the time since it."""
    return torch.tanh(match / (decay * torch.log(math.e + (1 - torch.sigmoid(match)) * age)))


def attend_over_time(
    states: Tensor, ages: Tensor, seen: Tensor, query: Tensor, key: Tensor, log_decay: Tensor
) -> Tensor:
    """Equations 3 to 6: [point, step, hidden] to [point, hidden], from each point's first `seen` steps."""
    visible = torch.arange(states.shape[1], device=seen.device) < seen[:, None]
    latest = states[torch.arange(len(seen)), (seen - 1).clamp(min=0)]
    match = torch.einsum("ph,pth->pt", latest @ query.T, states @ key.T)
    weights = decayed_score(match, ages * visible, log_decay.exp()).exp() * visible
    return torch.einsum("pt,pth->ph", weights / weights.sum(1, keepdim=True).clamp(min=1e-9), states)


def padded_series(batch: Batch, variable: int, like: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """One variable's inputs [subject, step, feature]; and each point's subject, ages and visible count."""
    offsets = batch.offsets[variable * batch.subjects : (variable + 1) * batch.subjects + 1]
    lengths = np.diff(offsets)
    present = np.arange(max(1, lengths.max())) < lengths[:, None]
    inputs, times = np.zeros((*present.shape, batch.inputs.shape[1])), np.zeros(present.shape)
    inputs[present], times[present] = (part[offsets[0] : offsets[-1]] for part in (batch.inputs, batch.times))
    subjects = np.repeat(np.arange(batch.subjects), np.diff(batch.point_offsets))
    ages = batch.latest[:, None] - times[subjects]
    return (
        torch.from_numpy(inputs).to(like),
        torch.from_numpy(subjects).to(like.device),
        torch.from_numpy(ages).to(like),
        torch.from_numpy(batch.seen[variable]).to(like.device),
    )


def encode_series(batch: Batch, weights: SeriesWeights) -> Tensor:
    """Equations 2 to 6: f, as [variable, point, hidden]. It is zero where a point sees no record."""
    summaries = []
    for variable, (input_weight, recurrent_weight, *attention) in enumerate(zip(*weights, strict=True)):
        inputs, subjects, ages, seen = padded_series(batch, variable, input_weight)
        states = gru(inputs, input_weight, recurrent_weight)
        summaries.append(attend_over_time(states[subjects], ages, seen, *attention))
    return torch.stack(summaries)


def self_attention(features: Tensor, attend: Tensor, heads: int) -> tuple[Tensor, Tensor]:
    """Equations 8 and 9: weights [point, head, token, token], and the values that they weigh."""
    queries, keys, values = (features @ attend.T).unflatten(-1, (3, heads, -1)).permute(2, 1, 3, 0, 4)
    return torch.softmax(queries @ keys.mT / math.sqrt(keys.shape[-1]), -1), values


def _layer_norm(x: Tensor, norm: Tensor) -> Tensor:
    gain, shift = norm.chunk(2)
    return functional.layer_norm(x, gain.shape, gain, shift)


def mix_variables(features: Tensor, weights: ContextWeights, heads: int) -> tuple[Tensor, Tensor]:
    """Equations 8 to 11: u and f*, each [token, point, hidden]."""
    attention, values = self_attention(features, weights.attend, heads)
    attended = (attention @ values).permute(2, 0, 1, 3).flatten(2) @ weights.merge.T
    middle = _layer_norm(features + attended, weights.first_norm)
    inner = torch.relu(functional.linear(middle, weights.expand, weights.expand_bias))
    outer = functional.linear(inner, weights.contract, weights.contract_bias)
    return attended, _layer_norm(middle + outer, weights.second_norm)


def decorrelation_loss(attended: Tensor) -> Tensor:
    """Equations 12 and 13, averaged over positions, for u as [token, point, hidden]."""
    centred = attended - attended.mean(1, keepdim=True)
    covariance = centred.mT @ centred / attended.shape[1]
    return covariance.triu(1).square().sum() / len(attended)
