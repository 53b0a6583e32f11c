"""The ways to read a column's cells: as numbers, as text, or as places in the week, year or day."""

import numpy as np
import polars as pl

from decursus.arrays import Floats

MISSING = "(missing)"
CYCLES = {
    "weekday": ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"],
    "month": ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"],
    "hour": ["00:00-05:59", "06:00-11:59", "12:00-17:59", "18:00-23:59"],
}


def as_numbers(column: pl.Series) -> Floats:
    """Dates are days since 1970. Missing and infinite values are NaN."""
    if column.dtype.is_temporal():
        column = _wall_clock(column).dt.epoch("s") / 86_400
    numbers = (
        (column if column.dtype.is_float() else column.cast(pl.Float64)).to_numpy().astype(float, copy=False)
    )
    return np.where(np.isinf(numbers), np.nan, numbers)


def as_levels(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        text = column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        return text.replace("-0", "0").fill_null(MISSING)
    return column.cast(pl.String).fill_null(MISSING)


def as_cycle(column: pl.Series, cycle: str) -> pl.Series:
    """The weekday, month or hour of each date, as text."""
    when = _wall_clock(column).dt
    place = {"weekday": when.weekday() - 1, "month": when.month() - 1, "hour": when.hour() // 6}[cycle]
    return pl.Series(CYCLES[cycle]).gather(place).fill_null(MISSING)


def _wall_clock(column: pl.Series) -> pl.Series:
    return column.dt.replace_time_zone(None) if column.dtype == pl.Datetime else column.cast(pl.Datetime)
