"""Dates: a trend, and levels for the weekday, the month and the time of day."""

import numpy as np
import polars as pl

from decursus.arrays import Ints
from decursus.encoding.cells import as_numbers
from decursus.encoding.levels import Levels, count_values, fit_levels
from decursus.encoding.numbers import Curve, Line, amount_parts


def date_parts(column: pl.Series, patients: Ints, flexible: bool) -> list[Line | Curve | Levels]:
    days = as_numbers(column)
    parts = amount_parts(column, days, patients, flexible, date=True)
    known = days[~np.isnan(days)]
    # Within a single year, the month would only repeat the trend.
    wanted = {"weekday": True, "month": len(known) and np.ptp(known) > 500, "hour": (known % 1).any()}
    for aspect in filter(wanted.get, wanted):
        parts += fit_levels(column.name, aspect, count_values(column.drop_nulls(), aspect), flexible)
    return parts
