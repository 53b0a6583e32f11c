"""Cells that hold only a time of day: `07:30`, `7:30 AM`, `0730`, or a spreadsheet's share of a day."""

import re
from functools import partial

import polars as pl

from decursus.tables.factorizing import per_distinct
from decursus.tables.formats import ClockStyle

_DAY = 86_400  # seconds
# Spreadsheets and databases put a time of day on the first day of their calendar.
_MARKED = re.compile(
    r"(?:(?:1899-12-3[01]|19(?:00|04|70)-01-01)(?:[ T]|$))?"
    r"(?:(\d\d?)(?=[:h]| ?[ap])(?:[:h](\d\d)(?::(\d\d(?:\.\d+)?))?)? ?(?:([ap])\.?m?\.?)?)?",
    re.IGNORECASE,
)
_READ_SHARE = 0.9  # of amounts such as minutes, three in five would pass for a time by chance
_EARLIEST_MEDIAN = 4 * 3_600  # amounts such as heart rates would all be in the small hours


def seconds_of(cell: str, style: ClockStyle) -> float | None:
    """Since midnight. `style` says how to read a bare number.

    >>> [seconds_of(cell, "hhmm") for cell in ("07:30", "7:30 AM", "730", "12:05 am", "0760")]
    [27000.0, 27000.0, 27000.0, 300.0, None]
    """
    if cell.isascii() and cell.isdigit() and len(cell) <= 6:
        digits = cell.zfill(6) if style == "hhmmss" or len(cell) > 4 else cell.zfill(4) + "00"
        hours, minutes, seconds = int(digits[:2]), int(digits[2:4]), float(digits[4:])
    elif style == "share" and re.fullmatch(r"0[.,]\d+", cell):
        return float(round(float(cell.replace(",", ".")) * _DAY))
    elif found := _MARKED.fullmatch(cell):
        hours, minutes, seconds = int(found[1] or 0), int(found[2] or 0), float(found[3] or 0)
        if found[4] and hours <= 12:
            hours = hours % 12 + 12 * (found[4].lower() == "p")
    else:
        return None
    total = hours * 3_600 + minutes * 60 + seconds
    return total if minutes < 60 and seconds < 60 and total <= _DAY else None


def clock_style(sample: list[str], may_be_bare: bool) -> ClockStyle | None:
    """None unless these are times of day. Unless they `may_be_bare`, they need a mark or a fixed width."""
    if 2 * sum(not one.isdigit() and seconds_of(one, "hhmm") is not None for one in sample) > len(sample):
        return "hhmm"
    digits = [one for one in sample if one.isdigit()]
    style: ClockStyle = "hhmmss" if 2 * sum(len(one) > 4 for one in digits) > len(digits) else "hhmm"
    if 2 * len(digits) <= len(sample):
        style = "share"
    read = sorted(seconds for one in sample if (seconds := seconds_of(one, style)) is not None)
    if not read or len(read) < _READ_SHARE * len(sample):
        return None
    is_padded = all(len(one) == len(style) for one in digits) and style != "share"
    return style if is_padded or (may_be_bare and read[len(read) // 2] >= _EARLIEST_MEDIAN) else None


def read_clocks(text: pl.Series, style: ClockStyle) -> pl.Series:
    """Durations since midnight, and null where a cell is no time of day."""
    return per_distinct(text, partial(_durations, style=style))


def _durations(cells: pl.Series, style: ClockStyle) -> pl.Series:
    seconds = pl.Series([seconds_of(cell, style) if cell else None for cell in cells], dtype=pl.Float64)
    return (seconds * 10**6).round().cast(pl.Int64).cast(pl.Duration("us"))
