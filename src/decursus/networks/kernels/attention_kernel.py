"""Equations 8 and 9 inside the context kernel: one head's self-attention across a block's tokens."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from decursus.networks.kernels.simd import LANES, exp2, log, product
from decursus.networks.kernels.tracing import Grid, Number, Running, larger, smaller, span

ASKING = 8  # tokens whose attention is worked out at once, so that it stays in the cache


class Head(NamedTuple):
    """Each is `[token, component]` of vectors; or its gradient."""

    queries: Grid
    keys: Grid
    values: Grid
    results: Grid


def _some_askers(head: Head, room: Grid) -> Iterator[tuple[Number, Grid, Grid]]:
    """The first of a few asking tokens, their matches `[token, asker]`, and room for as many again."""
    tokens = head.keys.count
    both = room.shaped(2, tokens, ASKING + 1, LANES).whole  # the odd one keeps rows off the same cache sets
    for first in span(0, tokens, ASKING):
        asking = smaller(tokens - first, ASKING)
        product(both[0, :, :asking], head.keys, head.queries.part(first, asking).T)
        yield first, both[0, :, :asking], both[1, :, :asking]


def _to_twos(head: Head) -> float:
    """From a match to the power of two that is its weight."""
    return 1 / np.sqrt(head.keys.shape[1]) / np.log(2)


def attend(head: Head, log_sums: Grid, room: Grid) -> None:
    """Fills the results, and `log_sums[token]`: the power of two by which its weights are divided."""
    for first, weights, shares in _some_askers(head, room):
        for asker in span(weights.shape[1]):
            own, sums = weights[:, asker], Running(0, LANES)
            top = Running(own[0])
            for token in span(own.count):
                top.set(larger(top, own[token]))
            highest = top * _to_twos(head)
            for token in span(own.count):
                own[token] = weight = exp2(own[token] * _to_twos(head) - highest)
                sums += weight
            shares[0, asker], log_sums[first + asker] = 1 / sums, highest + log(sums) * (1 / np.log(2))
        results = head.results.part(first, weights.shape[1])
        product(results, weights.T, head.values, finish=lambda x, asker, _, own=shares[0]: x * own[asker])  # type: ignore[misc]


def unattend(head: Head, log_sums: Grid, to: Head, room: Grid) -> None:
    """From `to.results`, fills `to.queries`, and adds to `to.keys` and `to.values`."""
    size = head.keys.shape[1]
    for first, weights, to_matches in _some_askers(head, room):
        queries, results, to_queries, to_results = (
            each.part(first, weights.shape[1])
            for each in (head.queries, head.results, to.queries, to.results)
        )
        product(to_matches, head.values, to_results.T)
        for asker in span(queries.count):
            mean, log_sum = Running(0, LANES), log_sums[first + asker]
            for component in span(size):
                mean += results[asker, component] * to_results[asker, component]
            for token in span(weights.count):
                weights[token, asker] = weight = exp2(weights[token, asker] * _to_twos(head) - log_sum)
                to_matches[token, asker] = weight * (to_matches[token, asker] - mean) * (1 / np.sqrt(size))
        product(to.values, weights, to_results, start=to.values)
        product(to.keys, to_matches, queries, start=to.keys)
        product(to_queries, to_matches.T, head.keys)
