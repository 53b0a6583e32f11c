"""A column as times: dates, plain numbers, typed durations, or a spreadsheet's count of days."""

from datetime import timedelta

import polars as pl

from decursus.notices import notice
from decursus.study.durations import HOURS_PER
from decursus.tables.column_cells import ColumnCells
from decursus.tables.formats import ClockStyle
from decursus.tables.parsing import dates
from decursus.tables.parsing.clocks import read_clocks
from decursus.tables.parsing.numbers import finite
from decursus.tables.parsing.zones import in_local_zone
from decursus.tables.text import as_text, blanked, shown, spread
from decursus.tables.values.placeholder_dates import WRITTEN_PLACEHOLDER, are_placeholders, first_without_date
from decursus.tables.values.tally import Change

_SAMPLE = 1_000  # rows
_IF_DATE = " If it is a date, set `date_format`."


def read_times(column: ColumnCells, time_unit: str | None) -> pl.Series:
    """Stray text stops the run. Typed durations are given in `time_unit`, or else in hours."""
    known = column.known
    if column.date_and_time:
        day, clock = column.date_and_time
        return _at_times_of_day(read_times(day, time_unit), clock, known.clock_style, lenient=False)
    if column.hours is not None:
        if time_unit == "visits":
            raise column.fault(0, "is a span of time, but `time_unit` is visits. Remove that.")
        known.durations = True
        return column.hours / HOURS_PER[time_unit or "hours"]
    if holds_dates(column):
        return _from_dates(column, lenient=False)
    values, text = column.plain_numbers(lenient=False)
    column.refuse_stray(values, text, "date or a number", _IF_DATE)
    is_plain = known.plain_times or column.settings.date_format == dates.NOT_DATES
    if is_plain or not (known.day_numbers or dates.spreadsheet_dates(values) is not None):
        known.plain_times = is_plain or values.count() > 0
        return values
    known.day_numbers = True
    notice(
        f"{column.table_name}: {shown(column.name)} holds a spreadsheet's day numbers, which are read as "
        f'dates. If they are plain times, set `date_format = "{dates.NOT_DATES}"`.'
    )
    return _from_day_numbers(column, values, lenient=False)


def predictor_dates(column: ColumnCells) -> pl.Series | None:
    """None unless the predictor is, or was in training, a date. Stray text counts as missing."""
    if column.date_and_time:
        day, clock = column.date_and_time
        days = predictor_dates(day)
        days = _from_day_numbers(day, _as_day_numbers(day.text), lenient=True) if days is None else days
        return _at_times_of_day(days, clock, column.known.clock_style, lenient=True)
    if column.known.kind == "date" or holds_dates(column):
        return _from_dates(column, lenient=True)
    # Where a table's times have lost their date format, so has its date of discharge.
    if any(known.day_numbers for known in column.formats.values()):
        days = _as_day_numbers(column.text)
        if dates.spreadsheet_dates(days) is not None:
            return _from_day_numbers(column, days, lenient=True)
    return None


def holds_dates(column: ColumnCells) -> bool:
    if column.date_and_time:
        return True
    cells = column.typed
    if cells.dtype.is_numeric() and not cells.is_between(1e6, 1e14).any():
        return False
    if dates.is_date(cells):
        return True
    sample = column.cleaned(spread(cells, 100))
    return dates.look_like_dates(
        sample.drop_nulls() if sample.count() else spread(column.text), _format(column)
    )


def _at_times_of_day(days: pl.Series, clock: ColumnCells, style: ClockStyle, lenient: bool) -> pl.Series:
    """A date stands alone where its time is blank, or where it has one of its own."""
    if not days.dtype.is_temporal():
        return days
    text = blanked(clock.clock_text, (days != days.dt.truncate("1d")).fill_null(True))
    since_midnight = read_clocks(text, style)
    if not lenient:
        clock.refuse_stray(since_midnight, text, "time of day")
    clock.count_stray(
        Change.NOT_A_TIME, (since_midnight.is_null() & text.is_not_null()).arg_true().to_numpy()
    )
    return days + since_midnight.fill_null(timedelta())


def _as_day_numbers(text: pl.Series) -> pl.Series:
    return finite(text.str.replace(",", ".").cast(pl.Float64, strict=False))


def _from_day_numbers(column: ColumnCells, days: pl.Series, lenient: bool) -> pl.Series:
    is_placeholder = days.floor().is_in(dates.PLACEHOLDER_DAYS).fill_null(False)
    return _counted(column, dates.from_day_numbers(days), column.text, is_placeholder, lenient)


def _from_dates(column: ColumnCells, lenient: bool) -> pl.Series:
    known, times, text = column.known, None, None
    if dates.is_date(column.typed) and not any(map(dates.formats_of, column.missing)):
        times = dates.as_times(column.typed)
    if times is None:
        text = column.text
        with column.naming_faults():
            times = dates.read_dates(text, date_format=_format(column), known=known)
        times = dates.in_the_past(times, text) if lenient else times
    times = in_local_zone(times, text, known)
    is_placeholder = are_placeholders(times, known)
    if text is not None and times.count() < text.count():
        unread = blanked(text, times.is_not_null())
        is_placeholder |= unread.str.contains(WRITTEN_PLACEHOLDER).fill_null(False)
        if lenient and times.dtype == dates.LOCAL:  # some cells may have lost their date format
            days = _as_day_numbers(unread)
            times = times.fill_null(dates.from_day_numbers(days))
            is_placeholder |= days.floor().is_in(dates.PLACEHOLDER_DAYS).fill_null(False)
    times = blanked(times, is_placeholder)
    if not lenient and (row := first_without_date(times)) is not None:
        raise column.fault(row, "is a time without a date. Put both in one cell, or give plain hours.")
    return _counted(column, times, text, is_placeholder, lenient)


def _counted(
    column: ColumnCells, times: pl.Series, text: pl.Series | None, is_placeholder: pl.Series, lenient: bool
) -> pl.Series:
    if not column.known.is_fitted:
        column.known.is_timed |= dates.has_times_of_day(times.gather_every(len(times) // _SAMPLE + 1))
    if len(rows := is_placeholder.arg_true()):
        written = as_text(column.typed.gather(rows)).str.replace(r" 00:00:00(\.0+)?$", "")
        column.count(Change.PLACEHOLDER_DATE, rows.to_numpy(), written.unique().sort().to_list())
    if text is not None:
        text = blanked(text, is_placeholder)
        if not lenient:
            column.refuse_stray(times, text, "date", _IF_DATE)
        column.count_stray(Change.NOT_A_DATE, (times.is_null() & text.is_not_null()).arg_true().to_numpy())
    return times


def _format(column: ColumnCells) -> str | None:
    return None if column.settings.date_format == dates.NOT_DATES else column.settings.date_format
