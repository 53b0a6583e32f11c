"""Columns that follow the time of discharge more closely than that of admission, as a billing period does."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from decursus.arrays import Array, Floats, Ints
from decursus.columns.leaks.association import (
    FEWEST_ROWS,
    NEAR_COPY,
    commonest,
    groups_by_value,
    rank_correlation,
    variance_explained,
)
from decursus.columns.leaks.findings import Cause, Finding, Findings
from decursus.tables.parsing.dates import DAY_MICROSECONDS, days_since_1970

_YEAR = 365.25
_PERIOD = 0.5  # the share of the variance of admission dates that the values of a period explain
_YEAR_AND_MONTH = r"(?:^|\D)((?:19|2\d)\d\d)[-/_]?(0[1-9]|1[0-2])(?:\D|$)"
_PARTS = {
    "year and month": "%Y%m",
    "month": "%m",
    "year": "%Y",
    "weekday": "%u",
    "day": "%d",
    "week": "%G%V",
    "date": "%Y%m%d",
}


class _DatePart(NamedTuple):
    """Such as the month, for each stay."""

    name: str
    admission: Floats
    discharge: Floats
    by_admission: Ints  # the stays in the order of that
    by_discharge: Ints


def follow_discharge(
    columns: list[pl.Series], numbers: dict[str, Floats], days: Floats, admitted: pl.Series
) -> Findings:
    """The rows are in no meaningful order, and `numbers` are those of the columns that have any."""
    if not admitted.dtype.is_temporal():
        since = {name: values - admitted.to_numpy() for name, values in numbers.items()}
        late = [name for name in numbers if rank_correlation(since[name], days) >= NEAR_COPY]
        return dict.fromkeys(late, Finding(Cause.LATE, "It is the time of discharge, or near it."))
    dated = admitted.is_not_null().to_numpy()
    admitted, days = admitted.filter(dated), days[dated]
    if len(days) < FEWEST_ROWS:
        return {}
    parts, by_length = list(_date_parts(admitted, days)), _order(days)
    start, findings = days_since_1970(admitted), {}
    for column in (one.filter(dated) for one in columns):
        values = numbers[column.name][dated] if column.name in numbers else None
        groups = groups_by_value(column if values is None else pl.Series(values, nan_to_null=True))
        reason = (
            (None if values is None else _equals_part(values, parts))
            or _tells_part(groups, parts, by_length)
            or _is_fixed_by_part(groups, parts, by_length)
            or _names_later_month(column, values, admitted)
            or _moves_with_length(groups, start, days, parts[-1].by_admission)
        )
        if reason:
            findings[column.name] = Finding(Cause.LATE, reason)
    return findings


def _date_parts(admitted: pl.Series, days: Floats) -> Iterator[_DatePart]:
    left = admitted + pl.Series(days * DAY_MICROSECONDS).round().cast(pl.Int64).cast(pl.Duration("us"))
    for name, pattern in _PARTS.items():
        before, after = (one.dt.to_string(pattern).cast(pl.Float64).to_numpy() for one in (admitted, left))
        yield _DatePart(name, before, after, _order(before), _order(after))


def _equals_part(values: Floats, parts: list[_DatePart]) -> str | None:
    for part in parts:
        telling = (part.admission != part.discharge) & ~np.isnan(values)
        checked = [telling]
        if part.discharge.max(initial=0) < 100:  # among January's discharges, any flag of 1 equals the month
            checked.append((part.discharge != commonest(part.discharge)) & ~np.isnan(values))
        if all(
            rows.sum() >= FEWEST_ROWS and (values == part.discharge)[rows].mean() > 0.7 for rows in checked
        ):
            return f"It is the {part.name} of discharge."
    return None


def _tells_part(groups: Ints, parts: list[_DatePart], by_length: Ints) -> str | None:
    """Whether stays with neighbouring values mostly leave in the same month, say.

    They must do so more than they arrive in one, and more than stays of one length do: a ward with long
    stays also sends its patients home late.
    """
    date = parts[-1]
    with_admission, with_discharge = _changes(groups, date.by_admission), _changes(groups, date.by_discharge)
    if with_admission + np.sqrt(with_admission) < with_discharge:
        return None  # a rota of admitting doctors may happen to line up with the months of discharge
    known = np.flatnonzero(groups)
    by_value, by_length = known[_order(groups[known])], by_length[groups[by_length] > 0]
    for part in parts:
        changes = _changes(part.discharge, by_value)
        if changes <= 0.6 * _changes(part.discharge, known):
            rivals = _changes(part.admission, by_value), _changes(part.discharge, by_length)
            if _clearly_fewer(changes, min(rivals)):
                return f"It follows the {part.name} of discharge more closely than that of admission."
    return None


def _is_fixed_by_part(groups: Ints, parts: list[_DatePart], by_length: Ints) -> str | None:
    """The other way round, as with a flag for a weekend discharge.

    It must hold nearly without exception, since a ward may well do most of its discharges on Fridays.
    """
    with_length = _changes(groups, by_length)
    for part in parts:
        changes = _changes(groups, part.by_discharge)
        if 10 * changes + FEWEST_ROWS <= min(_changes(groups, part.by_admission), with_length):
            return f"It is fixed by the {part.name} of discharge."
    return None


def _names_later_month(column: pl.Series, values: Floats | None, admitted: pl.Series) -> str | None:
    """A month, as `3` or within `B202403`, that lies after the admission's by a number that varies.

    A fiscal month lies after it too, but always by the same number.
    """
    year, month = admitted.dt.year().to_numpy(), admitted.dt.month().to_numpy()
    if values is not None and np.isin(values[~np.isnan(values)], np.arange(1, 13)).all():
        ahead = (values - month) % 12
        if np.sum((values - np.roll(month, 1)) % 12 < 6) > 0.7 * column.count():
            return None  # in a short period, any small number would pass for a month soon after
    else:
        written = column.cast(pl.String).str.extract_groups(_YEAR_AND_MONTH).struct.unnest().cast(pl.Float64)
        ahead = written.to_numpy() @ [12, 1] - (12.0 * year + month)
    ahead = ahead[~np.isnan(ahead)]
    if len(ahead) < max(FEWEST_ROWS, 0.9 * column.count()) or np.mean(ahead == commonest(ahead)) > 0.9:
        return None
    is_later = np.mean((ahead >= 0) & (ahead < 6)) >= 0.9 and np.mean((ahead >= 1) & (ahead < 6)) >= 0.2
    return "It is a month that often lies after the month of admission." if is_later else None


def _moves_with_length(groups: Ints, start: Floats, days: Floats, by_admission: Ints) -> str | None:
    """Whether the values stand for periods, and of two stays that began together the longer has the later.

    This finds a billing period that comes an irregular while after discharge. An admission's own period is
    the same for both stays, however the export was cut.
    """
    rows = by_admission[groups[by_admission] > 0]
    if len(rows) < FEWEST_ROWS:
        return None
    later = _steps_in_time(groups[rows], start[rows])
    longer = np.diff(np.minimum(days[rows], _YEAR / 3))
    if later is None or not longer.any() or later @ longer < 0.2 * (longer @ longer):
        return None
    agreeing = (np.sign(later) * np.sign(longer))[np.abs(later) > 3]
    if agreeing.sum() > max(4.5 * np.sqrt(np.count_nonzero(agreeing)), FEWEST_ROWS):
        return "It marks a period that moves with the date of discharge."
    return None


def _steps_in_time(groups: Ints, start: Floats) -> Floats | None:
    """The days from each row's period to the next row's. None unless the values are periods, or months."""
    if variance_explained(groups, start) >= _PERIOD:
        return np.diff((np.bincount(groups, start) / np.bincount(groups).clip(1))[groups])
    season = np.exp(2j * np.pi * start / _YEAR)
    across, up = season.real, season.imag
    if min(variance_explained(groups, across), variance_explained(groups, up)) < _PERIOD:
        return None
    usual = (np.bincount(groups, across) + 1j * np.bincount(groups, up))[groups]
    return np.angle(usual[1:] * usual[:-1].conj()) / (2 * np.pi) * _YEAR


def _order(values: Array) -> Ints:
    return np.argsort(values, kind="stable")


def _changes(values: Array, order: Ints) -> int:
    """How often a value differs from the one before, with the rows in this order."""
    ordered = values[order]
    return int(np.count_nonzero(ordered[1:] != ordered[:-1]))


def _clearly_fewer(count: int, other: int) -> bool:
    """By over three standard errors."""
    return other - count > max(3 * np.sqrt(count + other), FEWEST_ROWS)
