"""Equations 2 to 6 as Triton kernels. `plain.encode_series` states the same mathematics.

Weights have the layout of `series_kernel.Weights`. Only states are kept: on a GPU it is cheaper to compute
the gates again than to store them. No two programs write one address, so results repeat to the bit.
"""

import triton
import triton.language as tl

GROUP = tl.constexpr(16)  # series in one program, records in one attention step, and room for features


@triton.jit
def _dot(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return tl.dot(a, b, input_precision="ieee")


@triton.jit
def _tanh(x: tl.tensor) -> tl.tensor:
    return 2 * tl.sigmoid(2 * x) - 1


@triton.jit
def _gate_places(matrix: tl.tensor, rows: tl.tensor, count: tl.tensor, width: tl.constexpr) -> tl.tensor:
    """Where the first of a matrix's three gates lies, in an array of such matrices."""
    return (matrix * count + rows[:, None]) * 3 * width + tl.arange(0, width)[None, :]


@triton.jit
def _load_gates(weights: tl.tensor, rows: tl.tensor, count: tl.tensor, width: tl.constexpr) -> tuple:
    at, real = weights + _gate_places(tl.program_id(1), rows, count, width), rows[:, None] < count
    return tl.load(at, real, 0.0), tl.load(at + width, real, 0.0), tl.load(at + 2 * width, real, 0.0)


@triton.jit
def _store_gates(
    to: tl.tensor,
    rows: tl.tensor,
    count: tl.tensor,
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    width: tl.constexpr,
) -> None:
    matrix = tl.program_id(0).to(tl.int64) * tl.num_programs(1) + tl.program_id(1)
    at, real = to + _gate_places(matrix, rows, count, width), rows[:, None] < count
    tl.store(at, a, real)
    tl.store(at + width, b, real)
    tl.store(at + 2 * width, c, real)


@triton.jit
def _group(offsets: tl.tensor, order: tl.tensor, subjects: tl.tensor) -> tuple:
    """This program's series: their first records and their lengths, as columns."""
    places, before = tl.program_id(0) * GROUP + tl.arange(0, GROUP), tl.program_id(1) * subjects
    real = places < subjects
    series = offsets + before + tl.load(order + before + places, real, 0)
    first = tl.load(series, real, 0)
    return first[:, None], (tl.load(series + 1, real, 0) - first)[:, None]


@triton.jit
def _load_inputs(inputs: tl.tensor, records: tl.tensor, running: tl.tensor, features: tl.tensor) -> tl.tensor:
    columns = tl.arange(0, GROUP)[None, :]
    x = tl.load(inputs + records * features + columns, running & (columns < features), 0.0)
    return tl.where(columns == features, 1.0, x)


@triton.jit
def _gates(
    x: tl.tensor,
    h: tl.tensor,
    wn: tl.tensor,
    wr: tl.tensor,
    wz: tl.tensor,
    ur: tl.tensor,
    uz: tl.tensor,
    un: tl.tensor,
) -> tuple:
    reset, update = tl.sigmoid(_dot(x, wr) + _dot(h, ur)), tl.sigmoid(_dot(x, wz) + _dot(h, uz))
    recalled = _dot(h, un)
    return reset, update, recalled, _tanh(_dot(x, wn) + reset * recalled)


@triton.jit(do_not_specialize=["subjects", "features"])
def run_gru(
    inputs: tl.tensor,
    offsets: tl.tensor,
    order: tl.tensor,
    w: tl.tensor,
    u: tl.tensor,
    states: tl.tensor,
    subjects: tl.tensor,
    features: tl.tensor,
    width: tl.constexpr,
) -> None:
    """One program for each group and variable."""
    units = tl.arange(0, width)
    wn, wr, wz = _load_gates(w, tl.arange(0, GROUP), features + 1, width)
    ur, uz, un = _load_gates(u, units, width, width)
    first, length = _group(offsets, order, subjects)
    h, step, longest = tl.zeros((GROUP, width), tl.float32), 0, tl.max(length)
    while step < longest:
        x = _load_inputs(inputs, first + step, step < length, features)
        _reset, update, _recalled, candidate = _gates(x, h, wn, wr, wz, ur, uz, un)
        h = candidate + update * (h - candidate)
        tl.store(states + (first + step) * width + units[None, :], h, step < length)
        step += 1


@triton.jit(do_not_specialize=["subjects", "features"])
def unrun_gru(
    inputs: tl.tensor,
    offsets: tl.tensor,
    order: tl.tensor,
    w: tl.tensor,
    u: tl.tensor,
    states: tl.tensor,
    to_states: tl.tensor,
    to_w: tl.tensor,
    to_u: tl.tensor,
    subjects: tl.tensor,
    features: tl.tensor,
    width: tl.constexpr,
) -> None:
    """Writes each group's share of the gradients, as [group, variable, ...]."""
    units = tl.arange(0, width)
    wn, wr, wz = _load_gates(w, tl.arange(0, GROUP), features + 1, width)
    ur, uz, un = _load_gates(u, units, width, width)
    to_wn, to_wr, to_wz = tl.zeros_like(wn), tl.zeros_like(wn), tl.zeros_like(wn)
    to_ur, to_uz, to_un = tl.zeros_like(un), tl.zeros_like(un), tl.zeros_like(un)
    first, length = _group(offsets, order, subjects)
    carried, step = tl.zeros((GROUP, width), tl.float32), tl.max(length) - 1
    while step >= 0:
        running, at = step < length, (first + step) * width + units[None, :]
        x = _load_inputs(inputs, first + step, running, features)
        h = tl.load(states + at - width, step < length * tl.minimum(step, 1), 0.0)
        reset, update, recalled, candidate = _gates(x, h, wn, wr, wz, ur, uz, un)
        to_state = carried + tl.load(to_states + at, running, 0.0)
        to_candidate = to_state * (1 - update) * (1 - candidate * candidate)
        to_update = to_state * (1 - update) * update * (h - candidate)
        to_recalled = to_candidate * reset
        to_reset = to_recalled * (1 - reset) * recalled
        to_wn += _dot(tl.trans(x), to_candidate)
        to_wr += _dot(tl.trans(x), to_reset)
        to_wz += _dot(tl.trans(x), to_update)
        to_ur += _dot(tl.trans(h), to_reset)
        to_uz += _dot(tl.trans(h), to_update)
        to_un += _dot(tl.trans(h), to_recalled)
        carried = to_state * update + _dot(to_recalled, tl.trans(un))
        carried += _dot(to_reset, tl.trans(ur)) + _dot(to_update, tl.trans(uz))
        step -= 1
    _store_gates(to_w, tl.arange(0, GROUP), features + 1, to_wn, to_wr, to_wz, width)
    _store_gates(to_u, units, width, to_ur, to_uz, to_un, width)


@triton.jit
def _query(
    states: tl.tensor, query_key: tl.tensor, first: tl.tensor, count: tl.tensor, width: tl.constexpr
) -> tuple:
    """The last state that a point sees, this variable's folded weights, and the query from the two."""
    units = tl.arange(0, width)
    last = tl.load(states + (first + count - 1) * width + units, units < count * width, 0.0)
    folded = tl.load(query_key + (tl.program_id(1) * width + units[:, None]) * width + units[None, :])
    return last, folded, tl.sum(last[:, None] * folded, 0)


@triton.jit
def _weigh(
    states: tl.tensor,
    times: tl.tensor,
    first: tl.tensor,
    steps: tl.tensor,
    count: tl.tensor,
    query: tl.tensor,
    latest: tl.tensor,
    decay: tl.tensor,
    width: tl.constexpr,
) -> tuple:
    """Equation 6 for some records: their states, unscaled weights, and slopes in d and in log beta."""
    real = steps < count
    h = tl.load(states + (first + steps[:, None]) * width + tl.arange(0, width)[None, :], real[:, None], 0.0)
    age = tl.where(real, latest - tl.load(times + first + steps, real, 0.0), 0.0).to(tl.float32)
    match = tl.sum(h * query[None, :], 1)
    kept = tl.sigmoid(match)
    faded = 2.718281828459045 + (1 - kept) * age
    ratio = match / (decay * tl.log(faded))
    score = _tanh(ratio)
    slope = 1 - score * score
    by_match = slope / tl.log(faded) * (1 / decay + ratio * age * kept * (1 - kept) / faded)
    return h, tl.where(real, tl.exp(score), 0.0), by_match, -slope * ratio


@triton.jit(do_not_specialize=["subjects", "points"])
def attend(
    states: tl.tensor,
    times: tl.tensor,
    offsets: tl.tensor,
    owners: tl.tensor,
    seen: tl.tensor,
    latest: tl.tensor,
    query_key: tl.tensor,
    log_decay: tl.tensor,
    summaries: tl.tensor,
    totals: tl.tensor,
    subjects: tl.tensor,
    points: tl.tensor,
    width: tl.constexpr,
) -> None:
    """One program for each point and variable. `summaries` and `totals` are [variable, point, ...]."""
    point, variable = tl.program_id(0), tl.program_id(1).to(tl.int64)
    first, place = tl.load(offsets + variable * subjects + tl.load(owners + point)), variable * points + point
    count, now, decay = tl.load(seen + place), tl.load(latest + point), tl.exp(tl.load(log_decay + variable))
    _last, _folded, query = _query(states, query_key, first, count, width)
    summary, sums, done = tl.zeros((width,), tl.float32), tl.zeros((GROUP,), tl.float32), 0
    while done < count:
        steps = done + tl.arange(0, GROUP)
        h, weights, _by_match, _by_decay = _weigh(
            states, times, first, steps, count, query, now, decay, width
        )
        summary += tl.sum(weights[:, None] * h, 0)
        sums += weights
        done += GROUP
    total = tl.maximum(tl.sum(sums), 1e-9)
    tl.store(summaries + place * width + tl.arange(0, width), summary / total)
    tl.store(totals + place, total)


@triton.jit(do_not_specialize=["subjects", "points"])
def unattend(
    states: tl.tensor,
    times: tl.tensor,
    offsets: tl.tensor,
    point_offsets: tl.tensor,
    seen: tl.tensor,
    latest: tl.tensor,
    query_key: tl.tensor,
    log_decay: tl.tensor,
    summaries: tl.tensor,
    totals: tl.tensor,
    to_summaries: tl.tensor,
    to_states: tl.tensor,
    lasts: tl.tensor,
    to_queries: tl.tensor,
    to_decays: tl.tensor,
    subjects: tl.tensor,
    points: tl.tensor,
    width: tl.constexpr,
) -> None:
    """One program for each series, which takes its points in turn and adds to `to_states`."""
    subject, variable, units = tl.program_id(0), tl.program_id(1).to(tl.int64), tl.arange(0, width)
    first, decay = tl.load(offsets + variable * subjects + subject), tl.exp(tl.load(log_decay + variable))
    point, end = tl.load(point_offsets + subject), tl.load(point_offsets + subject + 1)
    while point < end:
        place = variable * points + point
        count, now, total = tl.load(seen + place), tl.load(latest + point), tl.load(totals + place)
        last, folded, query = _query(states, query_key, first, count, width)
        to_summary = tl.load(to_summaries + place * width + units)
        mean = tl.sum(to_summary * tl.load(summaries + place * width + units))
        to_query, to_decay, done = tl.zeros((width,), tl.float32), tl.zeros((GROUP,), tl.float32), 0
        while done < count:
            steps = done + tl.arange(0, GROUP)
            h, weights, by_match, by_decay = _weigh(
                states, times, first, steps, count, query, now, decay, width
            )
            to_score = weights / total * (tl.sum(h * to_summary[None, :], 1) - mean)
            to_match = (to_score * by_match)[:, None]
            to_query += tl.sum(to_match * h, 0)
            to_decay += to_score * by_decay
            at, real = to_states + (first + steps[:, None]) * width + units[None, :], steps[:, None] < count
            added = (weights / total)[:, None] * to_summary[None, :] + to_match * query[None, :]
            _add(at, added, real)
            done += GROUP
        to_last = tl.sum(folded * to_query[None, :], 1)
        _add(to_states + (first + count - 1) * width + units, to_last, units < count * width)
        tl.store(lasts + place * width + units, last)
        tl.store(to_queries + place * width + units, to_query)
        tl.store(to_decays + place, tl.sum(to_decay))
        point += 1


@triton.jit
def _add(at: tl.tensor, amounts: tl.tensor, real: tl.tensor) -> None:
    """Barriers keep a program's threads from reading a sum that another of them is changing."""
    sums = tl.load(at, real, 0.0) + amounts
    tl.debug_barrier()
    tl.store(at, sums, real)
    tl.debug_barrier()
