"""A table whose columns are typed one at a time, as the study uses them. The others are never parsed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from typing import Self

import numpy as np
import polars as pl

from decursus import limits
from decursus.errors import AmbiguousInput, InputError
from decursus.notices import notice, warn
from decursus.study.schema import Table
from decursus.tables.factorizing import Factorized, factorized, on_all_cores, per_distinct
from decursus.tables.formats import ColumnFormat, Formats
from decursus.tables.headings import Headings
from decursus.tables.parsing.dates import (
    NOT_DATES,
    as_times,
    formats_of,
    in_the_past,
    is_date,
    look_like_dates,
    read_dates,
    spreadsheet_dates,
)
from decursus.tables.parsing.ids import read_ids
from decursus.tables.parsing.numbers import finite, mostly_numbers, read_numbers, units_of, without_own_units
from decursus.tables.sources.cells import Cells
from decursus.tables.sources.stacking import stacked
from decursus.tables.text import (
    NO_VALUE,
    CellFault,
    as_text,
    blanked,
    blanks,
    first_true,
    fold,
    fold_name,
    folded,
    listed,
    shown,
    spread,
    trimmed,
)

_IF_NO_VALUE = "Correct it, or list it under `missing` if it means no value."
_FLAGS = dict.fromkeys(("1", "true", "yes"), True) | dict.fromkeys(("0", "false", "no"), False)


class TooManyLevels(InputError):
    """Most likely an id or free text, which a caller may prefer to leave out."""


class Rows(Headings):
    def __init__(self, name: str, files: Sequence[Cells], table: Table, formats: Formats) -> None:
        self._frame, self._typed_numbers = stacked(name, files)
        super().__init__(name, self._frame.columns, (one for file in files for one in file.repeated))
        self.formats, self._table = formats, table
        self.encoding = " and ".join(sorted({file.encoding for file in files if file.encoding})) or None
        self.doubt_points = any(file.doubt_points for file in files)
        self.stray: dict[str, tuple[int, str]] = {}  # by column: how many cells were not read, and one
        self._lines = [(file.name, file.lines) for file in files]
        self._kept: pl.Series | None = None  # after `filter`, each row's position among all
        self._missing = [" ".join(word.lower().split()) for word in table.missing]

    @property
    def height(self) -> int:
        return self._frame.height

    def raw(self, column: str) -> pl.Series:
        """The cells as the source gave them."""
        return self._frame.get_column(column if column in self._frame else self.find(column))

    def number_cells(self, column: str) -> pl.Series | None:
        """For a column of text, the exact value of each cell that the source holds as a number."""
        if self._typed_numbers is None:
            return None
        return self._typed_numbers.get_column(self.raw(column).name, default=None)

    def place(self, row: int) -> str:
        row = int(row) if self._kept is None else self._kept[int(row)]
        for source, lines in self._lines:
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
        part._frame = self._frame.filter(keep)
        part._kept = keep.arg_true() if self._kept is None else self._kept.filter(keep)
        part._typed_numbers = None if self._typed_numbers is None else self._typed_numbers.filter(keep)
        return part

    def text(self, column: str) -> pl.Series:
        """The cells without padding, null where they say that there is no value."""
        return self._cleaned(self._cells_of(column))

    def categories(self, column: str) -> pl.Series:
        return self._within_level_limit(folded(self.text(column)))

    def names(self, column: str) -> pl.Series:
        """Names of variables, as written. Only a blank is missing here: `NA` is sodium."""
        names = self.factorized_names(column)
        return names.by_cell(names.distinct)

    def factorized_names(self, column: str) -> Factorized:
        """`names`, each once. A long table repeats a few, so only those are cleaned."""
        written = factorized(as_text(self._cells_of(column)))
        clean = self._cleaned(written.distinct, no_value=("",))
        if not clean.equals(written.distinct):
            names = factorized(clean)
            written = names._replace(places=np.append(names.places, np.int32(-1))[written.places])
        self._within_level_limit(written.distinct)
        return written

    def spellings(self, column: str) -> dict[str, str]:
        """For each category, the way it is most often written."""
        counts = self.text(column).drop_nulls().rename("cell").value_counts().sort("count", "cell")
        return {fold(cell): " ".join(cell.split()) for cell in counts["cell"]}

    def among(self, column: str, values: Sequence[str], key: str | None = None) -> pl.Series:
        """Whether each cell is one of `values`. If they are the study's `key`, some row must match."""
        wanted = {_code(fold(value)) for value in values}
        categories = self.categories(column)
        found = categories.is_in([one for one in categories.drop_nulls().unique() if _code(one) in wanted])
        if key is not None and values and not found.any():
            raise InputError(
                f"`{key}` lists {listed(values)}, which no row of {self.name} has in column "
                f"{shown(self.find(column))}. It holds {listed(sorted(self.spellings(column).values()))}."
            )
        return found

    def flags(self, column: str) -> pl.Series:
        categories = self.categories(column)
        flags = categories.replace_strict(_FLAGS, default=None, return_dtype=pl.Boolean)
        if (row := first_true(flags.is_null() & categories.is_not_null())) is not None:
            found = listed(sorted(self.spellings(column).values()))
            raise self.fault(
                column, row, f"is not 0 or 1. Of {found}, list under `event` what means the event."
            )
        return flags

    def numbers(self, column: str, lenient: bool = False) -> pl.Series:
        """For a predictor, `lenient` reads `<0.5` as 0.5 and counts other stray text as missing."""
        values, text = self._numbers(column, lenient)
        return self._despite_stray(column, values, text, "number", lenient)

    def results(
        self, column: str, variable: str | None = None, learn_units: bool = True
    ) -> tuple[pl.Series, pl.Series]:
        """A column that mixes variables: its numbers, and the folded text of the other cells."""
        values, text = self._numbers(column, lenient=True)
        if variable is not None and text is not None and text.count() > values.count():
            units = per_distinct(blanked(text, values.is_not_null()), units_of)
            if units.count():
                with self._reading(column) as known:
                    bare = without_own_units(text, units, self.names(variable), known, learn_units)
                    values = values.fill_null(self._read_numbers(bare, True, known))
        if text is None or text.count() == values.count():
            return values, blanks(values, pl.String)
        return values, folded(blanked(text, values.is_not_null()))

    def ids(self, column: str, unique: bool = False, may_be_blank: bool = False) -> pl.Series:
        cells = self._cells_of(column)
        with self._reading(column) as known:
            ids = read_ids(cells, may_be_merged=not unique, may_be_blank=may_be_blank, known=known)
        if unique and len(ids) > 1 and (row := first_true(~ids.is_first_distinct())) is not None:
            first = self.place(first_true(ids == ids[row]) or 0)
            raise self.fault(
                column, row, f"is also at {first}. Keep one row for each id; `query` can do that."
            )
        return ids

    def times(self, column: str) -> pl.Series:
        """Dates with or without a time zone, or plain numbers."""
        if self.holds_dates(column):
            return self._dates(column, lenient=False)
        values = self._despite_stray(column, *self._numbers(column, lenient=False), "date or a number", False)
        with self._reading(column) as known:
            is_plain = known.plain_times or self._table.date_format == NOT_DATES
            if is_plain or (dates := spreadsheet_dates(values)) is None:
                known.plain_times = is_plain or values.count() > 0
                return values
            known.day_numbers = True
        notice(
            f"{self.name}: {shown(values.name)} holds a spreadsheet's day numbers, which are read as dates. "
            f'If they are plain times, set `date_format = "{NOT_DATES}"`.'
        )
        return self._despite_stray(column, dates, as_text(values), "date", lenient=False)

    def predictor(
        self, column: str, categorical: bool = False, are_codes: Callable[[pl.Series], bool] | None = None
    ) -> pl.Series:
        """Numbers, dates or categories: what an earlier reading found, or else what the cells look like.

        `are_codes` may rule that cells which look like numbers are categories.
        """
        with self._reading(column) as known:
            kind = "category" if categorical else known.kind
            if kind in (None, "date") and (days := self._day_numbers(column)) is not None:
                kind, values = "date", days
            elif kind == "date" or (kind is None and self.holds_dates(column)):
                kind, values = "date", self._dates(column, lenient=True)
            elif kind != "category":
                values, text = self._numbers(column, lenient=True, guessing=kind is None)
                is_number = kind or text is None or not text.count() or mostly_numbers(text, values)
                if kind is None and is_number and are_codes is not None:
                    is_number = not are_codes(values.alias(column))
                kind = "number" if is_number else "category"
                values = self._despite_stray(column, values, text if is_number else None, "number", True)
            if kind == "category":
                values = self.categories(column)
            if values.count():
                known.kind = kind
        return values

    def holds_dates(self, column: str) -> bool:
        cells = self._cells_of(column)
        if cells.dtype.is_numeric() and not cells.is_between(1e6, 1e14).any():
            return False
        if is_date(cells):
            return True
        sample = self._cleaned(spread(cells, 100))
        sample = sample.drop_nulls() if sample.count() else spread(self.text(column))
        return look_like_dates(sample, self._date_format)

    def _cells_of(self, column: str) -> pl.Series:
        cells = self.raw(self.find(column))
        if isinstance(cells.dtype, pl.String | pl.Float64 | pl.Int64 | pl.Datetime):
            return cells
        if cells.dtype.is_nested() or cells.dtype.base_type() in (pl.Object, pl.Binary, pl.Duration):
            raise InputError(
                f"Column {shown(cells.name)} of {self.name} has the type {cells.dtype.base_type()}. "
                "Give it as numbers, text or dates, or exclude it."
            )
        if isinstance(cells.dtype, pl.Decimal):
            return cells.cast(pl.Float64 if cells.dtype.scale else pl.String)
        return cells if cells.dtype.is_numeric() or is_date(cells) else cells.cast(pl.String)

    def _cleaned(self, cells: pl.Series, no_value: Sequence[str] = NO_VALUE) -> pl.Series:
        text = trimmed(as_text(cells), no_value)
        if not self._missing:
            return text
        # A typed number or date is written out in full.
        endings = ("", ".0", " 00:00:00", " 00:00:00.000", " 00:00:00.000000", " 00:00:00.000000000")
        words = [word + ending for word in self._missing for ending in endings]
        plain = on_all_cores(text, lambda cell: cell.str.to_lowercase().str.replace_all(r"\s\s+", " "))
        return blanked(text, plain.is_in(words))

    def _within_level_limit(self, levels: pl.Series) -> pl.Series:
        if len(levels) > limits.MAX_LEVELS and levels.drop_nulls().n_unique() > limits.MAX_LEVELS:
            raise TooManyLevels(
                f"Column {shown(levels.name)} of {self.name} has over {limits.MAX_LEVELS:,} different "
                "values, the limit for a category. If it is an id or free text, exclude it."
            )
        return levels

    @contextmanager
    def _reading(self, column: str) -> Iterator[ColumnFormat]:
        try:
            yield self.formats.setdefault(fold_name(column), ColumnFormat())
        except CellFault as fault:
            error = self.fault(column, fault.row, fault.problem)
            raise (AmbiguousInput(str(error), fault.setting) if fault.setting else error) from None

    def _numbers(
        self, column: str, lenient: bool, guessing: bool = False
    ) -> tuple[pl.Series, pl.Series | None]:
        """The numbers, and the text that they were read from, if any."""
        cells, text = self._cells_of(column), None
        if cells.dtype.is_numeric():
            values = finite(cells.cast(pl.Float64))
            if not lenient and (row := first_true(cells.cast(pl.Float64).is_infinite())) is not None:
                raise self.fault(column, row, "is not a finite number. Correct it, or leave it blank.")
        else:
            text = self.text(column)
            if (
                guessing
                and len(sample := spread(text))
                and sample.str.contains(r"\d").sum() * 2 < len(sample) < 50
            ):
                return finite(text.cast(pl.Float64, strict=False)), text  # mostly words
            typed = self.number_cells(column)
            with self._reading(column) as known:
                untyped = text if typed is None else blanked(text, typed.is_not_null())
                values = self._read_numbers(untyped, lenient, known)
            if typed is not None:
                values = values.fill_null(blanked(finite(typed), text.is_null()))
        return blanked(values, values.is_in(self._missing_numbers())) if self._missing else values, text

    def _read_numbers(self, text: pl.Series, lenient: bool, known: ColumnFormat) -> pl.Series:
        decimal = self._table.decimal
        return read_numbers(
            text, lenient=lenient, decimal=decimal, doubt_points=self.doubt_points, known=known
        )

    def _missing_numbers(self) -> list[float]:
        return pl.Series(self._missing, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls().to_list()

    def _despite_stray(
        self, column: str, values: pl.Series, text: pl.Series | None, kind: str, lenient: bool
    ) -> pl.Series:
        if text is None or values.count() == text.count():
            return values
        stray = values.is_null() & text.is_not_null()
        row, count = first_true(stray) or 0, int(stray.sum())
        if not lenient:
            hint = " If it is a date, set `date_format`." if "date" in kind else ""
            raise self.fault(column, row, f"is not a {kind}. {_IF_NO_VALUE}{hint}")
        self.stray[values.name] = (count, text[row])
        (warn if count * 10 > text.count() else notice)(
            f"{self.name}: {count:,} of {text.count():,} cells in {shown(values.name)} are not a {kind} and "
            "count as missing."
        )
        return values

    def _day_numbers(self, column: str) -> pl.Series | None:
        """Where a table's times have lost their date format, so has its date of discharge."""
        if not any(known.day_numbers for known in self.formats.values()) or self.holds_dates(column):
            return None
        return spreadsheet_dates(self._numbers(column, lenient=True, guessing=True)[0])

    def _dates(self, column: str, lenient: bool) -> pl.Series:
        cells, lists_dates = self._cells_of(column), any(map(formats_of, self._missing))
        if is_date(cells) and not lists_dates and (times := as_times(cells)) is not None:
            return times
        text = self.text(column)
        with self._reading(column) as known:
            times = read_dates(text, date_format=self._date_format, known=known)
        # A spreadsheet keeps a time of day, or a span such as 36:00, as a date at the start of its calendar.
        if not lenient and (row := first_true(text.str.starts_with("1899-12-3"))) is not None:
            raise self.fault(
                column, row, "is a time without a date. Put both in one cell, or give plain hours."
            )
        return self._despite_stray(
            column, in_the_past(times, text) if lenient else times, text, "date", lenient
        )

    @property
    def _date_format(self) -> str | None:
        return None if self._table.date_format == NOT_DATES else self._table.date_format


def _code(folded: str) -> str:
    """A study's 1 matches a file's `01`, since TOML cannot write a number with a leading zero."""
    return folded.lstrip("0") or "0" if folded.isdigit() else folded
