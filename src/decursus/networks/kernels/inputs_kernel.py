"""From raw records to a batch's inputs and marks, which `learners.network.batching.Batcher` describes."""

from typing import Any, NamedTuple

from decursus.networks.kernels.simd import LANES, lane_numbers, load_some, total
from decursus.networks.kernels.tracing import (
    Grid,
    Number,
    Running,
    Value,
    kernel,
    larger,
    smaller,
    span,
    when,
    where,
)

RICH_FEATURES, RICH_MARKS = 6, 7
AT_ONCE = 2 * LANES  # records
# The rows of working memory. The first six become a record's features.
SCORE, HIGH, LOW, CHANGE, GAP, TIME, UNCHANGED, WORKING_ROWS = range(8)
_TAIL = 0.75


class Records(NamedTuple):
    values: Any
    times: Any  # float64 hours
    firsts: Any  # int64 [variable, subject]: where each of a batch's series starts among them


class Scales(NamedTuple):
    lines: Any  # [variable, stretch, start | length | slope | score at the start]: from a value to its score
    gaps: Any  # [variable]: the usual hours between its records
    hours: Any  # float64: the unit of time, and the usual history


def _score(values: Value, line: Grid) -> Value:
    """Adding up every stretch of the line is quicker than looking for the right one."""
    line = line.shaped(line.count, 4)
    scores = Running(line[0, 3], values.code.type.count)
    for stretch in span(line.count):
        scores += smaller(larger(values - line[stretch, 0], 0), line[stretch, 1]) * line[stretch, 2]
    return scores + 0


def _gather(records: Records, firsts: Grid, offsets: Grid, per_unit: Number, times: Grid, rows: Grid) -> None:
    """One variable's raw values and hours, side by side. `CHANGE` is 1 where a record has one before it."""
    for subject in span(firsts.count):
        values, hours = records.values[firsts[subject] :], records.times[firsts[subject] :]
        own, scaled, changed = rows[:, offsets[subject] - offsets[0] :], times[offsets[subject] :], Running(0)
        for step in span(offsets[subject + 1] - offsets[subject]):
            before, value, hour = larger(step - 1, 0), values[step], hours[step]
            changed.set(where((value < values[before]) | (value > values[before]), step, changed))
            own[SCORE, step], own[CHANGE, step], own[TIME, step] = value, step - before, hour
            own[GAP, step], own[UNCHANGED, step] = hour - hours[before], hour - hours[changed]
            scaled[step] = hour * per_unit


def _enrich(rows: Grid, before: Grid, vectors: Number, usual_gap: Number, history: Number) -> None:
    scores, highs, lows, changes, gaps, times = (
        rows[row].in_vectors(AT_ONCE) for row in range(RICH_FEATURES)
    )
    for at in span(vectors):
        score, gap, time = scores[at], gaps[at], times[at]
        highs[at], lows[at] = larger(score - _TAIL, 0), larger(-_TAIL - score, 0)
        changes[at] *= score - before.in_vectors(AT_ONCE)[at]
        gaps[at], times[at] = (
            2 * gap / (gap + usual_gap) - 1,
            4 * time / (larger(time, 0 - time) + history) - 1,
        )


def _mark(marks: Grid, age: Number, last: Grid, usual_gap: Number) -> None:
    unchanged = age + last[UNCHANGED]
    features = (last[row] for row in (SCORE, HIGH, LOW, CHANGE))
    for mark, value in enumerate(
        (2 * age / (age + usual_gap), *features, 2 * unchanged / (unchanged + usual_gap)), 1
    ):
        with when(marks.count > mark):
            marks[mark] = value


@kernel
def fill(records: Records, scales: Scales, batch: Any, room: Grid) -> None:
    """Writes the batch's inputs, times and marks, of which the last start as zeros.

    `room` is `[WORKING_ROWS, LANES + a variable's records + AT_ONCE]`, and holds no NaN.
    """
    subjects, rows, unit = records.firsts.shape[1], room[:, LANES:], scales.hours[0]
    for variable in span(records.firsts.count):
        offsets, usual_gap = batch.offsets[variable * subjects :], scales.gaps[variable]
        _gather(records, records.firsts[variable], offsets, 1 / unit, batch.times, rows)
        count, scores = offsets[subjects] - offsets[0], rows[SCORE].in_vectors(AT_ONCE)
        vectors, inputs = (count + AT_ONCE - 1) // AT_ONCE, batch.inputs[offsets[0] :]
        for at in span(vectors):
            scores[at] = _score(scores[at], scales.lines[variable])
        for record in span(count):
            inputs[record, SCORE] = rows[SCORE, record]
        with when(inputs.shape[1] > 1):
            _enrich(rows, room[SCORE, LANES - 1 :], vectors, usual_gap, scales.hours[1])
            for record in span(count):
                for feature in range(1, RICH_FEATURES):
                    inputs[record, feature] = rows[feature, record]
        for subject in span(subjects):
            for point in span(batch.point_offsets[subject], batch.point_offsets[subject + 1]):
                marks, seen = batch.marks[variable, point], batch.seen[variable, point]
                marks[0] = 1 - smaller(seen, 1)
                with when(seen > 0):
                    last = offsets[subject] + seen - 1
                    age = (batch.point_times[point] - batch.times[last]) * unit
                    _mark(marks, age, rows[:, last - offsets[0]], usual_gap)


@kernel
def mean_scores(values: Grid, firsts: Grid, counts: Grid, lines: Grid, means: Grid) -> None:
    """`means[variable, subject]`, over `counts` values from each of `firsts`; 0 where there is none."""
    for variable in span(firsts.count):
        for subject in span(firsts.shape[1]):
            own, sums = values.part(firsts[variable, subject], counts[variable, subject]), Running(0, LANES)
            for at in span(0, own.count, LANES):
                sums += where(
                    lane_numbers() < own.count - at, _score(load_some(own[at:], 0), lines[variable]), 0
                )
            means[variable, subject] = total(sums) / larger(own.count, 1)
