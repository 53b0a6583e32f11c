"""The dummies of a design's categories, D, without ever forming them.

D b and D' w would cost one lookup a row for each category. So that there are fewer, small categories are
bundled: their codes are the digits of one joint code, which indexes the bundle's cells in one table.
"""

from itertools import pairwise

import numpy as np

from decursus.arrays import Array, Floats, Ints
from decursus.running.compiling import njit

TILE = 2048  # rows handled at once, so that they stay in the processor's cache


class Bundles:
    def __init__(self, codes: Array, lines: Ints, levels: Ints, most: int) -> None:
        """The categories are these `lines` of `codes`. A bundle of several has at most `most` cells."""
        # For each category: its line, first dummy, count of codes, its digit's place value, and its bundle.
        members, starts, dummy, size = list[int](), [0], 0, most
        for line, count in zip(lines.tolist(), (levels + 1).tolist(), strict=True):
            if size * count > most:
                starts.append(0)
                size = 1
            members += line, dummy, count, size, len(starts) - 2
            dummy, size = dummy + count - 1, size * count
            starts[-1] = starts[-2] + size
        self._members, self._starts = np.array(members, dtype=np.int64).reshape(-1, 5), np.array(starts)
        self.dummies, self.cells = dummy, starts[-1]
        self._joint = np.zeros((len(starts) - 1, codes.shape[1]), dtype=np.uint16)
        _join(codes, self._members, self._joint)

    def add_times(self, coefficients: Floats, product: Floats) -> None:
        """Adds D b to `product`."""
        table = np.zeros((self.cells, 1))
        _fold(self._members, self._starts, table, coefficients.reshape(-1, 1), True)
        _look_up(self._joint, self._starts, table.reshape(-1), product)

    def sums(self, weights: Floats) -> Floats:
        """D' w."""
        table = np.zeros(self.cells)
        _tally(self._joint, self._starts, weights, table)
        return self.by_dummy(table.reshape(-1, 1))[:, 0]

    def tally_numbers(self, tile: Floats, roots: Floats, first: int, table: Floats) -> None:
        """Adds each line of `tile`, times its root, to the cells of the rows from `first` on."""
        _tally_lines(self._joint, self._starts, tile, roots, first, table)

    def by_dummy(self, table: Floats) -> Floats:
        """Turns a line for each cell into a line for each dummy."""
        folded = np.zeros((self.dummies, table.shape[1]))
        _fold(self._members, self._starts, table, folded, False)
        return folded

    def gram(self, weights: Floats) -> Floats:
        """D' diag(w) D. Each bundle is cross-tabulated with those up to it."""
        gram, starts = np.zeros((self.dummies, self.dummies)), self._starts
        edges = np.searchsorted(self._members[:, 4], np.arange(len(starts)))
        for bundle, (first, last) in enumerate(pairwise(edges)):
            table = np.zeros((starts[bundle + 1] - starts[bundle], starts[bundle + 1]))
            _cross(self._joint, starts, bundle, weights, table)
            own = self._members[first:last].copy()
            top, bottom = own[0, 1], own[-1, 1] + own[-1, 2] - 1
            own[:, 1] -= top
            half, strip = np.zeros((bottom - top, table.shape[1])), np.zeros((bottom, bottom - top))
            _fold(own, starts - starts[bundle], table, half, False)
            _fold(self._members[:last], starts, half.T.copy(), strip, False)
            gram[:bottom, top:bottom], gram[top:bottom, :bottom] = strip, strip.T
        return gram


# Unsigned indices spare numba a test for negative ones, which would slow the loops over rows.


@njit(cache=True, nogil=True, _nrt=False, unroll=False)
def _join(codes: Array, members: Ints, joint: Array) -> None:
    for member in range(members.shape[0]):
        line, worth, bundle = members[member, 0], np.uint16(members[member, 3]), members[member, 4]
        for row in range(joint.shape[1]):
            joint[bundle, row] += codes[line, row] * worth


@njit(cache=True, nogil=True, _nrt=False, unroll=False)
def _fold(members: Ints, starts: Ints, table: Floats, dummies: Floats, back: bool) -> None:
    """Adds each cell's line of `table` to the lines of the dummies that it has; with `back`, the reverse."""
    for member in range(members.shape[0]):
        first, count, worth, bundle = (
            members[member, 1],
            members[member, 2],
            members[member, 3],
            members[member, 4],
        )
        code = run = 0
        for cell in range(starts[bundle], starts[bundle + 1]):
            here, dummy = np.uintp(cell), np.uintp(first + code - 1)
            if code and back:
                table[here, 0] += dummies[dummy, 0]
            elif code:
                for column in range(table.shape[1]):
                    dummies[dummy, column] += table[here, column]
            run += 1
            if run == worth:
                run, code = 0, code + 1 if code + 1 < count else 0


# The next three take two bundles a pass, so that the processor has a second addition to get on with.


@njit(cache=True, nogil=True, _nrt=False, vectorise=False, unroll=False)
def _look_up(joint: Array, starts: Ints, table: Floats, product: Floats) -> None:
    for one in range(0, joint.shape[0], 2):
        here, there, is_pair = np.uintp(starts[one]), np.uintp(starts[one + 1]), one + 1 < joint.shape[0]
        for row in range(joint.shape[1]):
            total = product[row] + table[here + joint[one, row]]
            if is_pair:
                total += table[there + joint[one + 1, row]]
            product[row] = total


@njit(cache=True, nogil=True, _nrt=False, vectorise=False, unroll=False)
def _tally(joint: Array, starts: Ints, weights: Floats, table: Floats) -> None:
    for one in range(0, joint.shape[0], 2):
        here, there, is_pair = np.uintp(starts[one]), np.uintp(starts[one + 1]), one + 1 < joint.shape[0]
        for row in range(joint.shape[1]):
            weight = weights[row]
            table[here + joint[one, row]] += weight
            if is_pair:
                table[there + joint[one + 1, row]] += weight


@njit(cache=True, nogil=True, _nrt=False, vectorise=False, unroll=False)
def _cross(joint: Array, starts: Ints, bundle: int, weights: Floats, table: Floats) -> None:
    """As `_tally` for the bundles up to `bundle`, with a line of `table` for each cell of that one."""
    for one in range(0, bundle + 1, 2):
        here, there, is_pair = np.uintp(starts[one]), np.uintp(starts[one + 1]), one < bundle
        for row in range(joint.shape[1]):
            line, weight = joint[bundle, row], weights[row]
            table[line, here + joint[one, row]] += weight
            if is_pair:
                table[line, there + joint[one + 1, row]] += weight


@njit(cache=True, nogil=True, _nrt=False, fastmath=True, unroll=False)
def _tally_lines(joint: Array, starts: Ints, tile: Floats, roots: Floats, first: int, table: Floats) -> None:
    for bundle in range(joint.shape[0]):
        start = np.uintp(starts[bundle])
        for line in range(tile.shape[0]):
            row = np.uintp(first + line)
            code, root = joint[bundle, row], roots[row]
            if code and root:
                for number in range(tile.shape[1]):
                    table[start + code, number] += root * tile[line, number]
