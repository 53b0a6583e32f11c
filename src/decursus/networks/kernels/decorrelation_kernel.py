"""Equations 12 and 13, fused with their gradient. `equations.decorrelation_loss` states them."""

from collections.abc import Iterator

from decursus.networks.kernels.lanes import add_outer, by_lane, linear
from decursus.networks.kernels.simd import LANES, lane_numbers, padded, total
from decursus.networks.kernels.tracing import Grid, Number, Running, kernel, span, where


def _blocks(attended: Grid, points: Number, hidden: int) -> Iterator[tuple[Grid, Number]]:
    """Each block's column, and which of its lanes hold a point."""
    for block in span(attended.count):
        yield attended[block].shaped(hidden, LANES), lane_numbers() < points - block * LANES


@kernel
def decorrelate(
    first: Number, end: Number, attended: Grid, points: Number, room: Grid, losses: Grid, *, hidden: int
) -> None:
    """Each of a range of tokens gets its loss, and its u in `attended` becomes the gradient of that.

    `room` is `[width + 3 LANES, width]`, and zeros at first.
    """
    width = padded(hidden)
    room = room.shaped(0, width)
    covariance, column = room[:hidden], room[width:].shaped(hidden, LANES)
    means, spare = room[width + LANES :].shaped(hidden, LANES).whole, room[width + 2 * LANES :]
    for token in span(first, end):
        for unit in span(hidden):
            means[unit], covariance.whole[unit] = 0, 0
        for u, is_point in _blocks(attended[:, token], points, hidden):
            for unit in span(hidden):
                means[unit] += where(is_point, u.whole[unit], 0)
        for unit in span(hidden):
            means[unit] = total(means[unit]) / points
        for u, is_point in _blocks(attended[:, token], points, hidden):
            for unit in span(hidden):
                u.whole[unit] = column.whole[unit] = where(is_point, u.whole[unit] - means[unit], 0)
            add_outer(covariance, column, by_lane(column, spare))
        squares, per_point = Running(0, width), 1.0 / points
        for unit in span(hidden):
            covariance[unit, unit] = 0
            row = covariance.whole[unit] * per_point
            squares += row * row
            covariance.whole[unit] = row * (2 * per_point)
        losses[token] = total(squares) * 0.5
        for u, _ in _blocks(attended[:, token], points, hidden):
            linear(column, covariance[:, :hidden], u)
            for unit in span(hidden):
                u.whole[unit] = column.whole[unit]
