"""Text to dates and times, by the one order of day, month and year that fits the column."""

import re
from datetime import UTC, datetime
from typing import Any, Literal

import polars as pl

from decursus.arrays import Floats
from decursus.errors import InputError
from decursus.tables.factorizing import on_all_cores
from decursus.tables.formats import ColumnFormat
from decursus.tables.text import CellFault, blanked, blanks, first_true, shown, spread
from decursus.tables.values.placeholder_dates import WRITTEN_PLACEHOLDER

TimeKind = Literal["plain numbers", "dates", "dates with an offset from UTC"]
NUMBERS: TimeKind = "plain numbers"
DATES: TimeKind = "dates"
INSTANTS: TimeKind = "dates with an offset from UTC"
DAY_MICROSECONDS = 86_400e6
LOCAL, INSTANT = pl.Datetime("us"), pl.Datetime("us", "UTC")
# In microseconds. Outside these lie placeholders, such as 9999-12-31.
_EARLIEST, _LATEST = (int(datetime(year, 1, 1, tzinfo=UTC).timestamp()) * 10**6 for year in (1800, 2400))
_SPREADSHEET_DAYS = (32_874, 51_136)  # the years 1990 to 2039, in cells that have lost their date format
_SPREADSHEET_1970 = 25_569  # a spreadsheet's number for 1970-01-01
PLACEHOLDER_DAYS = [1.0, 73_050.0, 2_958_465.0]  # 1900, 2099 and 9999
NOT_DATES = "none"  # as `date_format`
_MOST_SHAPES = 24
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*"
_CLOCK = re.compile(
    r"(?:(?P<gap>T|:|,? +|)\d{1,2}(?P<colon>:?)\d\d(?P<seconds>(?P=colon)\d\d(?P<fraction>\.\d+)?)?"
    r"(?:(?P<before_half> ?)[AaPp][Mm])?(?:(?P<before_zone> ?)(?P<zone>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?))?)?"
)
# For each way to write a day: its pattern, and the strptime format under each order that it allows.
_DAYS = [
    (r"\d{4}([-/.])\d\d?\1\d\d?", {"ymd": "%Y{0}%m{0}%d"}),
    (r"\d\d?([-/.])\d\d?\1\d{4}", {"dmy": "%d{0}%m{0}%Y", "mdy": "%m{0}%d{0}%Y"}),
    (r"\d\d?([-/.])\d\d?\1\d\d", {"dmy": "%d{0}%m{0}%y", "mdy": "%m{0}%d{0}%y", "ymd": "%y{0}%m{0}%d"}),
    (r"(?:19|2[0-2])\d{6}", {"ymd": "%Y%m%d"}),
    (rf"\d\d?([-/. ]*){_MONTH}([-/., ]*)\d{{4}}", {"named": "%d{0}%B{1}%Y"}),
    (rf"\d\d?([-/. ]*){_MONTH}([-/., ]*)\d\d", {"named": "%d{0}%B{1}%y"}),
    (rf"{_MONTH}([-/. ]+)\d\d?([-/., ]+)\d{{4}}", {"named": "%B{0}%d{1}%Y"}),
    (rf"\d{{4}}([-/. ]*){_MONTH}([-/. ]*)\d\d?", {"named": "%Y{0}%B{1}%d"}),
]
_ANY_DAY = re.compile("|".join(pattern.replace(r"\1", "[-/.]") for pattern, _ in _DAYS))
_ORDERS = {"ymd": "year-first", "dmy": "day-first", "mdy": "month-first", "named": "with month names"}


def formats_of(cell: str) -> dict[str, str]:
    """The formats that a cell's shape allows, by order.

    >>> formats_of("3/4/2021 2:05 PM")
    {'dmy': '%d/%m/%Y %I:%M %p', 'mdy': '%m/%d/%Y %I:%M %p'}
    """
    for pattern, days in _DAYS if len(cell) < 60 and _ANY_DAY.match(cell) else ():
        if (day := re.match(pattern, cell)) and (clock := _CLOCK.fullmatch(cell, day.end())):
            if clock[0] and not clock["gap"] and not cell[:8].isdigit():
                continue
            return {order: form.format(*day.groups()) + _clock_format(clock) for order, form in days.items()}
    return {}


def _clock_format(clock: re.Match[str]) -> str:
    if not clock[0]:
        return ""
    fields = ["%H" if clock["before_half"] is None else "%I", "%M", *(["%S"] if clock["seconds"] else [])]
    form = clock["gap"] + clock["colon"].join(fields)
    if clock["fraction"]:  # a fixed width is six times as quick
        digits = len(clock["fraction"]) - 1
        form += f".%{digits}f" if digits in (3, 6, 9) else "%.f"
    if clock["before_half"] is not None:
        form += clock["before_half"] + "%p"
    if clock["zone"]:
        form += clock["before_zone"] + (clock["zone"] if clock["zone"].isalpha() else "%#z")
    return form


def _parse(text: pl.Series, form: str) -> pl.Series:
    try:
        times = on_all_cores(
            text, lambda cell: cell.str.to_datetime(form, time_unit="us", strict=False, cache=False)
        )
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise InputError(f'`date_format` cannot be {shown(form)}. Write it like "%d/%m/%Y %H:%M".') from None
    times = blanked(times, ~times.cast(pl.Int64).is_between(_EARLIEST, _LATEST))
    return times.dt.replace_time_zone("UTC") if form.endswith(("Z", "UTC", "GMT")) else times


def look_like_dates(sample: pl.Series, date_format: str | None) -> bool:
    """Whether most of these cells are dates."""
    forms = [form for cell in sample.to_list() for form in formats_of(cell).values()]
    if not forms and not date_format:
        return False
    fits = sample.str.contains(WRITTEN_PLACEHOLDER)
    for form in [*([date_format] if date_format else []), *list(dict.fromkeys(forms))[:_MOST_SHAPES]]:
        fits |= _parse(sample, form).is_not_null()
    return fits.sum() * 2 >= len(sample) > 0


def _read_in_order(text: pl.Series, order: str, date_format: str | None) -> pl.Series:
    """Parses by the shape of the first cell that is left, until none is. A column seldom has over two."""
    times = _parse(text, date_format) if date_format else blanks(text, LOCAL)
    tried: set[str | None] = {None}
    while len(tried) <= _MOST_SHAPES and times.count() < text.count():
        rest = blanked(text, times.is_not_null()) if times.count() else text
        present = rest.drop_nulls()
        forms = (formats_of(cell).get(order) for cell in present.head(100).append(spread(present)))
        if (form := next((form for form in forms if form not in tried), None)) is None:
            break
        tried.add(form)
        more = _parse(rest, form)
        if times.count() and more.count() and more.dtype != times.dtype:
            raise CellFault(
                first_true(more.is_not_null()),
                f"and {shown(text.filter(times.is_not_null())[0])} cannot be compared: only one of them has "
                "a time zone. Give every time an offset, or none.",
            )
        if more.count():
            times = times.fill_null(more) if times.count() else more
    return times.alias(text.name)


def _order_of(date_format: str) -> str:
    fields = "".join(re.findall(r"%-?([dmy])", date_format.lower().replace("%e", "%d")))[:3]
    return fields if fields in _ORDERS else "named"


def read_dates(text: pl.Series, *, date_format: str | None, known: ColumnFormat) -> pl.Series:
    """Null where a cell is no date. `known` is what earlier readings of the column found."""
    sample = spread(text)
    if sample.str.contains(WRITTEN_PLACEHOLDER).any():  # often written unlike the real dates
        text = blanked(text, text.str.contains(WRITTEN_PLACEHOLDER))
        sample = spread(text)
    orders = list(dict.fromkeys(order for cell in sample for order in formats_of(cell))) or ["ymd"]
    if date_format:
        # The setting is for a whole table, in which another column may be written year-first.
        stated = _order_of(date_format)
        times = _read_in_order(text, stated, date_format)
        if times.count() or len(orders) != 1:
            return times
    fitting = orders
    if len(orders) > 1 and len(text) > 10 * len(sample):
        fitting = [order for order in orders if not _read_in_order(sample, order, None).has_nulls()] or orders
    readings = {order: _read_in_order(text, order, None) for order in fitting}
    most = max(times.count() for times in readings.values())
    best = [order for order, times in readings.items() if times.count() == most]
    order = known.date_order if known.date_order in best else best[0]
    times = readings[order]
    if most < text.count():
        _refuse_mixed_orders(text, order, times)
    rival = next((other for other in best if not readings[other].equals(times)), None)
    if rival is not None and known.date_order != order:
        row = first_true(readings[rival].ne_missing(times)) or 0
        forms = formats_of(text[row])
        settings = " or ".join(f'`date_format = "{forms[one]}"`' for one in best if one in forms)
        raise CellFault(
            row,
            f"could be {_ORDERS[order]} or {_ORDERS[rival]}, and no other cell tells. Set {settings}.",
            "date_format",
        )
    if known.is_fitted and known.date_order not in (None, order):
        _refuse_other_order(text, order, times, known.date_order or order)
    elif not known.is_fitted and len(orders) > len(best) == 1:
        known.date_order = order
    return times


def _refuse_other_order(text: pl.Series, order: str, times: pl.Series, trained: str) -> None:
    """Otherwise a patient's `03/04/2021` would be one day alone, and another beside `03/24/2021`."""
    if (row := first_true(_read_in_order(text, trained, None) != times)) is not None:
        raise CellFault(
            row,
            f"is among dates written {_ORDERS[order]}, but the model was fitted on {_ORDERS[trained]}. Set "
            f'`date_format = "{formats_of(text[row])[order]}"` in a study for the new data.',
            "date_format",
        )


def _refuse_mixed_orders(text: pl.Series, order: str, times: pl.Series) -> None:
    rest = blanked(text, times.is_not_null() | text.str.contains(WRITTEN_PLACEHOLDER))
    for other in (one for one in _ORDERS if one != order):
        if (row := first_true(_read_in_order(rest, other, None).is_not_null())) is not None:
            raise CellFault(
                row,
                f"is written {_ORDERS[other]}, but most of the column is {_ORDERS[order]}. No `date_format` "
                "can read both: export the dates again in one format, such as 2021-03-24.",
                "date_format",
            )


def in_the_past(times: pl.Series, text: pl.Series) -> pl.Series:
    """A birth in `55` was in 1955."""
    years = times.dt.year()
    is_future = years > datetime.now(UTC).year + 1
    if not is_future.any():
        return times
    is_short = ~pl.select(pl.lit(text).str.contains(pl.lit(years).cast(pl.String), literal=True)).to_series()
    return times.dt.offset_by("-100y").zip_with((is_future & is_short).fill_null(False), times)


def spreadsheet_dates(numbers: pl.Series) -> pl.Series | None:
    """The dates that these count, to the second, if all are a spreadsheet's days. A placeholder is null."""
    if not numbers.head(1_000).is_between(*_SPREADSHEET_DAYS).any() and numbers.head(1_000).count():
        return None
    days = blanked(numbers, numbers.floor().is_in([0.0, *PLACEHOLDER_DAYS]))
    if not days.count() or not days.is_between(*_SPREADSHEET_DAYS).all():
        return None
    return from_day_numbers(days)


def from_day_numbers(numbers: pl.Series) -> pl.Series:
    days = blanked(numbers, ~numbers.is_between(*_SPREADSHEET_DAYS))
    return (((days - _SPREADSHEET_1970) * 86_400).round().cast(pl.Int64) * 10**6).cast(LOCAL)


def is_date(cells: pl.Series) -> bool:
    return cells.dtype.base_type() in (pl.Date, pl.Datetime)


def kind_of_times(times: pl.Series) -> TimeKind | None:
    """Only times of one kind can be compared. None where all are blank."""
    if not times.count():
        return None
    if not times.dtype.is_temporal():
        return NUMBERS
    return INSTANTS if getattr(times.dtype, "time_zone", None) else DATES


def days_since_1970(times: pl.Series) -> Floats:
    """In UTC if they have a zone, so that a difference is exact. NaN for a blank."""
    return times.dt.epoch("us").to_numpy() / DAY_MICROSECONDS


def has_times_of_day(cells: pl.Series) -> bool:
    """Whether these are dates of which any is not at the local midnight."""
    return cells.dtype == pl.Datetime and (cells != cells.dt.truncate("1d")).any()


def as_times(cells: pl.Series) -> pl.Series | None:
    """Typed dates and times in microseconds, unless one is in an impossible year."""
    if getattr(cells.dtype, "time_zone", None):
        times = cells.dt.cast_time_unit("us")
    else:
        times = cells if cells.dtype == LOCAL else cells.cast(LOCAL)
    ticks: Any = times.cast(pl.Int64)
    return times if (ticks.min() or 0) >= _EARLIEST and (ticks.max() or 0) <= _LATEST else None
