"""A table's untyped cells: finding its columns by name, and saying where a row came from."""

from collections.abc import Iterable, Sequence
from copy import copy
from fnmatch import fnmatchcase
from typing import Self

import polars as pl

from decursus.errors import InputError, did_you_mean
from decursus.notices import warn
from decursus.study.schema import Predictors
from decursus.tables.sources.block import Block, check_width, no_such_column
from decursus.tables.text import fold_name, listed, shown


class Cells:
    def __init__(self, name: str, blocks: Sequence[Block]) -> None:
        self.name = name
        self.doubt_points = any(block.doubt_points for block in blocks)
        self._sources = [block.name for block in blocks]
        self._repeated = {fold_name(heading) for block in blocks for heading in block.repeated}
        self._cells = _stacked(name, [block.cells for block in blocks])
        self._typed_numbers = None
        if all(block.typed_numbers is not None for block in blocks):
            self._typed_numbers = _stacked(
                name, [b.typed_numbers for b in blocks if b.typed_numbers is not None]
            )
        self._lines = [block.lines for block in blocks]
        self._kept: pl.Series | None = None  # after `filter`, each row's position among all
        self._by_key: dict[str, list[str]] = {}
        for heading in self.columns:
            self._by_key.setdefault(fold_name(heading), []).append(heading)

    @property
    def height(self) -> int:
        return self._cells.height

    @property
    def columns(self) -> list[str]:
        return self._cells.columns

    def has(self, name: str) -> bool:
        return fold_name(name) in self._by_key

    def find(self, name: str) -> str:
        """The header's own spelling of a name."""
        if not self.has(name):
            raise no_such_column(self.name, name, self.columns)
        headings = self._by_key[fold_name(name)]
        if fold_name(name) in self._repeated or (len(headings) > 1 and name not in headings):
            raise self._named_twice(name)
        return name if name in headings else headings[0]

    def _named_twice(self, name: str) -> InputError:
        return InputError(
            f"{self.name} has more than one column called {shown(name)}. Rename or exclude them."
        )

    def matching(self, patterns: Iterable[str]) -> list[str]:
        """The columns that these names and globs stand for."""
        chosen = {heading for pattern in patterns for heading in self._matches(pattern)}
        return [heading for heading in self.columns if heading in chosen]

    def _matches(self, pattern: str) -> list[str]:
        if headings := self._by_key.get(fold_name(pattern)):
            return [pattern] if pattern in headings else headings
        if not set(pattern) & set("*?["):
            return []
        # In a glob a gap counts, so that `val_*` leaves `valve` alone.
        spaced = _spaced(pattern)
        exact = [heading for heading in self.columns if fnmatchcase(_spaced(heading), spaced)]
        return exact or [one for one in self.columns if fnmatchcase(fold_name(one), fold_name(pattern))]

    def predictors(self, table: Predictors, reserved: Iterable[str | None]) -> list[str]:
        """The columns left by `columns` or `exclude`, without the reserved ones."""
        for key in ("columns", "exclude", "categorical", "keep"):
            for pattern in getattr(table, key) or ():
                if not self._matches(pattern):
                    hint = did_you_mean(pattern, self.columns) or f" Its columns are {listed(self.columns)}."
                    raise InputError(
                        f"{shown(pattern)} under `{key}` matches no column of {self.name}.{hint}"
                    )
        offered = self.columns if table.columns is None else self.matching(table.columns)
        barred = set(self.matching(table.exclude or ()))
        barred.update(self.find(name) for name in reserved if name is not None and self.has(name))
        chosen: dict[str, str] = {}
        for heading in (one for one in offered if one not in barred):
            if chosen.setdefault(fold_name(heading), self.find(heading)) != heading:
                raise self._named_twice(heading)
        return list(chosen.values())

    def raw(self, column: str) -> pl.Series:
        """The cells as the source gave them."""
        is_heading = column in self._by_key.get(fold_name(column), ())
        return self._cells.get_column(column if is_heading else self.find(column))

    def number_cells(self, column: str) -> pl.Series | None:
        """For a workbook, the exact value of each cell that holds a number."""
        return None if self._typed_numbers is None else self._typed_numbers[self.raw(column).name]

    def place(self, row: int) -> str:
        row = int(row) if self._kept is None else self._kept[int(row)]
        for source, lines in zip(self._sources, self._lines, strict=True):
            if row < len(lines):
                return f"{source}, row {lines[row]}"
            row -= len(lines)
        raise IndexError(row)

    def fault(self, column: str, row: int, problem: str) -> InputError:
        cells = self.raw(column)
        cell = cells[int(row)]
        what = "a blank" if cell is None or not str(cell).strip() else shown(cell)
        return InputError(f"{self.place(row)}, column {shown(cells.name)}: {what} {problem}")

    def filter(self, keep: pl.Series) -> Self:
        part = copy(self)
        part._cells = self._cells.filter(keep)
        part._kept = keep.arg_true() if self._kept is None else self._kept.filter(keep)
        part._typed_numbers = None if self._typed_numbers is None else self._typed_numbers.filter(keep)
        return part


def _spaced(name: str) -> str:
    return " ".join(name.casefold().replace("_", " ").split())


def _stacked(name: str, frames: list[pl.DataFrame]) -> pl.DataFrame:
    """The files of a glob as one table, under the first spelling of each name."""
    if len(frames) == 1:
        return frames[0]
    spelling: dict[str, str] = {}
    try:
        frames = [frame.rename(lambda one: spelling.setdefault(fold_name(one), one)) for frame in frames]
        check_width(name, len(spelling))
        stacked = pl.concat(frames, how="diagonal_relaxed", rechunk=len(frames) > 20)
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"The files of {name} do not fit together ({cause}). Export them alike.") from None
    in_all = set.intersection(*(set(frame.columns) for frame in frames))
    if partial := [heading for heading in stacked.columns if heading not in in_all]:
        warn(f"Only some files of {name} have {listed(partial)}, which count as missing in the others.")
    return stacked
