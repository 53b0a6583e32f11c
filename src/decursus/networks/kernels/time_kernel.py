"""Equations 3 to 6 inside the series kernel: time-aware attention over the states of a group of series.

A question is one point's view of one series, and a pair is a question with one of the records that it sees.
Questions are taken several at a time, so that their queries are one matrix product and their pairs fill
whole vectors, however short the series. Loops take two vectors of a state at once; an odd last one twice.
"""

from typing import Any, NamedTuple

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.networks.batch import Batch
from decursus.networks.kernels.simd import (
    LANES,
    Pointer,
    add_to,
    exp,
    filled,
    helper,
    inlined,
    load,
    log,
    product,
    sigmoid,
    start,
    store,
    tanh,
    total,
)

TOGETHER = 24  # questions
POINT, MEMBER, COUNT, RECORD = range(
    4
)  # a question's fields: its series' place in the group, and first record


class Scratch(NamedTuple):
    """One thread's working memory."""

    questions: Ints  # [point, field]
    vectors: Floats  # [last state | folded query | its gradient, TOGETHER, width]
    pairs: Floats  # [match | age | weight | slope in the match | slope in log beta, pair]; zeros at first


@helper
def list_questions(batch: Batch, variable: int, members: Ints, questions: Ints) -> int:
    """Writes the questions about these subjects' series that see any record. Returns how many there are."""
    number, subjects = 0, len(batch.point_offsets) - 1
    for member, subject in enumerate(members):
        for point in range(batch.point_offsets[subject], batch.point_offsets[subject + 1]):
            if batch.seen[variable, point]:
                questions[number, POINT], questions[number, MEMBER] = point, member
                questions[number, COUNT] = batch.seen[variable, point]
                questions[number, RECORD] = batch.offsets[variable * subjects + subject]
                number += 1
    return number


@inlined
def _rows_of(pairs: Floats) -> Any:
    first, size = start(pairs), pairs.shape[1]
    return first, first + size, first + 2 * size, first + 3 * size, first + 4 * size


@inlined
def _dots(vector: Pointer, series: Pointer, steps: Ints, count: int, width: int, out: Pointer) -> None:
    """The vector's product with each of a series' first states."""
    for at in range(0, width, 2 * LANES):
        on = min(at + LANES, width - LANES)
        first, second = load(vector + at), load(vector + on) * (on > at)
        for step in range(count):
            state = series + steps[step] * width
            part = total(first * load(state + at) + second * load(state + on))
            out[step] = out[step] + part if at else part


@inlined
def _sum(numbers: Pointer, count: int) -> float:
    sums, rest = filled(0.0), np.float32(0)
    for at in range(0, count - LANES + 1, LANES):
        sums = sums + load(numbers + at)
    for at in range(count & -LANES, count):
        rest += numbers[at]
    return total(sums) + rest


@helper
def _weigh(
    questions: Ints, batch: Batch, states: Pointer, steps: Ints, query_key: Pointer, decay: float,
    scratch: Scratch, slopes: bool,
) -> None:  # fmt: skip
    """Each pair's weight, before it is divided by their sum; and, if asked, the slopes of its score."""
    width, lasts, queries = scratch.vectors.shape[2], start(scratch.vectors[0]), start(scratch.vectors[1])
    matches, ages, weights, by_match, by_decay = _rows_of(scratch.pairs)
    for n in range(len(questions)):
        last = states + (steps[questions[n, COUNT] - 1] + questions[n, MEMBER]) * width
        for at in range(0, width, LANES):
            store(lasts + (n * width + at), load(last + at))
    product((queries, width), (lasts, width, 1), (query_key, width), (len(questions), width, width), False)
    pair = 0
    for n in range(len(questions)):
        count, latest = questions[n, COUNT], batch.latest[questions[n, POINT]]
        _dots(queries + n * width, states + questions[n, MEMBER] * width, steps, count, width, matches + pair)
        times = batch.times[questions[n, RECORD] :]
        for step in range(count):
            ages[pair + step] = latest - times[step]
        pair += count
    # Short loops overlap better in the processor than one long chain of dependent operations.
    for at in range(0, pair, LANES):
        store(by_match + at, sigmoid(load(matches + at)))
    for at in range(0, pair, LANES):
        store(by_decay + at, 1.0 / log(np.e + (1.0 - load(by_match + at)) * load(ages + at)))
    for at in range(0, pair, LANES):
        store(weights + at, tanh(load(matches + at) * load(by_decay + at) * (1 / decay)))
    for at in range(0, pair * slopes, LANES):
        kept, spread, age, score = (
            load(by_match + at),
            load(by_decay + at),
            load(ages + at),
            load(weights + at),
        )
        ratio, slope, fading = (
            load(matches + at) * spread * (1 / decay),
            1.0 - score * score,
            (1.0 - kept) * age,
        )
        store(by_match + at, slope * spread * (1 / decay + ratio * kept * fading / (np.e + fading)))
        store(by_decay + at, 0.0 - slope * ratio)
    for at in range(0, pair, LANES):
        store(weights + at, exp(load(weights + at)))


@inlined
def attend(
    questions: Ints, batch: Batch, states: Pointer, steps: Ints, query_key: Pointer, decay: float,
    scratch: Scratch, summaries: Pointer, record_weights: Floats,
) -> None:  # fmt: skip
    """Fills each question's row of `summaries` and, unless they are empty, its records' weights."""
    _weigh(questions, batch, states, steps, query_key, decay, scratch, np.bool_(False))
    width, weights = scratch.vectors.shape[2], _rows_of(scratch.pairs)[2]
    for n in range(len(questions)):
        count, series = questions[n, COUNT], states + questions[n, MEMBER] * width
        summary, share = summaries + questions[n, POINT] * width, np.float32(1) / _sum(weights, count)
        for at in range(0, width, 2 * LANES):
            on, first, second = min(at + LANES, width - LANES), filled(0.0), filled(0.0)
            for step in range(count):
                state = series + steps[step] * width
                first, second = (
                    first + load(state + at) * weights[step],
                    second + load(state + on) * weights[step],
                )
            store(summary + at, first * share)
            store(summary + on, second * share)
        for step in range(count if len(record_weights) else 0):
            record_weights[questions[n, RECORD] + step] = weights[step] * share
        weights = weights + count


@inlined
def unattend(
    questions: Ints, batch: Batch, states: Pointer, steps: Ints, query_key: Pointer, decay: float,
    scratch: Scratch, to_summaries: Pointer, key_query: Pointer, to_states: Pointer, to_query_key: Pointer,
) -> np.float32:  # fmt: skip
    """Back through `attend`. Adds to `to_states` and `to_query_key`, and returns log beta's gradient."""
    _weigh(questions, batch, states, steps, query_key, decay, scratch, np.bool_(True))
    vectors, width, to_decay = scratch.vectors, scratch.vectors.shape[2], np.float32(0)
    lasts, queries, to_queries = start(vectors[0]), start(vectors[1]), start(vectors[2])
    to_weights, _, weights, by_match, by_decay = _rows_of(scratch.pairs)
    pair = 0
    for n in range(len(questions)):
        count, member = questions[n, COUNT], questions[n, MEMBER] * width
        to_summary, query = to_summaries + questions[n, POINT] * width, queries + n * width
        _dots(to_summary, states + member, steps, count, width, to_weights)
        share, mean = np.float32(1) / _sum(weights + pair, count), np.float32(0)
        for step in range(count):
            weights[pair + step] *= share
            mean += weights[pair + step] * to_weights[step]
        for at in range(0, width, 2 * LANES):
            on, first, second = min(at + LANES, width - LANES), filled(0.0), filled(0.0)
            for step in range(count):
                weight, place = weights[pair + step], member + steps[step] * width
                to_score, state, to_state = (
                    weight * (to_weights[step] - mean),
                    states + place,
                    to_states + place,
                )
                to_match = to_score * by_match[pair + step]
                to_decay += to_score * by_decay[pair + step] if at == 0 else np.float32(0)
                first, second = first + load(state + at) * to_match, second + load(state + on) * to_match
                low = load(to_state + at) + load(to_summary + at) * weight + load(query + at) * to_match
                high = load(to_state + on) + load(to_summary + on) * weight + load(query + on) * to_match
                store(to_state + at, low)
                store(to_state + on, high)
            store(to_queries + (n * width + at), first)
            store(to_queries + (n * width + on), second)
        pair += count
    asked = len(questions)
    product((to_query_key, width), (lasts, 1, width), (to_queries, width), (width, width, asked), True)
    product((lasts, width), (to_queries, width, 1), (key_query, width), (asked, width, width), False)
    for n in range(asked):
        to_last = to_states + (steps[questions[n, COUNT] - 1] + questions[n, MEMBER]) * width
        for at in range(0, width, LANES):
            add_to(to_last + at, load(lasts + (n * width + at)))
    return to_decay
