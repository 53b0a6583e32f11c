"""Dates that stand for no date, such as 1900-01-01 and 9999-12-31."""

from datetime import UTC, date, datetime, time

import polars as pl

from decursus.tables.formats import ColumnFormat
from decursus.tables.text import first_true

# Where calendars of databases and spreadsheets start, and what clerks write for "not yet".
_ALWAYS = [
    (1800, 1, 1),
    (1840, 12, 31),
    (1858, 11, 17),
    (1899, 12, 30),
    (1899, 12, 31),
    (1900, 1, 1),
    (2099, 12, 31),
]
# These may be real, as a birth or where dates are shifted, so they must also lie far from the other dates.
_IF_FAR = [(year, 1, 1) for year in (1901, 1904, 1960, 1970, 2050, 2099, 2100, 2200)] + [
    (year, 12, 31) for year in (1969, 2049, 2050, 2100, 2199, 2200, 2299, 2399)
]
# These are looked for as text too, since most of their years cannot be parsed.
_YEARS = "0000|0001|1753|2999|3000|4712|9999"
WRITTEN_PLACEHOLDER = (
    rf"(?i)^(-?infinity$|00000000$|({_YEARS})([-/.]\d\d?[-/.]\d|1231|0101)"
    rf"|\d\d?[-/. ](\d\d?|jan\w*|dec\w*)[-/. ]({_YEARS})\b|(1900-01-01|2099-12-31)([ T][0:.]+)?$)"
)
# A spreadsheet keeps a time of day, or a span such as 36:00, as a date at the start of its calendar.
_CALENDAR_STARTS = [(date(1899, 12, 30), date(1900, 2, 1)), (date(1904, 1, 1), date(1904, 2, 1))]


def are_placeholders(times: pl.Series, known: ColumnFormat) -> pl.Series:
    """Learns the column's years, unless they are a fitted model's. Only a day's start or end counts."""
    local = times.dt.replace_time_zone(None) if getattr(times.dtype, "time_zone", None) else times
    ticks = local.cast(pl.Int64)
    lowest, highest = ticks.min(), ticks.max()
    if not isinstance(lowest, int) or not isinstance(highest, int):
        return times.is_not_null()

    def among(days: list[tuple[int, int, int]]) -> pl.Series:
        moments = (_ticks(date(*day), clock) for day in days for clock in (time(), time(23, 59, 59)))
        within = [moment for moment in moments if lowest - 10**6 < moment <= highest]
        return (ticks // 10**6 * 10**6).is_in(within) if within else pl.repeat(False, len(ticks), eager=True)

    found = among(_ALWAYS)
    if not known.is_fitted:
        doubtful = (found | among(_IF_FAR)).fill_null(False)
        _learn_years(local.filter(~doubtful) if doubtful.any() else local, known)
    if known.years is not None:
        found |= among([day for day in _IF_FAR if not known.years[0] <= day[0] <= known.years[1]])
    return found.fill_null(False)


def first_without_date(times: pl.Series) -> int | None:
    """The first row that holds only a time of day."""
    ticks = times.cast(pl.Int64)
    if not isinstance(lowest := ticks.min(), int) or lowest > _ticks(_CALENDAR_STARTS[-1][1]):
        return None
    first, second = (ticks.is_between(_ticks(start), _ticks(end)) for start, end in _CALENDAR_STARTS)
    return first_true(first | second)


def _learn_years(real: pl.Series, known: ColumnFormat) -> None:
    first, last = real.min(), real.max()
    if isinstance(first, datetime) and isinstance(last, datetime):
        years = [(first.year - 5) // 10 * 10, (last.year + 15) // 10 * 10, *(known.years or ())]
        known.years = min(years), max(years)


def _ticks(day: date, clock: time = time()) -> int:
    return int(datetime.combine(day, clock, UTC).timestamp()) * 10**6
