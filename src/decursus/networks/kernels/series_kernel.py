"""Equations 2 to 6 for one variable, fused: a GRU over each ragged series, then time-aware attention.

Series are sorted by length and run in groups, so that a step is one small matrix product and a group's
states are still in the cache for its attention. `plain.encode_series` states the same mathematics.
`width` is the hidden size in whole vectors; units past the true size have zero weights and stay zero.
"""

from typing import NamedTuple

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.networks.batch import Batch
from decursus.networks.kernels import time_kernel
from decursus.networks.kernels.simd import (
    LANES,
    Pointer,
    add_to,
    filled,
    flushed,
    helper,
    kernel,
    load,
    load_some,
    product,
    sigmoid,
    start,
    store,
    stream,
    tanh,
    turn,
)
from decursus.networks.kernels.time_kernel import TOGETHER, attend, list_questions, unattend

GROUP = 24


class Weights(NamedTuple):
    """Each variable's weights, or their gradients."""

    input: Floats  # [variable, feature + bias, candidate | reset | update]
    recurrent: Floats  # [variable, width, reset | update | candidate]
    query_key: Floats  # [variable, width, width]: Wq' Wk, so that keys are never formed
    log_decay: Floats  # [variable]


class Tape(NamedTuple):
    """What the forward pass leaves for the backward pass. Rows are records, by group, step and series."""

    order: Ints  # [variable, subject]: subjects, longest series first
    states: Floats  # [row, width]
    gates: Floats  # [row, candidate | reset | update | recurrent part of the candidate]


class Scratch(NamedTuple):
    """One thread's working memory."""

    steps: Ints  # [longest series + 1]: the row of the group at which each step starts; zeros at first
    gates: Floats  # [GROUP, 4 width]
    inputs: Floats  # [row of the group, and LANES more; feature + bias]
    to_states: Floats  # [row of the group, width]; or the states, when there is no tape
    turned: Floats  # [4 width, width]: the transposes of the query-key and recurrent weights
    attention: time_kernel.Scratch


@helper
def _lay_out(offsets: Ints, members: Ints, steps: Ints) -> int:
    """Writes where each step of these series starts and where the last ends. Returns how many that is."""
    step = 0
    for rows in range(len(members), 0, -1):
        while step < offsets[members[rows - 1] + 1] - offsets[members[rows - 1]]:
            steps[step + 1] = steps[step] + rows
            step += 1
    return step + 1


@helper
def _gather(inputs: Floats, offsets: Ints, members: Ints, steps: Ints, x: Pointer) -> None:
    """Each record's features and a 1. A whole vector is written, whose spare lanes the next record covers."""
    features = inputs.shape[1]
    for step in range(len(steps) - 1):
        for row in range(steps[step + 1] - steps[step]):
            source = start(inputs) + (offsets[members[row]] + step) * features
            store(x + (steps[step] + row) * (features + 1), load_some(source, features, 1.0))


@helper
def _run_gru(
    steps: Ints, x: Pointer, depth: int, w: Pointer, u: Pointer, states: Pointer, gates: Pointer, width: int,
    tape: Pointer, keeping: bool,
) -> None:  # fmt: skip
    """Equation 2 for one group. If `keeping`, each step's gates are copied to the tape."""
    for step in range(len(steps) - 1):
        rows, known = steps[step + 1] - steps[step], width if step > 0 else 0  # the first state is zero
        before, after = states + steps[max(step - 1, 0)] * width, states + steps[step] * width
        given, wide, kept = (x + steps[step] * depth, depth, 1), 3 * width, tape + 4 * steps[step] * width
        ahead = after, rows * width
        product((gates + width, 4 * width), (before, width, 1), (u, wide), (rows, wide, known), False, ahead)
        product((gates, 4 * width), given, (w, wide), (rows, width, depth), False)
        product((gates + width, 4 * width), given, (w + width, wide), (rows, 2 * width, depth), True)
        # Short loops overlap better in the processor than one long chain of dependent operations.
        for row in range(rows):
            for at in range((4 * row + 1) * width, (4 * row + 3) * width, LANES):
                gate = sigmoid(load(gates + at))
                store(gates + at, gate)
                if keeping:
                    stream(kept + at, gate)
        for row in range(rows):
            for at in range(4 * row * width, (4 * row + 1) * width, LANES):
                recalled, place = load(gates + (at + wide)), at - 3 * row * width
                candidate = tanh(load(gates + at) + load(gates + (at + width)) * recalled)
                old = load(before + place) if step > 0 else filled(0.0)
                store(after + place, candidate + load(gates + (at + 2 * width)) * (old - candidate))
                if keeping:
                    stream(kept + at, candidate)
                    stream(kept + (at + wide), recalled)


@helper
def _unrun_gru(
    steps: Ints, x: Pointer, depth: int, u_turned: Pointer, to_w: Pointer, to_u: Pointer, states: Pointer,
    gates: Pointer, to_states: Pointer, to_gates: Pointer, width: int,
) -> None:  # fmt: skip
    """Back through time for one group. `to_states` starts as the gradient from attention."""
    for step in range(len(steps) - 2, -1, -1):
        rows, earlier = steps[step + 1] - steps[step], steps[max(step - 1, 0)] * width
        before, to_before, to_after = states + earlier, to_states + earlier, to_states + steps[step] * width
        for row in range(rows):
            for at in range(row * width, (row + 1) * width, LANES):
                to_gate, gate = (
                    to_gates + (3 * row * width + at),
                    gates + ((4 * steps[step] + 3 * row) * width + at),
                )
                candidate, reset, update = load(gate), load(gate + width), load(gate + 2 * width)
                to_state, old = flushed(load(to_after + at)), filled(0.0)
                if step > 0:
                    old = load(before + at)
                    add_to(to_before + at, to_state * update)
                to_new = to_state * (1.0 - update)
                to_candidate = to_new * (1.0 - candidate * candidate)
                store(to_gate, to_candidate)
                store(to_gate + width, to_candidate * reset * (1.0 - reset) * load(gate + 3 * width))
                store(to_gate + 2 * width, to_new * update * (old - candidate))
                store(to_gate + 3 * width, to_candidate * reset)
        given, recurrent, wide = (x + steps[step] * depth, 1, depth), to_gates + width, 3 * width
        product((to_w, wide), given, (to_gates, 4 * width), (depth, wide, rows), True)
        if step > 0:
            ahead = gates + 4 * earlier, 4 * (steps[step] * width - earlier)
            product(
                (to_u, wide), (before, 1, width), (recurrent, 4 * width), (width, wide, rows), True, ahead
            )
            ahead = states + (steps[-1] + steps[step - 1]) * width, rows * width  # the next group's
            product(
                (to_before, width),
                (recurrent, 4 * width, 1),
                (u_turned, width),
                (rows, width, wide),
                True,
                ahead,
            )


@kernel
def forward(
    first: int, end: int, batch: Batch, weights: Weights, tape: Tape, scratch: Scratch, summaries: Floats,
    record_weights: Floats,
) -> None:  # fmt: skip
    """Fills `summaries[variable, point]` for a range of variables, wherever the point sees a record.

    With a tape of no rows, nothing is kept.
    `record_weights`, unless empty, gets the attention of each subject's last point.
    """
    width, depth, subjects = tape.states.shape[1], scratch.inputs.shape[1], tape.order.shape[1]
    keeping, x, attention = len(tape.gates) > 0, start(scratch.inputs), scratch.attention
    for variable in range(first, end):
        offsets, out = batch.offsets[variable * subjects :], start(summaries[variable])
        w, u = start(weights.input[variable]), start(weights.recurrent[variable])
        query_key, decay = start(weights.query_key[variable]), np.exp(weights.log_decay[variable])
        done = offsets[0]
        for group in range(0, subjects, GROUP):
            members = tape.order[variable, group : group + GROUP]
            steps = scratch.steps[: _lay_out(offsets, members, scratch.steps)]
            states = start(tape.states) + done * width if keeping else start(scratch.to_states)
            kept = start(tape.gates) + 4 * done * width
            _gather(batch.inputs, offsets, members, steps, x)
            _run_gru(steps, x, depth, w, u, states, start(scratch.gates), width, kept, keeping)
            done += steps[-1]
            questions = attention.questions[: list_questions(batch, variable, members, attention.questions)]
            for at in range(0, len(questions), TOGETHER):
                some = questions[at : at + TOGETHER]
                attend(some, batch, states, steps, query_key, decay, attention, out, record_weights)


@kernel
def backward(
    first: int, end: int, batch: Batch, weights: Weights, tape: Tape, scratch: Scratch, to_summaries: Floats,
    gradients: Weights,
) -> None:  # fmt: skip
    """Adds to the gradients of a range of variables."""
    width, depth, subjects = tape.states.shape[1], scratch.inputs.shape[1], tape.order.shape[1]
    to_states, to_gates, attention = start(scratch.to_states), start(scratch.gates), scratch.attention
    x, key_query, u_turned = start(scratch.inputs), start(scratch.turned), start(scratch.turned[width])
    # Last first: its tape is the likeliest to be still in the cache.
    for variable in range(end - 1, first - 1, -1):
        offsets, given = batch.offsets[variable * subjects :], start(to_summaries[variable])
        query_key, decay = start(weights.query_key[variable]), np.exp(weights.log_decay[variable])
        turn(query_key, width, width, width, key_query, width)
        turn(start(weights.recurrent[variable]), 3 * width, width, 3 * width, u_turned, width)
        to_w, to_u = start(gradients.input[variable]), start(gradients.recurrent[variable])
        done, to_query_key = offsets[0], start(gradients.query_key[variable])
        for group in range(0, subjects, GROUP):
            members = tape.order[variable, group : group + GROUP]
            steps = scratch.steps[: _lay_out(offsets, members, scratch.steps)]
            states = start(tape.states) + done * width
            for at in range(0, steps[-1] * width, LANES):
                store(to_states + at, filled(0.0))
            questions = attention.questions[: list_questions(batch, variable, members, attention.questions)]
            for at in range(0, len(questions), TOGETHER):
                gradients.log_decay[variable] += unattend(
                    questions[at : at + TOGETHER], batch, states, steps, query_key, decay, attention,
                    given, key_query, to_states, to_query_key,
                )  # fmt: skip
            gates = start(tape.gates) + done * 4 * width
            _gather(batch.inputs, offsets, members, steps, x)
            _unrun_gru(steps, x, depth, u_turned, to_w, to_u, states, gates, to_states, to_gates, width)
            done += steps[-1]
