"""Which way a curve of predictions runs. Its heights are in the ascending order of an input's values."""

from typing import Literal

import numpy as np

from decursus.arrays import Floats

_BOTH_WAYS = 0.3  # the lesser of the rise and the fall, as a share of the greater
_FLAT = 1e-4


def direction_of(heights: Floats) -> Literal["raises", "lowers", "both"] | None:
    """From the largest rise and the largest fall between any two values."""
    rise, fall = (abs(heights[end] - heights[start]) for start, end in largest_moves(heights))
    if max(rise, fall) < _FLAT:
        return None
    if min(rise, fall) > _BOTH_WAYS * max(rise, fall):
        return "both"
    return "raises" if rise > fall else "lowers"


def largest_moves(heights: Floats) -> list[tuple[int, int]]:
    """The places at which the largest rise starts and ends, and then those of the largest fall.

    >>> largest_moves(np.array([5.0, 2, 1, 4]))
    [(2, 3), (0, 2)]
    """
    moves = []
    for rising in (heights, -heights):
        end = int((rising - np.minimum.accumulate(rising)).argmax())
        moves.append((int(rising[: end + 1].argmin()), end))
    return moves
