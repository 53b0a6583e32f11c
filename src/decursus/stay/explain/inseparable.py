"""Columns that go together so closely that no data could say which of them has the effect."""

from functools import cache

import numpy as np
import polars as pl

from decursus.arrays import Flags, Floats, Ints
from decursus.encoding.cells import as_numbers
from decursus.evaluation.privacy import MIN_PATIENTS

_EXPLAINED = 0.9  # the share of a contrast's variance that another column must account for
_BANDS = 20
_MOST_ROWS, _MOST_COLUMNS = 10_000, 150


class Inseparable:
    """Looks among the chosen columns, and then among the others."""

    def __init__(self, columns: pl.DataFrame, chosen: list[str]) -> None:
        names = list(dict.fromkeys([*chosen, *columns.columns]))
        self.rows = columns.gather_every(1 + columns.height // _MOST_ROWS)
        self._names = names[:_MOST_COLUMNS]
        self._groups = cache(lambda name: _groups(self.rows[name]))

    def from_levels(self, name: str, first: object, second: object) -> list[str]:
        """The columns that tell which of these two levels a stay has."""
        is_first, is_second = (self.rows[name].eq_missing(level).to_numpy() for level in (first, second))
        return self._telling(name, is_first | is_second, is_first.astype(float))

    def from_amount(self, name: str) -> list[str]:
        """The columns that tell how high this one is."""
        ranks = self.rows[name].rank().cast(pl.Float64).to_numpy()
        return self._telling(name, ~np.isnan(ranks), ranks)

    def _telling(self, name: str, among: Flags, values: Floats) -> list[str]:
        rows = np.flatnonzero(among)
        if not len(rows) or not np.ptp(values[rows]):
            return []
        centred, found = values[rows] - values[rows].mean(), []
        for other in self._names:
            groups = self._groups(other)[rows]
            is_large = np.bincount(groups) >= MIN_PATIENTS // 2  # a group of one would explain anything
            groups = np.where(is_large[groups], groups + 1, 0)
            sizes, sums = np.bincount(groups).clip(min=1), np.bincount(groups, centred)
            if other != name and (sums**2 / sizes).sum() >= _EXPLAINED * (centred @ centred):
                found.append(other)
        return found


def _groups(column: pl.Series) -> Ints:
    """A category's levels, or a number's bands. Missing is a group too."""
    if (column.dtype.is_numeric() or column.dtype.is_temporal()) and column.n_unique() > _BANDS:
        numbers = as_numbers(column)
        return np.searchsorted([*np.nanquantile(numbers, np.arange(1, _BANDS + 1) / _BANDS)], numbers)
    return column.rank("dense").fill_null(0).to_numpy().astype(np.int64)
