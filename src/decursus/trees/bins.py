"""A table with each cell as one byte: the number of its column's cuts that lie below it."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from decursus.arrays import Array, Flags, Floats, Ints
from decursus.running.compiling import njit

MISSING = 255
_BINS = 64
_SAMPLE = 2000  # rows that place the cuts
_FEWEST = 3  # of those rows on each side of a cut, and with a gap, for trees to learn where gaps belong
_FEW_LEVELS, _COMMON_LEVEL = 4, 100  # past so many levels, only those with so many rows are told apart


class Bins(NamedTuple):
    cuts: Floats  # [column, bin]: each bin's highest value. The last bin takes all that is higher.
    counts: Ints  # [column]: how many bins it has
    has_gaps: Flags  # [column]
    usual: Ints  # [column]: the bin of its median, or of its commonest level
    levels: dict[int, Ints]  # for a category, the bin of each level. The rare ones share the last.

    @classmethod
    def fitted(cls, table: Floats, categorical: Sequence[int]) -> Self:
        sample = table.T.take(np.sort(np.random.default_rng(0).permutation(len(table))[:_SAMPLE]), 1)
        sample.sort()
        known, cuts = (~np.isnan(sample)).sum(1), np.full((len(sample), _BINS), np.inf, np.float32)
        counts, usual = np.ones((2, len(sample)), np.int64)
        _place_cuts(sample, known, cuts, counts, usual)
        levels = {column: _bins_of_levels(table[:, column]) for column in categorical}
        for column, own in levels.items():
            counts[column], usual[column] = own.max() + 1, 0
        return cls(cuts, counts, sample.shape[1] - known >= _FEWEST, usual, levels)

    def cells(self, table: Floats) -> Array:
        """uint8 [column, row]"""
        cells = np.empty(table.shape[::-1], np.uint8)
        _count_cuts(np.ascontiguousarray(table.T, np.float32), self.cuts, cells)
        for column, own in self.levels.items():
            is_known = ~np.isnan(table[:, column])
            cells[column, is_known] = own.take(table[is_known, column].astype(int), mode="clip")
        return cells


def _bins_of_levels(codes: Floats) -> Ints:
    """The commonest first. One more level than was met stands for any others."""
    sizes = np.append(np.bincount(codes[~np.isnan(codes)].astype(int)), 0)
    fewest = _FEWEST if np.count_nonzero(sizes) <= _FEW_LEVELS else _COMMON_LEVEL
    return np.argsort(-sizes, kind="stable").argsort().clip(max=min((sizes >= fewest).sum(), MISSING - 2))


@njit(cache=True, nogil=True, vectorise=False, unroll=False)
def _place_cuts(ordered: Floats, known: Ints, cuts: Floats, counts: Ints, usual: Ints) -> None:
    """Bins of about equal size, where a common value counts for no more than one bin."""
    for column in range(len(ordered)):
        values, rows = ordered[column], known[column]
        size, weight = rows // _BINS + 1, 0
        for at in range(rows):
            weight += at < size or values[at] != values[at - size]
        filled = made = usual[column] = 0
        for at in range(rows - _FEWEST):
            filled += at < size or values[at] != values[at - size]
            is_full = filled * (_BINS - 1) >= weight and at + 1 >= _FEWEST
            if is_full and values[at] < values[at + 1]:
                middle = np.float32(values[at] / 2 + values[at + 1] / 2)
                cuts[column, made] = middle if middle < values[at + 1] else values[at]
                made, filled = made + 1, 0
                usual[column] += at < rows // 2
        counts[column] = made + 1


@njit(cache=True, nogil=True)
def _count_cuts(columns: Floats, cuts: Floats, cells: Array) -> None:
    for column in range(len(cuts)):
        for row in range(cells.shape[1]):
            value, below = columns[column, row], np.int32(MISSING)
            if value == value:
                below = np.int32(0)
                for cut in range(_BINS):
                    below = np.int32(below + (cuts[column, cut] < value))
            cells[column, row] = below
