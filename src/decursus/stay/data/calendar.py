"""What a model may learn from the calendar: the admission's weekday, hour and month, but no trend.

A trend does not carry into next year. In an export of discharges it is not even real: the earliest
admissions are there only because they stayed long, and the latest only because they left soon.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from decursus.arrays import Floats, Ints
from decursus.columns.leaks.association import rank_correlation
from decursus.encoding.cells import MISSING, as_cycle, as_numbers
from decursus.errors import InputError
from decursus.stay.data.export import Export
from decursus.stay.data.stays import Stays

_TWO_YEARS = 700  # days, between the 1st and 99th percentiles
_FEWEST_ROWS, _MOST_ROWS = 30, 20_000
_RISES_WITH_TIME = 0.5  # a rank correlation
_NEAR_IN_TIME = 1 / 400  # as a share of the stays: about a day of a year's
_SET_BY_TIME = 0.25  # how often stays near in time differ, against any two
_LONG_STAYS = 0.025  # the mean, as a share of the period
_ASK = " For a trend, set `trend = true` under [admissions]."
_FOLLOWS = (
    "It follows the calendar. In an export cut by discharge, early admissions are long and late ones short, "
    "so it would seem to predict the stay."
)


@dataclass(frozen=True)
class DatePart:
    """A predictor that is worked out from the admission date, or from it and another."""

    date: str
    part: Literal["weekday", "hour", "month", "days before admission"]
    admitted: str

    @property
    def name(self) -> str:
        return f"{self.date} ({self.part})"

    def of(self, columns: pl.DataFrame) -> pl.Series:
        admitted = columns[self.admitted]
        if self.part == "days before admission":
            start, other = as_numbers(admitted), as_numbers(columns[self.date])
            # A later time was not known yet. Where the admission has only a date, so has the other.
            days = start - np.where(start % 1 == 0, np.floor(other), other)
            return pl.Series(self.name, np.where(days >= 0, days.round(4), np.nan), nan_to_null=True)
        return as_cycle(admitted, self.part).replace(MISSING, None).alias(self.name)


@dataclass(frozen=True)
class Calendar:
    parts: list[DatePart]
    left_out: dict[str, str]  # the columns that would bring in a trend, and why


def read_calendar(
    stays: Stays,
    admitted: Sequence[pl.Series | None],
    starts: Floats,
    export: Export,
    trend: bool,
    keep: Collection[str],
) -> Calendar:
    """`admitted` holds the study's time of admission, and the column of dates that was taken for it."""
    if trend and export.cut_by_discharge:
        raise InputError(
            f"`trend` cannot be learnt from these stays. {export.description} Give an export of all who were "
            "admitted in a period, with the running stays, or leave `trend` out."
        )
    parts: list[DatePart] = []
    left_out = _stand_ins(stays.columns, starts, stays.days.mean()) if export.cut_by_discharge else {}
    left_out = {name: why for name, why in left_out.items() if name not in keep}
    for column in {column.name: column for column in admitted if column is not None and not trend}.values():
        own, replaced = _without_trend(stays.columns, column, keep)
        parts += own
        left_out |= {name: why if export.cut_by_discharge else why + _ASK for name, why in replaced.items()}
    return Calendar(parts, left_out)


def source_columns(names: Iterable[str], parts: Sequence[DatePart]) -> list[str]:
    """The columns of a table from which those of a model are read or worked out."""
    sources = {part.name: (part.date, part.admitted) for part in parts}
    return list(dict.fromkeys(source for name in names for source in sources.get(name, (name,))))


def with_date_parts(columns: pl.DataFrame, parts: Sequence[DatePart]) -> pl.DataFrame:
    return columns.hstack([part.of(columns) for part in parts])


def _without_trend(
    columns: pl.DataFrame, admitted: pl.Series, keep: Collection[str]
) -> tuple[list[DatePart], dict[str, str]]:
    """What to use in place of the admission date and those that move with it, and why each is left out."""
    name, starts = admitted.name, as_numbers(admitted)
    parts, left_out = [], {}
    is_usable = name in columns and admitted.dtype.is_temporal() and admitted.count() > 0
    if is_usable:
        known = starts[~np.isnan(starts)]
        parts.append(DatePart(name, "weekday", name))
        if (known % 1 > 0).mean() > 0.5:
            parts.append(DatePart(name, "hour", name))
        if np.ptp(np.quantile(known, [0.01, 0.99])) >= _TWO_YEARS:
            parts.append(DatePart(name, "month", name))
        used = " and ".join(", ".join(part.part for part in parts).rsplit(", ", 1))
        left_out[name] = f"It is the admission date, which gives only its {used}."
    elif name in columns:
        left_out[name] = "It is the time of admission."
    for column in columns:
        is_other_date = column.dtype.is_temporal() and column.name not in (name, *keep)
        if is_other_date and admitted.dtype.is_temporal() and _rises(as_numbers(column), starts):
            left_out[column.name] = "It moves with the admission date."
            if is_usable:
                parts.append(DatePart(column.name, "days before admission", name))
                left_out[column.name] = "It moves with the admission date, so only the days between are used."
    return parts, left_out


def _stand_ins(columns: pl.DataFrame, starts: Floats, mean_days: float) -> dict[str, str]:
    """The columns that tell early admissions from late ones, such as a year or a running number.

    Rows must be in no meaningful order.
    """
    rows = np.flatnonzero(~np.isnan(starts))[:_MOST_ROWS]
    if len(rows) < _FEWEST_ROWS:
        return {}
    columns, starts = columns[rows], starts[rows]
    # A test that was brought in halfway dates the stays too, but that matters only where they are long.
    blanks_matter = mean_days > _LONG_STAYS * np.ptp(starts)
    found = []
    for column in columns:
        filled = column.is_not_null().to_numpy()
        values = column.drop_nulls().rank("dense").to_numpy().astype(np.int64)
        is_ordered = column.dtype != pl.String or column.cast(pl.Float64, strict=False).count() == len(values)
        if (
            (is_ordered and _rises(values.astype(float), starts[filled]))
            or _is_set_by_time(values, starts[filled], is_ordered)
            or (blanks_matter and _is_set_by_time(filled.astype(np.int64), starts, is_ordered=False))
        ):
            found.append(column.name)
    return dict.fromkeys(found, _FOLLOWS)


def _rises(values: Floats, starts: Floats) -> bool:
    enough = np.count_nonzero(~np.isnan(values + starts)) >= _FEWEST_ROWS
    return bool(enough) and abs(rank_correlation(values, starts)) >= _RISES_WITH_TIME


def _is_set_by_time(values: Ints, starts: Floats, is_ordered: bool) -> bool:
    """Whether stays admitted at about the same time are alike, beyond what the weekday and hour explain."""
    if len(values) < _FEWEST_ROWS:
        return False

    def differences(order: Ints, apart: int) -> Floats:
        gaps = np.abs(values[order[apart:]] - values[order[:-apart]])
        return gaps if is_ordered else np.minimum(gaps, 1)

    near = differences(np.argsort(starts, kind="stable"), max(1, round(_NEAR_IN_TIME * len(values))))
    anywhere = differences(np.argsort(np.floor(starts * 24) % (7 * 24), kind="stable"), 1)
    varies = np.count_nonzero(anywhere) >= _FEWEST_ROWS / 2
    return bool(varies and near.mean() < _SET_BY_TIME * anywhere.mean())
