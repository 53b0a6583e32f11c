"""The model matrix X. A category is stored as one code a row, never as columns of 0 and 1."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from decursus.arrays import Array, Floats, Ints
from decursus.cox.bundles import TILE, Bundles
from decursus.running.compiling import njit

_CELLS = 256  # the most in a bundle
_FEW = 128  # rows whose lines of totals fit in the quickest cache


@dataclass(frozen=True)
class Block:
    """Terms that enter a model together: rows of `values`, then a dummy for each code from 1 to `levels`."""

    values: Floats | None = None  # term by row
    codes: Ints | None = None  # 0 is the reference
    levels: int = 0

    @property
    def numbers(self) -> int:
        return 0 if self.values is None else len(self.values)

    @cached_property
    def width(self) -> int:
        return self.numbers + self.levels


@dataclass(frozen=True)
class Design:
    """Blocks side by side. Selecting blocks copies no data."""

    values: Floats  # term by row
    codes: Ints  # category by row
    # A row for each block: its first line in `values`, its count of lines there, its line in `codes`, and its
    # count of dummies.
    layout: Ints

    @classmethod
    def of(cls, blocks: Sequence[Block], rows: int) -> "Design":
        return cls.filled([(block.numbers, block.levels) for block in blocks], blocks, rows)

    @classmethod
    def filled(cls, shapes: Sequence[tuple[int, int]], blocks: Iterable[Block], rows: int) -> "Design":
        """`shapes` gives each block's counts of numbers and dummies, so `blocks` can come one at a time."""
        numbers, levels = np.array(shapes, dtype=np.int64).reshape(-1, 2).T
        layout = np.column_stack([numbers.cumsum() - numbers, numbers, (levels > 0).cumsum() - 1, levels])
        values = np.empty((numbers.sum(), rows))
        codes = np.empty((np.count_nonzero(levels), rows), dtype=np.uint16)
        for block, (first, count, line, dummies) in zip(blocks, layout, strict=True):
            if count:
                values[first : first + count] = block.values
            if dummies:
                codes[line] = np.asarray(block.codes)
        return cls(values, codes, layout)

    @property
    def rows(self) -> int:
        return self.values.shape[1]

    @property
    def widths(self) -> Ints:
        return self.layout[:, 1] + self.layout[:, 3]

    @cached_property
    def width(self) -> int:
        return int(self.widths.sum())

    @property
    def block_of_term(self) -> Ints:
        return np.repeat(np.arange(len(self.layout)), self.widths)

    def spans(self) -> list[Ints]:
        """The positions of each block's terms."""
        return [*np.split(np.arange(self.width), self.widths.cumsum())[:-1]]

    def select(self, blocks: Sequence[int]) -> "Design":
        return Design(self.values, self.codes, self.layout[list(blocks)])

    def take(self, rows: Ints) -> "Design":
        own, lines, categories = self.layout.copy(), self._numbers[0], self._categories[:, 2]
        own[:, 0], own[:, 2] = own[:, 1].cumsum() - own[:, 1], (own[:, 3] > 0).cumsum() - 1
        return Design(_taken(self.values, lines, rows), _taken(self.codes, categories, rows), own)

    def joined(self, blocks: Sequence[Block]) -> "Design":
        """With more blocks at the end."""
        more = Design.of(blocks, self.rows)
        layout = np.vstack([self.layout, more.layout + np.array([len(self.values), 0, len(self.codes), 0])])
        values = np.vstack([self.values, more.values]) if len(more.values) else self.values
        return Design(values, np.vstack([self.codes, more.codes]), layout)

    def times(self, coefficients: Floats) -> Floats:
        """X b: each row's linear predictor."""
        (lines, terms), product = self._numbers, np.zeros(self.rows)
        _add_times(self.values, lines, coefficients[terms], product)
        self._bundles.add_times(coefficients[self._dummies], product)
        return product

    def sums(self, weights: Floats) -> Floats:
        """X' w: each term's weighted sum over the rows."""
        (lines, terms), sums = self._numbers, np.zeros(self.width)
        _add_sums(self.values, lines, terms, weights, sums)
        sums[self._dummies] = self._bundles.sums(weights)
        return sums

    def times_each(self, coefficients: Floats) -> Floats:
        """`times` for each line of `coefficients`, reading the numbers from memory only once."""
        products = np.zeros((len(coefficients), self.rows))
        for own, product in zip(coefficients, products, strict=True):
            self._bundles.add_times(own[self._dummies], product)
        for rows, tile in self._tiles():
            products[:, rows] += coefficients[:, self._numbers[1]] @ tile
        return products

    def sums_of_each(self, weights: Floats) -> Floats:
        """`sums` for each line of `weights`, likewise."""
        sums = np.zeros((len(weights), self.width))
        sums[:, self._dummies] = [self._bundles.sums(own) for own in weights]
        for rows, tile in self._tiles():
            sums[:, self._numbers[1]] += weights[:, rows] @ tile.T
        return sums

    def add_by_group(self, rows: Ints, groups: Ints, weights: Floats, totals: Floats) -> None:
        """Adds row `rows[i]` of X, times `weights[i]`, to `totals[groups[i]]`."""
        places, amounts = np.empty(_FEW, dtype=np.uintp), np.empty(_FEW)
        slots, flat = (groups * totals.shape[1]).view(np.uintp), totals.reshape(-1)
        _add_by_group(self.values, self.codes, self.layout, rows, slots, weights, places, amounts, flat)

    def gram(self, weights: Floats, rough: bool = False) -> Floats:
        """X' diag(w) X, for weights of zero or more. `rough` is good to six digits, and twice as quick."""
        # Each pair of bundles is cross-tabulated, and a table with more cells than rows would not pay.
        most = int((self.rows / 3) ** 0.5)
        bundles = self._bundles if most >= _CELLS else self._bundled(most)
        numbers, dummies, roots = self._numbers[1], self._dummies, np.sqrt(weights)
        squares, table = np.zeros((len(numbers), len(numbers))), np.zeros((bundles.cells, len(numbers)))
        for rows, tile in self._tiles():
            tile *= roots[rows]
            factor = tile.astype(np.float32) if rough else tile
            squares += factor @ factor.T
            if len(dummies):
                bundles.tally_numbers(np.ascontiguousarray(tile.T), roots, rows.start, table)
        mixed, place = bundles.by_dummy(table), np.argsort(np.append(numbers, dummies))
        joined = np.vstack([np.hstack([squares, mixed.T]), np.hstack([mixed, bundles.gram(weights)])])
        return joined if (np.diff(place) > 0).all() else joined[place][:, place]

    @cached_property
    def ranges(self) -> Floats:
        """Each term's largest value less its smallest, or 1 for a constant."""
        lines, number_terms = self._numbers
        ranges = np.ones(self.width)
        ranges[number_terms] = [np.ptp(self.values[line]) or 1.0 for line in lines]
        return ranges

    def spreads(self, weights: Floats) -> Floats:
        """Each term's weighted sum of squares about its mean."""
        lines, number_terms = self._numbers
        sums = self.sums(weights)
        squares = sums.copy()
        squares[number_terms] = [self.values[line] ** 2 @ weights for line in lines]
        return np.maximum(squares - sums**2 / weights.sum(), 0)

    @cached_property
    def _numbers(self) -> tuple[Ints, Ints]:
        """The lines of `values` that are in use, and the positions of their terms."""
        counts, dummies = self.layout[:, 1], self.layout[:, 3]
        order = np.arange(counts.sum())
        lines = order + (self.layout[:, 0] + counts - counts.cumsum()).repeat(counts)
        return lines, order + (dummies.cumsum() - dummies).repeat(counts)

    @cached_property
    def _dummies(self) -> Ints:
        """The positions of the other terms."""
        before = self.layout[:, 1].cumsum().repeat(self.layout[:, 3])
        return before + np.arange(len(before))

    @property
    def _categories(self) -> Ints:
        return self.layout[self.layout[:, 3] > 0]

    @cached_property
    def _bundles(self) -> Bundles:
        return self._bundled(_CELLS)

    def _bundled(self, most: int) -> Bundles:
        categories = self._categories
        return Bundles(self.codes, categories[:, 2], categories[:, 3], max(most, 2))

    def _tiles(self) -> Iterator[tuple[slice, Floats]]:
        """A copy of the numbers, for a few rows at a time."""
        lines = self._numbers[0]
        for first in range(0, self.rows if len(lines) else 0, TILE):
            yield (rows := slice(first, first + TILE)), self.values[lines, rows]


def _taken(table: Array, lines: Ints, rows: Ints) -> Array:
    taken = np.empty((len(lines), len(rows)), dtype=table.dtype)
    for line, target in zip(lines, taken, strict=True):
        target[:] = table[line][rows]
    return taken


@njit(cache=True, nogil=True, _nrt=False, fastmath=True, unroll=False)
def _add_times(values: Floats, lines: Ints, coefficients: Floats, product: Floats) -> None:
    for first in range(0, values.shape[1], TILE):
        last = first + TILE if first + TILE < values.shape[1] else values.shape[1]
        for number in range(lines.shape[0]):
            line, coefficient = lines[number], coefficients[number]
            for row in range(np.uintp(first), np.uintp(last)):
                product[row] += coefficient * values[line, row]


@njit(cache=True, nogil=True, _nrt=False, fastmath=True)
def _add_sums(values: Floats, lines: Ints, terms: Ints, weights: Floats, sums: Floats) -> None:
    for first in range(0, values.shape[1], TILE):
        last = first + TILE if first + TILE < values.shape[1] else values.shape[1]
        for number in range(lines.shape[0]):
            line, total = lines[number], 0.0
            for row in range(np.uintp(first), np.uintp(last)):
                total += weights[row] * values[line, row]
            sums[terms[number]] += total


@njit(cache=True, nogil=True, _nrt=False, vectorise=False, unroll=False)
def _add_by_group(
    values: Floats,
    codes: Ints,
    layout: Ints,
    rows: Ints,
    slots: Ints,
    weights: Floats,
    places: Ints,
    amounts: Floats,
    totals: Floats,
) -> None:
    """`totals` is flat, and a row's line of it starts at its slot. `places` and `amounts` are scratch."""
    for first in range(0, rows.shape[0], _FEW):
        count, term = _FEW if first + _FEW < rows.shape[0] else rows.shape[0] - first, 0
        for block in range(layout.shape[0]):
            for line in range(layout[block, 0], layout[block, 0] + layout[block, 1]):
                for i in range(np.uintp(first), np.uintp(first + count)):
                    totals[slots[i] + np.uintp(term)] += weights[i] * values[line, np.uintp(rows[i])]
                term += 1
            if layout[block, 3]:
                # Addresses first and additions after, with no branch: the processor then overlaps the rows.
                line = layout[block, 2]
                for k in range(count):
                    at = np.uintp(first + k)
                    code = np.int64(codes[line, np.uintp(rows[at])])
                    has = np.int64(code > 0)
                    places[k], amounts[k] = slots[at] + np.uintp(term + code - has), weights[at] * has
                for k in range(count):
                    totals[places[k]] += amounts[k]
                term += layout[block, 3]
