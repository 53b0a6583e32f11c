"""Layers in which each lane of a vector is one point, so that a block of 16 needs no sum across lanes.

A column is `[unit, lane]`: one token's units for a block. Its memory has room for whole vectors of units.
"""

from collections.abc import Callable

from decursus.networks.kernels.simd import LANES, padded, product, root, turn
from decursus.networks.kernels.tracing import Grid, Number, Running, Value, span

EPSILON = 1e-5


def linear(
    out: Grid,
    weight: Grid,
    x: Grid,
    start: Callable[[Number], Number] | None = None,
    finish: Callable[[Value, Number], Value] | None = None,
) -> None:
    """`out = finish(start + weight @ x)`. Both functions are given the unit."""
    product(
        out[: weight.shape[0]].in_vectors(LANES),
        weight,
        x[: weight.shape[1]].in_vectors(LANES),
        (lambda unit, _: start(unit)) if start else None,
        (lambda value, unit, _: finish(value, unit)) if finish else None,
    )


def adding_to(out: Grid) -> Callable[[Number], Number]:
    return lambda unit: out.whole[unit]


def by_lane(x: Grid, room: Grid) -> Grid:
    """A column's transpose, written in `room`. Its units past the true size hold no meaning."""
    turned = room.shaped(LANES, padded(x.count))
    turn(x[: padded(x.count)], turned)
    return turned


def add_outer(to_weight: Grid, to_out: Grid, turned: Grid) -> None:
    """Adds a linear layer's gradient, from that of its output and its input `by_lane`."""
    sums = to_weight.shaped(to_out.count, turned.shape[1]).in_vectors(LANES)
    product(sums, to_out, turned.in_vectors(LANES), start=sums)


def dot(a: Grid, b: Grid) -> Value:
    sums = Running(0, LANES)
    for unit in span(a.count):
        sums += a.whole[unit] * b.whole[unit]
    return sums + 0


def normalise(x: Grid, norm: Grid, out: Grid) -> None:
    """Layer norm. `x` becomes its standard scores, and the row after them one over its deviation."""
    hidden, rows = out.count, x.whole
    sums, squares = Running(0, LANES), Running(0, LANES)
    for unit in span(hidden):
        sums += rows[unit]
    mean = sums * (1 / hidden)
    for unit in span(hidden):
        rows[unit] = centred = rows[unit] - mean
        squares += centred * centred
    rows[hidden] = scale = 1 / root(squares * (1 / hidden) + EPSILON)
    for unit in span(hidden):
        rows[unit] = score = rows[unit] * scale
        out.whole[unit] = score * norm[unit] + norm[hidden + unit]


def unnormalise(scores: Grid, norm: Grid, to_norm: Grid, to_out: Grid, to_x: Grid) -> None:
    hidden, sums, along = to_x.count, Running(0, LANES), Running(0, LANES)
    to_gain, to_shift = (to_norm.shaped(2, hidden, LANES)[part].whole for part in range(2))
    for unit in span(hidden):
        gradient, score = to_out.whole[unit], scores.whole[unit]
        to_gain[unit] += gradient * score
        to_shift[unit] += gradient
        sums += gradient * norm[unit]
        along += gradient * norm[unit] * score
    mean, slope, scale = sums * (1 / hidden), along * (1 / hidden), scores.whole[hidden]
    for unit in span(hidden):
        to_x.whole[unit] = (to_out.whole[unit] * norm[unit] - mean - scores.whole[unit] * slope) * scale


def add_rows(sums: Grid, x: Grid) -> None:
    """Adds a bias's gradient, whose lanes are summed later."""
    for unit in span(x.count):
        sums.shaped(x.count, LANES).whole[unit] += x.whole[unit]
