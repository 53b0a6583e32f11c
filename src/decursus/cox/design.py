"""The model matrix X. A category is stored as one code a row, never as columns of 0 and 1."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from decursus.arrays import Array, Floats, Ints
from decursus.cox import kernels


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
        own, lines, categories = self.layout.copy(), self._numbers()[0], self.layout[self.layout[:, 3] > 0, 2]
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
        return kernels.times(self.values, self.codes, self.layout, coefficients)

    def sums(self, weights: Floats) -> Floats:
        """X' w: each term's weighted sum over the rows."""
        return kernels.sums(self.values, self.codes, self.layout, weights, self.width)

    def times_each(self, coefficients: Floats) -> Floats:
        """`times` for each line of `coefficients`, reading the numbers from memory only once."""
        (dummies, terms), number_terms = self._dummies(), self._numbers()[1]
        products = np.array([dummies.times(own[terms]) for own in coefficients])
        for rows, tile in self._tiles():
            products[:, rows] += coefficients[:, number_terms] @ tile
        return products

    def sums_of_each(self, weights: Floats) -> Floats:
        """`sums` for each line of `weights`, likewise."""
        (dummies, terms), number_terms = self._dummies(), self._numbers()[1]
        sums = np.zeros((len(weights), self.width))
        sums[:, terms] = [dummies.sums(own) for own in weights]
        for rows, tile in self._tiles():
            sums[:, number_terms] += weights[:, rows] @ tile.T
        return sums

    def add_by_group(self, rows: Ints, groups: Ints, weights: Floats, totals: Floats) -> None:
        """Adds row `rows[i]` of X, times `weights[i]`, to `totals[groups[i]]`."""
        kernels.add_by_group(self.values, self.codes, self.layout, rows, groups, weights, totals)

    def gram(self, weights: Floats, rough: bool = False) -> Floats:
        """X' diag(w) X, for weights of zero or more. `rough` is good to six digits, and twice as quick."""
        # Each pair of bundles (see `kernels`) is cross-tabulated. Small bundles keep those tables cheap.
        numbers, categories, bundles = kernels.plan(self.layout, int(np.clip((self.rows / 8) ** 0.5, 2, 128)))
        number_terms, count = numbers[:, 1], len(numbers)
        joint, roots = kernels.joint_codes(self.codes, categories, bundles), np.sqrt(weights)
        joined, tables = np.zeros((self.width, self.width)), np.zeros((bundles[-1, 1], count))
        for rows, tile in self._tiles():
            tile *= roots[rows]
            factor = tile.astype(np.float32) if rough else tile
            joined[:count, :count] += factor @ factor.T
            if len(joint):
                kernels.tally_numbers(np.ascontiguousarray(tile.T), roots, joint, rows.start, bundles, tables)
        kernels.dummy_products(joint, weights, tables, categories, bundles, joined[count:])
        joined[:count, count:] = joined[count:, :count].T
        is_dummy = np.ones(self.width, dtype=bool)
        is_dummy[number_terms] = False
        place = np.argsort(np.argsort(is_dummy, kind="stable"))
        return joined[place][:, place]

    @cached_property
    def ranges(self) -> Floats:
        """Each term's largest value less its smallest, or 1 for a constant."""
        lines, number_terms = self._numbers()
        ranges = np.ones(self.width)
        ranges[number_terms] = [np.ptp(self.values[line]) or 1.0 for line in lines]
        return ranges

    def spreads(self, weights: Floats) -> Floats:
        """Each term's weighted sum of squares about its mean."""
        lines, number_terms = self._numbers()
        sums = self.sums(weights)
        squares = sums.copy()
        squares[number_terms] = [self.values[line] ** 2 @ weights for line in lines]
        return np.maximum(squares - sums**2 / weights.sum(), 0)

    def _numbers(self) -> Ints:
        """The lines of `values` that are in use, and the positions of their terms."""
        return kernels.plan(self.layout, 1)[0].T

    def _tiles(self) -> Iterator[tuple[slice, Floats]]:
        """A copy of those lines, for a few rows at a time."""
        lines = self._numbers()[0]
        for first in range(0, self.rows if len(lines) else 0, kernels.TILE):
            yield (rows := slice(first, first + kernels.TILE)), self.values[lines, rows]

    def _dummies(self) -> tuple["Design", Ints]:
        """The design without its numbers, and the positions of the terms that are left."""
        terms = np.delete(np.arange(self.width), self._numbers()[1])
        return Design(self.values, self.codes, self.layout * np.array([1, 0, 1, 1])), terms


def _taken(table: Array, lines: Ints, rows: Ints) -> Array:
    taken = np.empty((len(lines), len(rows)), dtype=table.dtype)
    for line, target in zip(lines, taken, strict=True):
        target[:] = table[line][rows]
    return taken
