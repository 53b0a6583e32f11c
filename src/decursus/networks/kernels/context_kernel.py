"""Equations 8 to 11 and 14 to 19, fused: self-attention across tokens, feed-forward, and the verdict.

Points go through in blocks of 16, one in each lane. `equations` states the same mathematics.
"""

from itertools import accumulate
from typing import Any, NamedTuple

from decursus.networks.kernels.attention_kernel import Head, attend, unattend
from decursus.networks.kernels.lanes import (
    add_outer,
    add_rows,
    adding_to,
    by_lane,
    dot,
    linear,
    normalise,
    unnormalise,
)
from decursus.networks.kernels.simd import LANES, exp, padded, tanh, turn
from decursus.networks.kernels.tracing import Grid, Number, Running, kernel, larger, span, when, where


class Weights(NamedTuple):
    """As gradients, matrices have columns in whole vectors, and vectors a lane axis."""

    attend: Any  # [query | key | value, hidden]
    merge: Any  # [hidden, hidden]
    expand: Any  # [2 hidden, hidden]
    expand_bias: Any
    contract: Any  # [hidden, 2 hidden]
    contract_bias: Any
    first_norm: Any  # [gain | shift]
    second_norm: Any
    query: Any  # [hidden, hidden]: the verdict's, as are the next three
    keys: Any  # [token, hidden, hidden]
    weight: Any  # [score, hidden]
    bias: Any
    readouts: Any  # [token, readout, hidden]: further linear outputs of each token, for training


class Outputs(NamedTuple):
    """Or their gradients."""

    scores: Any  # [block, score, lane]
    readings: Any  # [block, token, readout, lane]
    attended: Any  # [block, token, hidden, lane]: u, in training only
    attention: Any  # [block, token, lane]: the verdict's


class Scratch(NamedTuple):
    """One thread's working memory; zeros at first."""

    matches: Any  # [2, token, ASKING + 1, lane]
    columns: Any  # [7, 2 hidden in whole vectors, lane]
    to_tokens: Any  # [token, row, lane], laid out as a tape


class Token(NamedTuple):
    """One token's columns in a tape. The first five outlive its turn even when no tape is kept."""

    x: Any
    projected: Any  # query | key | value
    result: Any  # of self-attention
    log_sums: Any  # one for each head
    match: Any  # with the verdict's query, after tanh
    first: Any  # what `normalise` leaves
    middle: Any
    inner: Any
    second: Any
    mixed: Any  # f*
    folded: Any  # the verdict's query through this token's keys


def _sizes(hidden: int, heads: int) -> Token:
    return Token(
        hidden, 3 * hidden, hidden, heads, 1, hidden + 1, hidden, 2 * hidden, hidden + 1, hidden, hidden
    )


def tape_rows(hidden: int, heads: int) -> int:
    """For one token. Turning a column may read past it. An odd count spreads tokens over the cache."""
    return sum(_sizes(hidden, heads)) + padded(hidden) - hidden | 1


class _Block:
    """A block's tape. After the tokens comes one more, which holds the verdict's query and summary."""

    def __init__(self, tape: Grid, tokens: Number, hidden: int, heads: int) -> None:
        tape = tape.shaped(tokens, tape_rows(hidden, heads), LANES)
        self.hidden, self.heads, sizes = hidden, heads, _sizes(hidden, heads)
        places = zip(sizes, accumulate(sizes), strict=True)
        self.columns = Token(*(tape[:, end - size : end] for size, end in places))
        last = self.token(tokens)
        self.query, self.summary = last.x, last.result

    def token(self, token: Number) -> Token:
        return Token(*(column[token] for column in self.columns))

    def head(self, head: Number) -> Head:
        size, projected = self.hidden // self.heads, self.columns.projected
        wholes = (*(projected[:, part * self.hidden :] for part in range(3)), self.columns.result)
        return Head(*(whole[:, head * size :][:, :size].whole for whole in wholes))


def _sized(weights: Weights, hidden: int) -> Weights:
    return weights._replace(
        attend=weights.attend.shaped(3 * hidden, hidden),
        merge=weights.merge.shaped(hidden, hidden),
        expand=weights.expand.shaped(2 * hidden, hidden),
        contract=weights.contract.shaped(hidden, 2 * hidden),
        query=weights.query.shaped(hidden, hidden),
        keys=weights.keys.shaped(0, hidden, hidden),
        weight=weights.weight.shaped(weights.weight.count, hidden),
        readouts=weights.readouts.shaped(0, weights.readouts.shape[1], hidden),
    )


def _features_of(features: Grid, token: Number, block: Number, hidden: int) -> Grid:
    """[point of the block, width]."""
    return features[token].shaped(0, LANES, padded(hidden))[block]


def _feed_forward(weights: Weights, own: Token, attended: Grid, keeping: Number) -> None:
    """Equations 10 and 11 for one token."""
    linear(own.first, weights.merge, own.result)
    for unit in span(own.x.count):
        with when(keeping):
            attended.whole[unit] = own.first.whole[unit]
        own.first.whole[unit] += own.x.whole[unit]
    normalise(own.first, weights.first_norm, own.middle)
    linear(own.inner, weights.expand, own.middle, weights.expand_bias.__getitem__, lambda x, _: larger(x, 0))
    linear(own.second, weights.contract, own.inner, lambda n: own.middle.whole[n] + weights.contract_bias[n])
    normalise(own.second, weights.second_norm, own.mixed)


@kernel
def forward(
    first: Number, end: Number, features: Grid, weights: Weights, tapes: Grid, scratch: Scratch, out: Outputs,
    *, hidden: int, heads: int,
) -> None:  # fmt: skip
    """A range of blocks of `features[token, point, width]`. Without `out.attended`, they share one tape."""
    tokens, weights, keeping = features.count, _sized(weights, hidden), out.attended.count > 0
    for number in span(first, end):
        block = _Block(tapes[where(keeping, number, 0)], tokens, hidden, heads)
        for token in span(tokens):
            own = block.token(token)
            turn(_features_of(features, token, number, hidden), own.x)
            linear(own.projected, weights.attend, own.x)
        for head in span(heads):
            attend(block.head(head), block.columns.log_sums[:, head].whole, scratch.matches)
        attention, sums = out.attention[number].shaped(tokens, LANES).whole, Running(0, LANES)
        for unit in span(hidden):
            block.summary.whole[unit] = 0
        for token in span(tokens - 1, -1, -1):  # the baseline comes first, as it asks the others
            own = Token(*block.token(token)[:5], *block.token(where(keeping, token, 0))[5:])
            _feed_forward(weights, own, out.attended[number, token].shaped(hidden, LANES), keeping)
            with when(token > tokens - 2):
                linear(block.query, weights.query, own.mixed)
            linear(own.folded, weights.keys[token], block.query)
            own.match.whole[0] = match = tanh(dot(own.folded, own.mixed))
            attention[token] = weight = exp(match)
            sums += weight
            for unit in span(hidden):
                block.summary.whole[unit] += weight * own.mixed.whole[unit]
            linear(out.readings[number, token].shaped(0, LANES), weights.readouts[token], own.mixed)
        share = 1 / sums
        for token in span(tokens):
            attention[token] *= share
        for unit in span(hidden):
            block.summary.whole[unit] *= share
        linear(out.scores[number].shaped(0, LANES), weights.weight, block.summary, weights.bias.__getitem__)


def _unfeed_forward(
    weights: Weights, gradients: Weights, own: Token, to: Token, to_mixed: Grid, to_u: Grid, penalty: Number,
    to_inner: Grid, room: Grid,
) -> None:  # fmt: skip
    """Back through `_feed_forward`, to `to.x` and `to.result`. `to_mixed` is used up."""
    to_sum = to_mixed
    unnormalise(own.second, weights.second_norm, gradients.second_norm, to_mixed, to_sum)
    add_rows(gradients.contract_bias, to_sum)
    add_outer(gradients.contract, to_sum, by_lane(own.inner, room))
    linear(to_inner, weights.contract.T, to_sum, finish=lambda x, n: where(own.inner.whole[n] > 0, x, 0))
    add_rows(gradients.expand_bias, to_inner)
    add_outer(gradients.expand, to_inner, by_lane(own.middle, room))
    linear(to_sum, weights.expand.T, to_inner, adding_to(to_sum))
    unnormalise(own.first, weights.first_norm, gradients.first_norm, to_sum, to.x)
    for unit in span(to_sum.count):
        to_sum.whole[unit] = to.x.whole[unit] + penalty * to_u.whole[unit]
    add_outer(gradients.merge, to_sum, by_lane(own.result, room))
    linear(to.result, weights.merge.T, to_sum)


@kernel
def backward(
    first: Number, end: Number, weights: Weights, tapes: Grid, scratch: Scratch, given: Outputs,
    penalty: Number, to_features: Grid, gradients: Weights, *, hidden: int, heads: int,
) -> None:  # fmt: skip
    """Fills these blocks' `to_features` and adds to `gradients`.

    `given` holds gradients, of which u's counts `penalty` times; but its attention is the forward pass's.
    """
    tokens, weights = to_features.count, _sized(weights, hidden)
    columns = scratch.columns.shaped(0, padded(2 * hidden), LANES)
    to_summary, to_query, to_mixed, to_folded = (columns[n, :hidden] for n in range(4))
    to_inner, room, query_room = columns[4, : 2 * hidden], columns[5], columns[6]
    to_block = _Block(scratch.to_tokens, tokens, hidden, heads)
    for number in span(first, end):
        block = _Block(tapes[number], tokens, hidden, heads)
        to_scores = given.scores[number].shaped(weights.weight.count, LANES)
        add_rows(gradients.bias, to_scores)
        add_outer(gradients.weight, to_scores, by_lane(block.summary, room))
        linear(to_summary, weights.weight.T, to_scores)
        usual, turned_query = dot(to_summary, block.summary), by_lane(block.query, query_room)
        for unit in span(hidden):
            to_query.whole[unit] = 0
        for token in span(tokens):
            own, to = block.token(token), to_block.token(token)
            attention, match = given.attention[number].shaped(tokens, LANES).whole[token], own.match.whole[0]
            to_match = attention * (dot(to_summary, own.mixed) - usual) * (1 - match * match)
            for unit in span(hidden):
                to_mixed.whole[unit] = attention * to_summary.whole[unit] + to_match * own.folded.whole[unit]
                to_folded.whole[unit] = to_match * own.mixed.whole[unit]
            add_outer(gradients.keys[token], to_folded, turned_query)
            linear(to_query, weights.keys[token].T, to_folded, adding_to(to_query))
            to_readings = given.readings[number, token].shaped(weights.readouts.shape[1], LANES)
            with when((to_readings.count > 0) | (token > tokens - 2)):
                turned = by_lane(own.mixed, room)
                add_outer(gradients.readouts[token], to_readings, turned)
                linear(to_mixed, weights.readouts[token].T, to_readings, adding_to(to_mixed))
                with when(token > tokens - 2):
                    add_outer(gradients.query, to_query, turned)
                    linear(to_mixed, weights.query.T, to_query, adding_to(to_mixed))
            to_u = given.attended[number, token].shaped(hidden, LANES)
            _unfeed_forward(weights, gradients, own, to, to_mixed, to_u, penalty, to_inner, room)
            for unit in span(hidden, 3 * hidden):
                to.projected.whole[unit] = 0
        for head in span(heads):
            unattend(
                block.head(head), block.columns.log_sums[:, head].whole, to_block.head(head), scratch.matches
            )
        for token in span(tokens):
            own, to = block.token(token), to_block.token(token)
            add_outer(gradients.attend, to.projected, by_lane(own.x, room))
            linear(to_mixed, weights.attend.T, to.projected, adding_to(to.x))
            turn(to_mixed[: padded(hidden)], _features_of(to_features, token, number, hidden))
