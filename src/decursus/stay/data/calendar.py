"""What a model may learn from the calendar: the admission's weekday, hour and month, but no trend.

Any other date is read as the time from it to admission, so a date of birth is an age.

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
from decursus.columns.names import BIRTH, YEARS_SINCE, says
from decursus.encoding.cells import MISSING, as_cycle, as_numbers
from decursus.errors import InputError
from decursus.notices import notice
from decursus.stay.data.export import Export
from decursus.stay.data.stays import Stays
from decursus.study.durations import HOURS_PER

_YEAR = HOURS_PER["years"] / 24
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
_NO_START = (
    "With no admission date, the years since it are not known. Give that date as `admitted` under [outcome], "
    "or list this one under `keep` to use it as a calendar date."
)


@dataclass(frozen=True)
class DatePart:
    """A predictor that is worked out from the admission date, or from it and another."""

    date: str
    part: Literal["weekday", "hour", "month", "years since"]
    admitted: str
    may_be_later: bool = False  # the study vouches that it is known at admission even then, as a booking is

    @property
    def name(self) -> str:
        return YEARS_SINCE + self.date if self.part == "years since" else f"{self.date} ({self.part})"

    def of(self, columns: pl.DataFrame) -> pl.Series:
        admitted = columns[self.admitted]
        if self.part != "years since":
            return as_cycle(admitted, self.part).replace(MISSING, None).alias(self.name)
        start, other = as_numbers(admitted), as_numbers(columns[self.date])
        # Where either has only a date, they are counted from date to date.
        days = np.where((start % 1 == 0) | (other % 1 == 0), np.floor(start) - np.floor(other), start - other)
        if not self.may_be_later:
            days[days < 0] = np.nan  # it was not known yet
        return pl.Series(self.name, days / _YEAR, nan_to_null=True).round_sig_figs(4)


@dataclass(frozen=True)
class Calendar:
    parts: list[DatePart]
    left_out: dict[str, str]  # the columns that would bring in a trend, and why


def read_calendar(
    stays: Stays,
    admitted: pl.Series | None,
    dates: pl.Series | None,
    starts: Floats,
    export: Export,
    trend: bool,
    keep: Collection[str],
) -> Calendar:
    """`admitted` is the study's time of admission, and `dates` the column of dates that was taken for it."""
    if trend and export.cut_by_discharge:
        raise InputError(
            f"`trend` cannot be learnt from these stays. {export.description} Give an export of all who were "
            "admitted in a period, with the running stays, or leave `trend` out."
        )
    own = {column.name: column for column in (admitted, dates) if column is not None}
    others = [one.name for one in stays.columns if one.dtype.is_temporal() and one.name not in own]
    parts, left_out = _years_since(stays.columns, others, dates, keep)
    if export.cut_by_discharge:
        # The years since one fixed day follow the calendar as the admission date does.
        columns = with_date_parts(stays.columns, parts, dates).drop(part.date for part in parts)
        date_of = {part.name: part.date for part in parts}
        found = {date_of.get(name, name) for name in _stand_ins(columns, starts, stays.days.mean())}
        left_out |= dict.fromkeys(found - set(keep), _FOLLOWS)
        parts = [part for part in parts if part.date not in found - set(keep)]
    for column in () if trend else own.values():
        if column.name in stays.columns:
            cycles, why = _without_trend(column)
            parts = cycles + parts
            left_out[column.name] = why if export.cut_by_discharge else why + _ASK
    return Calendar(parts, left_out)


def source_columns(names: Iterable[str], parts: Sequence[DatePart]) -> list[str]:
    """The columns of a table from which those of a model are read or worked out."""
    sources = {part.name: (part.date, part.admitted) for part in parts}
    return list(dict.fromkeys(source for name in names for source in sources.get(name, (name,))))


def with_date_parts(
    columns: pl.DataFrame, parts: Sequence[DatePart], admitted: pl.Series | None = None
) -> pl.DataFrame:
    """`admitted` is for a study whose admission date is not among its `columns`."""
    sources = columns if admitted is None or admitted.name in columns else columns.with_columns(admitted)
    return columns.hstack([part.of(sources) for part in parts])


def _years_since(
    columns: pl.DataFrame, names: Sequence[str], admitted: pl.Series | None, keep: Collection[str]
) -> tuple[list[DatePart], dict[str, str]]:
    """What to use in place of these dates, and why each is left out."""
    if admitted is None:
        unplaced = [name for name in names if name not in keep]
        for name in unplaced:
            if says(name, BIRTH):  # the leak checks tell of the others
                notice(f"`{name}` is left out, so it gives the model no age. {_NO_START}")
        return [], dict.fromkeys(unplaced, _NO_START)
    parts = [DatePart(name, "years since", admitted.name, may_be_later=name in keep) for name in names]
    for part in parts:
        if part.name in columns:
            raise InputError(f"`{part.date}` gives `{part.name}`, which the table has. Exclude one of them.")
    return parts, {
        part.date: f"It is a date, so it is used as `{part.name}`, at admission." for part in parts
    }


def _without_trend(admitted: pl.Series) -> tuple[list[DatePart], str]:
    """What to use in place of the admission date, and why that is left out."""
    if not admitted.dtype.is_temporal() or not admitted.count():
        return [], "It is the time of admission."
    name, starts = admitted.name, as_numbers(admitted)
    known, parts = starts[~np.isnan(starts)], [DatePart(name, "weekday", name)]
    if (known % 1 > 0).mean() > 0.5:
        parts.append(DatePart(name, "hour", name))
    if np.ptp(np.quantile(known, [0.01, 0.99])) >= _TWO_YEARS:
        parts.append(DatePart(name, "month", name))
    used = " and ".join(", ".join(part.part for part in parts).rsplit(", ", 1))
    return parts, f"It is the admission date, which gives only its {used}."


def _stand_ins(columns: pl.DataFrame, starts: Floats, mean_days: float) -> list[str]:
    """The columns that tell early admissions from late ones, such as a year or a running number.

    Rows must be in no meaningful order.
    """
    rows = np.flatnonzero(~np.isnan(starts))[:_MOST_ROWS]
    if len(rows) < _FEWEST_ROWS:
        return []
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
    return found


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
