"""Equations 8 to 11, fused: self-attention across a patient's variables, then the feed-forward layer.

Each lane of a vector is one patient, so a block of 16 goes through at once with no sum across lanes,
whatever the sizes. A row below is one such vector. `plain.mix_variables` states the same mathematics.
"""

from typing import Any, NamedTuple

import numpy as np

from decursus.arrays import Floats
from decursus.networks.kernels.simd import (
    LANES,
    Pointer,
    add_to,
    exp,
    filled,
    helper,
    inlined,
    kernel,
    larger,
    load,
    product,
    root,
    start,
    store,
    turn,
    where_positive,
)

EPSILON = 1e-5
ASKING = 8  # tokens whose attention is worked out at once, so that it stays in the cache


class Weights(NamedTuple):
    """The layer's weights. As gradients, matrices have columns in whole vectors, and vectors a lane axis."""

    attend: Floats  # [query | key | value, hidden]
    merge: Floats  # [hidden, hidden]
    expand: Floats  # [2 hidden, hidden]
    expand_bias: Floats
    contract: Floats  # [hidden, 2 hidden]
    contract_bias: Floats
    first_norm: Floats  # [gain | shift]
    second_norm: Floats


class Scratch(NamedTuple):
    """One thread's working memory."""

    scores: Floats  # [2, ASKING, token, lane]: one head's attention, and its gradient
    rows: Floats  # [3, 2 hidden, lane]
    turned: Floats  # [lane, 2 hidden in whole vectors]; zeros at first
    to_tokens: Floats  # [token, x | query | key | value | mixed, lane]


def tape_rows(hidden: int) -> int:
    """How many rows `_fields` lays out."""
    return 10 * hidden + 2


@inlined
def _fields(token: Pointer, hidden: int) -> Any:
    """A token's input, query-key-value, attention result, first norm and its output, ReLU and second norm."""
    size = hidden * LANES
    return (
        token, token + size, token + 4 * size, token + 5 * size, token + (6 * size + LANES),
        token + (7 * size + LANES), token + (9 * size + LANES),
    )  # fmt: skip


@helper
def _to_lanes(array: Floats, block: int, token: int, rows: Pointer) -> None:
    _, points, hidden = array.shape
    lanes = min(LANES, points - block * LANES)
    # Spare lanes repeat nothing: zeros in, and so zero gradients out.
    for unit in range(hidden if lanes < LANES else 0):
        store(rows + unit * LANES, filled(0.0))
    turn(
        start(array) + (token * points + block * LANES) * hidden, hidden, lanes, hidden, rows, np.intp(LANES)
    )


@inlined
def _from_lanes(rows: Pointer, array: Floats, block: int, token: int) -> None:
    _, points, hidden = array.shape
    to = start(array) + (token * points + block * LANES) * hidden
    turn(rows, np.intp(LANES), hidden, min(LANES, points - block * LANES), to, hidden)


@inlined
def _linear(weight: Floats, x: Pointer, out: Pointer, adding: bool) -> None:
    outputs, inputs = weight.shape
    product((out, LANES), (start(weight), inputs, 1), (x, LANES), (outputs, LANES, inputs), adding)


@inlined
def _unlinear(
    weight: Floats,
    to_weight: Floats,
    x: Pointer,
    to_out: Pointer,
    to_x: Pointer,
    adding: bool,
    turned: Floats,
) -> None:
    (outputs, inputs), columns, stride = weight.shape, to_weight.shape[1], turned.shape[1]
    product((to_x, LANES), (start(weight), 1, inputs), (to_out, LANES), (inputs, LANES, outputs), adding)
    turn(x, np.intp(LANES), inputs, np.intp(LANES), start(turned), stride)
    shape = (outputs, columns, LANES)
    product((start(to_weight), columns), (to_out, LANES, 1), (start(turned), stride), shape, True)


@helper
def _normalise(x: Pointer, norm: Floats, out: Pointer) -> None:
    """Layer norm. `x` becomes its standard scores, and the row after it one over its deviation."""
    hidden = len(norm) // 2
    mean, variance = filled(0.0), filled(0.0)
    for unit in range(hidden):
        mean = mean + load(x + unit * LANES)
    mean = mean * (1 / hidden)
    for unit in range(hidden):
        centred = load(x + unit * LANES) - mean
        variance = variance + centred * centred
    scale = 1.0 / root(variance * (1 / hidden) + EPSILON)
    store(x + hidden * LANES, scale)
    for unit in range(hidden):
        score = (load(x + unit * LANES) - mean) * scale
        store(x + unit * LANES, score)
        store(out + unit * LANES, score * norm[unit] + norm[hidden + unit])


@helper
def _unnormalise(scores: Pointer, norm: Floats, to_norm: Pointer, gradient: Pointer, out: Pointer) -> None:
    hidden = len(norm) // 2
    mean, along = filled(0.0), filled(0.0)
    for unit in range(hidden):
        to_out, score = load(gradient + unit * LANES), load(scores + unit * LANES)
        add_to(to_norm + unit * LANES, to_out * score)
        add_to(to_norm + (hidden + unit) * LANES, to_out)
        mean = mean + to_out * norm[unit]
        along = along + to_out * norm[unit] * score
    mean, along, scale = mean * (1 / hidden), along * (1 / hidden), load(scores + hidden * LANES)
    for unit in range(hidden):
        at = unit * LANES
        store(out + at, (load(gradient + at) * norm[unit] - mean - load(scores + at) * along) * scale)


@helper
def _lane_product(out: Any, a: Any, b: Any, shape: Any, adding: bool) -> None:
    """`out = a @ b`, or `+=`, in each lane apart. Each matrix is (pointer, row stride, column stride)."""
    rows, columns, depth = shape
    for i in range(0, rows, 2):
        i2 = min(i + 1, rows - 1)
        for j in range(0, columns, 2):
            j2 = min(j + 1, columns - 1)
            a1, a2, b1, b2 = a[0] + i * a[1], a[0] + i2 * a[1], b[0] + j * b[2], b[0] + j2 * b[2]
            to11, to12 = out[0] + (i * out[1] + j * out[2]), out[0] + (i * out[1] + j2 * out[2])
            to21, to22 = out[0] + (i2 * out[1] + j * out[2]), out[0] + (i2 * out[1] + j2 * out[2])
            s11 = s12 = s21 = s22 = filled(0.0)
            if adding:
                s11, s12, s21, s22 = load(to11), load(to12), load(to21), load(to22)
            for _ in range(depth):
                left, left2, right, right2 = load(a1), load(a2), load(b1), load(b2)
                a1, a2, b1, b2 = a1 + a[2], a2 + a[2], b1 + b[1], b2 + b[1]
                s11, s12 = s11 + left * right, s12 + left * right2
                s21, s22 = s21 + left2 * right, s22 + left2 * right2
            store(to11, s11)
            store(to12, s12)
            store(to21, s21)
            store(to22, s22)


@inlined
def _matrix(pointer: Pointer, row_stride: int) -> Any:
    return pointer, np.intp(row_stride), np.intp(LANES)


@inlined
def _turned(matrix: Any) -> Any:
    return matrix[0], matrix[2], matrix[1]


@inlined
def _from_row(matrix: Any, row: int) -> Any:
    return matrix[0] + row * matrix[1], matrix[1], matrix[2]


@inlined
def _head(tokens: Floats, hidden: int, size: int, head: int) -> Any:
    """One head's queries, keys, values and results, each as a matrix of token by component."""
    first, stride, step = start(tokens) + (hidden + head * size) * LANES, tokens[0].size, hidden * LANES
    return (
        _matrix(first, stride), _matrix(first + step, stride),
        _matrix(first + 2 * step, stride), _matrix(first + 3 * step, stride),
    )  # fmt: skip


@helper
def _attend(queries: Any, keys: Any, asking: int, tokens: int, size: int, scores: Pointer) -> None:
    turned = _turned(_matrix(scores, tokens * LANES))
    _lane_product(turned, keys, _turned(queries), (tokens, asking, size), np.bool_(False))
    scale = 1 / np.sqrt(size)
    for token in range(asking):
        row = scores + token * tokens * LANES
        top, sums = load(row), filled(0.0)
        for at in range(0, tokens * LANES, LANES):
            top = larger(top, load(row + at))
        for at in range(0, tokens * LANES, LANES):
            weight = exp((load(row + at) - top) * scale)
            store(row + at, weight)
            sums = sums + weight
        share = 1.0 / sums
        for at in range(0, tokens * LANES, LANES):
            store(row + at, load(row + at) * share)


@helper
def _weigh(scores: Any, values: Any, asking: int, tokens: int, size: int, out: Any) -> None:
    for at in range(0, tokens, ASKING):
        some = _turned(_from_row(_turned(scores), at))
        _lane_product(out, some, _from_row(values, at), (asking, size, min(ASKING, tokens - at)), at > 0)


@inlined
def _forward(
    block: int, heads: int, features: Floats, weights: Weights, tape: Floats, scratch: Scratch,
    attended: Floats, mixed: Floats,
) -> None:  # fmt: skip
    """Fills this block's u (`attended`) and f* (`mixed`), and its `tape[token, row, lane]`."""
    tokens, _, hidden = features.shape
    size, scores, spare = hidden // heads, start(scratch.scores), start(scratch.rows)
    for token in range(tokens):
        x, projected = _fields(start(tape[token]), hidden)[:2]
        _to_lanes(features, block, token, x)
        _linear(weights.attend, x, projected, False)
    for head in range(heads):
        queries, keys, values, results = _head(tape, hidden, size, head)
        for at in range(0, tokens, ASKING):
            asking = min(ASKING, tokens - at)
            _attend(_from_row(queries, at), keys, asking, tokens, size, scores)
            _weigh(_matrix(scores, tokens * LANES), values, asking, tokens, size, _from_row(results, at))
    for token in range(tokens):
        x, _, result, first, middle, inner, second = _fields(start(tape[token]), hidden)
        _linear(weights.merge, result, first, False)
        _from_lanes(first, attended, block, token)
        for at in range(0, hidden * LANES, LANES):
            add_to(first + at, load(x + at))
        _normalise(first, weights.first_norm, middle)
        _linear(weights.expand, middle, inner, False)
        for unit in range(2 * hidden):
            store(inner + unit * LANES, larger(load(inner + unit * LANES) + weights.expand_bias[unit], 0.0))
        for unit in range(hidden):
            store(second + unit * LANES, load(middle + unit * LANES) + weights.contract_bias[unit])
        _linear(weights.contract, inner, second, True)
        _normalise(second, weights.second_norm, spare)
        _from_lanes(spare, mixed, block, token)


@helper
def _unsoftmax(scores: Pointer, gradient: Pointer, asking: int, tokens: int, scale: float) -> None:
    for first in range(0, asking * tokens * LANES, tokens * LANES):
        mean = filled(0.0)
        for at in range(first, first + tokens * LANES, LANES):
            mean = mean + load(scores + at) * load(gradient + at)
        for at in range(first, first + tokens * LANES, LANES):
            store(gradient + at, load(scores + at) * (load(gradient + at) - mean) * scale)


@inlined
def _backward(
    block: int, heads: int, weights: Weights, tape: Floats, scratch: Scratch, to_attended: Floats,
    to_mixed: Floats, to_features: Floats, gradients: Weights,
) -> None:  # fmt: skip
    """Fills this block's `to_features` and adds to `gradients`."""
    tokens, _, hidden = to_mixed.shape
    size, turned = hidden // heads, scratch.turned
    to_sum, to_inner, to_u = start(scratch.rows[0]), start(scratch.rows[1]), start(scratch.rows[2])
    for token in range(tokens):
        _, _, result, first, middle, inner, second = _fields(start(tape[token]), hidden)
        to_x, _, to_result = _fields(start(scratch.to_tokens[token]), hidden)[:3]
        _to_lanes(to_mixed, block, token, to_sum)
        _unnormalise(second, weights.second_norm, start(gradients.second_norm), to_sum, to_sum)
        for at in range(0, hidden * LANES, LANES):
            add_to(start(gradients.contract_bias) + at, load(to_sum + at))
        _unlinear(weights.contract, gradients.contract, inner, to_sum, to_inner, False, turned)
        for at in range(0, 2 * hidden * LANES, LANES):
            store(to_inner + at, where_positive(load(inner + at), load(to_inner + at)))
            add_to(start(gradients.expand_bias) + at, load(to_inner + at))
        _unlinear(weights.expand, gradients.expand, middle, to_inner, to_sum, True, turned)
        _unnormalise(first, weights.first_norm, start(gradients.first_norm), to_sum, to_x)
        _to_lanes(to_attended, block, token, to_u)
        for at in range(0, hidden * LANES, LANES):
            add_to(to_u + at, load(to_x + at))
        _unlinear(weights.merge, gradients.merge, result, to_u, to_result, False, turned)
    scores = _matrix(start(scratch.scores[0]), tokens * LANES)
    to_scores = _matrix(start(scratch.scores[1]), tokens * LANES)
    for head in range(heads):
        queries, keys, values, _ = _head(tape, hidden, size, head)
        to_queries, to_keys, to_values, to_results = _head(scratch.to_tokens, hidden, size, head)
        for at in range(0, tokens, ASKING):
            asking, asked, to_asked = (
                min(ASKING, tokens - at),
                _from_row(queries, at),
                _from_row(to_results, at),
            )
            _attend(asked, keys, asking, tokens, size, scores[0])
            _lane_product(to_values, _turned(scores), to_asked, (tokens, size, asking), at > 0)
            _lane_product(
                _turned(to_scores), values, _turned(to_asked), (tokens, asking, size), np.bool_(False)
            )
            _unsoftmax(scores[0], to_scores[0], asking, tokens, 1 / np.sqrt(size))
            _weigh(to_scores, keys, asking, tokens, size, _from_row(to_queries, at))
            _lane_product(to_keys, _turned(to_scores), asked, (tokens, size, asking), at > 0)
    for token in range(tokens):
        to_x, to_projected = _fields(start(scratch.to_tokens[token]), hidden)[:2]
        _unlinear(weights.attend, gradients.attend, start(tape[token]), to_projected, to_x, True, turned)
        _from_lanes(to_x, to_features, block, token)


@kernel
def forward(
    first: int, end: int, heads: int, features: Floats, weights: Weights, tapes: Floats, scratch: Scratch,
    attended: Floats, mixed: Floats,
) -> None:  # fmt: skip
    """A range of blocks, each with its own tape or all with one."""
    for block in range(first, end):
        _forward(block, heads, features, weights, tapes[block % len(tapes)], scratch, attended, mixed)


@kernel
def backward(
    first: int, end: int, heads: int, weights: Weights, tapes: Floats, scratch: Scratch, to_attended: Floats,
    to_mixed: Floats, to_features: Floats, gradients: Weights,
) -> None:  # fmt: skip
    for block in range(first, end):
        _backward(block, heads, weights, tapes[block], scratch, to_attended, to_mixed, to_features, gradients)
