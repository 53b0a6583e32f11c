"""Work on a long column: on every core, or only once for each cell that it repeats."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from decursus.arrays import Ints

FEW = 300  # below this many cells, polars takes longer to plan a step than Python takes to do it
_FEW_TO_NUMBER = 2_000  # likewise for numbering them, which takes polars several steps
_SHORTEST_RUN = 4


class Factorized(NamedTuple):
    places: Ints  # each cell's place in `distinct`, or -1 for a blank
    distinct: pl.Series  # in no set order

    @property
    def counts(self) -> Ints:
        return np.bincount(np.add(self.places, 1, dtype=np.intp), minlength=len(self.distinct) + 1)[1:]

    def by_cell(self, of_distinct: pl.Series) -> pl.Series:
        places = pl.Series(self.places).cast(pl.UInt32, strict=False)  # -1 becomes null
        return of_distinct.gather(places).alias(self.distinct.name)


def on_all_cores(cells: pl.Series, convert: Callable[[Any], Any]) -> pl.Series:
    """`convert`, which must treat each cell alone. On a series polars would use one core."""
    if len(cells) < 200_000:
        return convert(cells)
    return cells.to_frame().lazy().select(convert(pl.first())).collect(engine="streaming").to_series()


def runs_of(cells: pl.Series) -> tuple[pl.Series, pl.Series] | None:
    """The length and the cell of each run, if the column starts with long runs, as ids mostly do."""
    head = cells.head(_FEW_TO_NUMBER)
    if len(head) < _FEW_TO_NUMBER or len(head.rle()) * _SHORTEST_RUN > len(head):
        return None
    lengths, firsts = cells.rle().struct.unnest()
    return lengths, firsts.alias(cells.name)


def factorized(text: pl.Series) -> Factorized:
    if len(text) < _FEW_TO_NUMBER:
        places, distinct = encoded(text)
        return Factorized(places, pl.Series(text.name, distinct, pl.String))
    if runs := runs_of(text):
        of_runs = _hashed(runs[1])
        return of_runs._replace(places=np.repeat(of_runs.places, runs[0].to_numpy()))
    return _hashed(text)


def encoded(text: pl.Series) -> tuple[Ints, list[str]]:
    """As `factorized`, with the distinct cells in a list."""
    if len(text) >= _FEW_TO_NUMBER:
        many = factorized(text)
        return many.places, many.distinct.to_list()
    places: dict[str, int] = {}
    found = [-1 if cell is None else places.setdefault(cell, len(places)) for cell in text.to_list()]
    return np.array(found, np.int32), list(places)


def _hashed(text: pl.Series) -> Factorized:
    distinct = text.unique().drop_nulls()
    places = on_all_cores(
        text, lambda cell: cell.cast(pl.Enum(distinct)).to_physical().cast(pl.Int32).fill_null(-1)
    )
    return Factorized(places.to_numpy(), distinct)


def per_distinct(text: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`convert(text)`, worked out once for each distinct value."""
    if len(text) < FEW and not text.has_nulls():
        return convert(text).alias(text.name)
    cells = factorized(text)
    return cells.by_cell(convert(cells.distinct))
