"""Equations 2 to 6 for one variable, fused: a GRU over each ragged series, then time-aware attention.

Series are sorted by length and run in groups, so that a step is one small matrix product and a group's
states are still in the cache for its attention. `equations.encode_series` states the same mathematics.
`width` is the hidden size in whole vectors; units past the true size have zero weights and stay zero.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from decursus.networks.kernels import time_kernel
from decursus.networks.kernels.simd import (
    LANES,
    fetch,
    flushed,
    load_some,
    product,
    sigmoid,
    stream,
    tanh,
    turn,
)
from decursus.networks.kernels.time_kernel import Attention, Group
from decursus.networks.kernels.tracing import (
    Grid,
    Number,
    Running,
    kernel,
    larger,
    smaller,
    span,
    when,
    where,
)

GROUP = 24
_INPUTS_AHEAD = LANES  # floats
# Inputs feed the first three, and the state the last three. The last is its part of the candidate.
CANDIDATE, RESET, UPDATE, RECALLED = range(4)


class Weights(NamedTuple):
    """Each variable's weights, or their gradients."""

    input: Any  # [variable, feature + bias, candidate | reset | update]
    recurrent: Any  # [variable, width, reset | update | candidate]
    query_key: Any  # [variable, width, width]: Wq' Wk, so that keys are never formed
    decay: Any  # [variable]; its gradient is that of its logarithm
    marks: Any  # [variable, mark, width]


class Tape(NamedTuple):
    """What the forward pass leaves for the backward pass. Rows are records, by group, step and series."""

    order: Any  # int64 [variable, subject]: subjects, longest series first
    states: Any  # [row, width]
    gates: Any  # [row, gate, width]


class Scratch(NamedTuple):
    """One thread's working memory."""

    layout: Any  # int64 [GROUP + longest series + 1]: a group's `firsts` and `steps`
    rows: Any  # [2 GROUP, the inputs as one vector | the state before | the gates]
    states: Any  # [row of the group, width]: their gradients; or themselves, when there is no tape
    turned: Any  # [4 width, width]: the transposes of the query-key and recurrent weights
    attention: time_kernel.Scratch


def _of_variable(weights: Weights, variable: Number, width: int) -> Weights:
    return Weights(
        weights.input[variable].shaped(weights.input.shape[1], 3 * width),
        weights.recurrent[variable].shaped(width, 3 * width),
        weights.query_key[variable].shaped(width, width),
        weights.decay[variable],
        weights.marks[variable].shaped(weights.marks.shape[1], width),
    )


def _groups(batch: Any, variable: Number, order: Grid, layout: Grid, backwards: bool) -> Iterator[Group]:
    subjects = order.shape[1]
    offsets, firsts, steps = batch.offsets[variable * subjects :], layout[:GROUP], layout[GROUP:]
    edge = Running(offsets[subjects if backwards else 0])
    for first in span((subjects - 1) // GROUP * GROUP, -1, -GROUP) if backwards else span(0, subjects, GROUP):
        members, longest = order[variable].part(first, smaller(subjects - first, GROUP)), Running(0)
        steps[0] = 0
        for member in span(members.count - 1, -1, -1):
            firsts[member] = offsets[members[member]]
            length = offsets[members[member] + 1] - firsts[member]
            for step in span(longest, length):
                steps[step + 1] = steps[step] + member + 1
            longest.set(length)
        yield Group(members, firsts, steps[: longest + 1], edge - steps[longest] * int(backwards))
        edge += steps[longest] * (-1 if backwards else 1)


class _Fetcher:
    """Brings a tape into the cache from its end, a line at a time, while products keep the processor busy."""

    def __init__(self, tape: Grid, row_size: int, end: Number) -> None:
        self._tape, self._row_size, self._next = tape, row_size, Running(end * row_size)

    def down_to(self, row: Number, unless_past: Number) -> Callable[[], None]:
        self._next.set(smaller(self._next, unless_past * self._row_size))

        def one_line() -> None:
            self._next.set(larger(self._next - LANES, row * self._row_size))
            fetch(self._tape, self._next)

        return one_line


class _Rows:
    """Working rows, each for one record."""

    def __init__(self, rows: Grid, first: Number, count: Number, features: Number, width: int) -> None:
        rows = rows.shaped(0, LANES + 5 * width).part(first, count)
        self.inputs, self.with_bias = rows[:, :LANES].whole, rows[:, : features + 1]
        self.before, self._gates = rows[:, LANES : LANES + width], rows[:, LANES + width :]
        self.count, self._width = count, width

    def gate(self, gate: int) -> Grid:
        """[row], as vectors."""
        return self.gates(gate, 1).whole

    def gates(self, first: int, count: int) -> Grid:
        return self._gates[:, first * self._width : (first + count) * self._width]


def _run_gru(batch: Any, group: Group, weights: Weights, states: Grid, tape: Grid, working: Grid) -> None:
    """Equation 2 for one group. Each step's gates are copied to the tape, unless it is empty."""
    steps, width = group.steps, states.shape[1]
    kept = tape.shaped(0, 4, width)[group.row :].whole
    for step in span(steps.count - 1):
        rows = _Rows(working, 0, steps[step + 1] - steps[step], batch.inputs.shape[1], width)
        before, after = states[steps[larger(step - 1, 0)] :], states[steps[step] :].whole
        for row in span(rows.count):
            rows.inputs[row] = load_some(record := batch.inputs[group.firsts[row] + step], 1)
            fetch(record, _INPUTS_AHEAD)
        given, recalled = (rows.gates(first, 3).in_vectors(LANES) for first in (CANDIDATE, RESET))
        product(given, rows.with_bias, weights.input.in_vectors(LANES))
        for row in span(rows.count):
            rows.gate(RECALLED)[row] = 0
        with when(step > 0):  # the first state is zero
            product(recalled, before, weights.recurrent.in_vectors(LANES), start=recalled)
        # Short loops overlap better in the processor than one long chain of dependent operations.
        both = rows.gates(RESET, 2).whole
        for row in span(rows.count):
            both[row] = sigmoid(both[row])
            for unit in range(0, width, LANES):  # a store that misses the cache holds up all after it
                fetch(after, (rows.count + row) * width + unit)
        for row in span(rows.count):
            given, reset, update, recalled = (rows.gate(gate)[row] for gate in range(4))
            candidate = tanh(given + reset * recalled)
            after[row] = candidate + update * (where(step > 0, before.whole[row], 0) - candidate)
            with when(tape.count > 0):
                for gate, value in enumerate((candidate, reset, update, recalled)):
                    stream(kept.view(steps[step] + row, gate), value)


def _unrun_gru(
    batch: Any, group: Group, turned: Grid, gradients: Weights, states: Grid, gates: Grid, to_states: Grid,
    working: Grid, next_states: Callable[[], None], next_gates: _Fetcher,
) -> None:  # fmt: skip
    """Back through time for one group. `to_states` starts as the gradient from attention."""
    steps, width, features, waiting = group.steps, states.shape[1], batch.inputs.shape[1], Running(0)
    for step in span(steps.count - 2, -1, -1):
        rows = _Rows(working, waiting, steps[step + 1] - steps[step], features, width)
        now, earlier = steps[step], steps[larger(step - 1, 0)]
        for row in span(rows.count):
            candidate, reset, update, recalled = (gates.whole[now + row, gate] for gate in range(4))
            to_state = flushed(to_states.whole[now + row])
            rows.inputs[row] = load_some(record := batch.inputs[group.firsts[row] + step], 1)
            fetch(record, -_INPUTS_AHEAD)
            rows.before.whole[row] = before = where(step > 0, states.whole[earlier + row], 0)
            to_states.whole[earlier + row] += to_state * update  # nothing reads the first step's again
            to_new = to_state * (1 - update)
            rows.gate(CANDIDATE)[row] = to_candidate = to_new * (1 - candidate * candidate)
            rows.gate(RESET)[row] = to_candidate * reset * (1 - reset) * recalled
            rows.gate(UPDATE)[row] = to_new * update * (before - candidate)
            rows.gate(RECALLED)[row] = to_candidate * reset
        waiting += rows.count
        ahead = next_gates.down_to(group.row + now - 3 * GROUP, unless_past=group.row + now)
        with when(step > 0):
            to_before = to_states.part(earlier, rows.count).in_vectors(LANES)
            product(to_before, rows.gates(RESET, 3), turned.in_vectors(LANES), to_before, meanwhile=ahead)
        # Adding to the weights' gradients costs much the same for one row as for many, so rows wait.
        with when((waiting >= GROUP) | (step < 1)):
            later = waiting - where(step < 1, rows.count, 0)
            rows = _Rows(working, 0, waiting + 0, features, width)
            to_input, to_recurrent = gradients.input.in_vectors(LANES), gradients.recurrent.in_vectors(LANES)
            given = rows.gates(CANDIDATE, 3).in_vectors(LANES)
            product(to_input, rows.with_bias.T, given, to_input, meanwhile=next_states)
            recalled = rows.gates(RESET, 3)[:later].in_vectors(LANES)
            product(to_recurrent, rows.before.T, recalled, to_recurrent, meanwhile=ahead)
            waiting.set(0)


@kernel
def forward(
    first: Number, end: Number, batch: Any, weights: Weights, tape: Tape, scratch: Scratch, summaries: Grid,
    record_weights: Grid, *, width: int,
) -> None:  # fmt: skip
    """Fills `summaries[variable, point]`, marks included, for a range of variables.

    With a tape of no gates, nothing is kept, and its states need room for one group alone.
    `record_weights`, unless empty, gets the attention of each subject's last point.
    """
    for variable in span(first, end):
        own, out = (
            _of_variable(weights, variable, width),
            summaries[variable].shaped(batch.latest.count, width),
        )
        product(out.in_vectors(LANES), batch.marks[variable], own.marks.in_vectors(LANES))
        for group in _groups(batch, variable, tape.order, scratch.layout, backwards=False):
            states = tape.states.shaped(0, width)[where(tape.gates.count > 0, group.row, 0) :]
            _run_gru(batch, group, own, states, tape.gates, scratch.rows)
            attention = Attention(batch, variable, group, states, own.query_key, own.decay, scratch.attention)
            attention.forward(out, record_weights)


@kernel
def backward(
    first: Number, end: Number, batch: Any, weights: Weights, tape: Tape, scratch: Scratch,
    to_summaries: Grid, gradients: Weights, *, width: int,
) -> None:  # fmt: skip
    """Adds to the gradients of a range of variables."""
    turned, to_states = scratch.turned.shaped(4 * width, width), scratch.states.shaped(0, width)
    last = batch.offsets[end * tape.order.shape[1]]
    next_states, next_gates = _Fetcher(tape.states, width, last), _Fetcher(tape.gates, 4 * width, last)
    for variable in span(end - 1, first - 1, -1):
        own, to_own = (_of_variable(each, variable, width) for each in (weights, gradients))
        given, to_decay = to_summaries[variable].shaped(batch.latest.count, width), Running(to_own.decay)
        to_marks = to_own.marks.in_vectors(LANES)
        product(to_marks, batch.marks[variable].T, given.in_vectors(LANES), start=to_marks)
        turn(own.query_key, turned[:width])
        turn(own.recurrent, turned[width:])
        for group in _groups(batch, variable, tape.order, scratch.layout, backwards=True):
            states, gates = (
                tape.states.shaped(0, width)[group.row :],
                tape.gates.shaped(0, 4, width)[group.row :],
            )
            rows = group.steps[group.steps.count - 1]
            for row in span(rows):
                to_states.whole[row] = 0
            attention = Attention(batch, variable, group, states, own.query_key, own.decay, scratch.attention)
            attention.backward(given, turned[:width], to_states, to_own.query_key, to_decay)
            ahead = next_states.down_to(group.row - 2 * rows, unless_past=group.row), next_gates
            _unrun_gru(batch, group, turned[width:], to_own, states, gates, to_states, scratch.rows, *ahead)
        gradients.decay[variable] = to_decay
