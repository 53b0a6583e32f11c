"""A table whose columns are typed one at a time, as the study uses them. The others are never parsed."""

from collections.abc import Callable

import polars as pl

from decursus.notices import notice
from decursus.tables.number_columns import Formats, NumberColumns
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
from decursus.tables.parsing.numbers import mostly_numbers
from decursus.tables.text import as_text, first_true, shown, spread
from decursus.tables.text_columns import TooManyLevels

__all__ = ["Formats", "Rows", "TooManyLevels"]


class Rows(NumberColumns):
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
            is_plain = known.get("plain times") or self._table.date_format == NOT_DATES
            if is_plain or (dates := spreadsheet_dates(values)) is None:
                known["plain times"] = is_plain or values.count() > 0
                return values
            known["day numbers"] = True
        notice(
            f"{self.name}: {shown(values.name)} holds a spreadsheet's day numbers, which are read as dates. "
            f'If they are plain times, set `date_format = "{NOT_DATES}"`.'
        )
        return self._despite_stray(column, dates, as_text(values), "date", lenient=False)

    def predictor(
        self, column: str, categorical: bool = False, are_codes: Callable[[pl.Series], bool] | None = None
    ) -> pl.Series:
        """Numbers, dates or categories: what an earlier reading found, or else what the cells look like."""
        with self._reading(column) as known:
            kind = "category" if categorical else known.get("kind")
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
                known["kind"] = kind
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

    def _day_numbers(self, column: str) -> pl.Series | None:
        """Where a table's times have lost their date format, so has its date of discharge."""
        if not any(known.get("day numbers") for known in self.formats.values()) or self.holds_dates(column):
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
