"""Columns that follow the time of discharge more closely than that of admission, as a billing period does."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from decursus.arrays import Array, Floats, Ints
from decursus.columns.leaks.association import FEWEST_ROWS, NEAR_COPY, groups_by_value, rank_correlation
from decursus.columns.leaks.findings import Cause, Finding, Findings

_DAY = 86_400e6  # microseconds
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
    parts, by_length = list(_date_parts(admitted.filter(dated), days[dated])), _order(days[dated])
    findings = {}
    for column in (one.filter(dated) for one in columns):
        values = numbers[column.name][dated] if column.name in numbers else None
        groups = groups_by_value(column if values is None else pl.Series(values, nan_to_null=True))
        reason = (
            (None if values is None else _equals_part(values, parts))
            or _tells_part(groups, parts, by_length)
            or _is_fixed_by_part(groups, parts, by_length)
        )
        if reason:
            findings[column.name] = Finding(Cause.LATE, reason)
    return findings


def _date_parts(admitted: pl.Series, days: Floats) -> Iterator[_DatePart]:
    left = admitted + pl.Series(days * _DAY).round().cast(pl.Int64).cast(pl.Duration("us"))
    for name, pattern in _PARTS.items():
        before, after = (one.dt.to_string(pattern).cast(pl.Float64).to_numpy() for one in (admitted, left))
        yield _DatePart(name, before, after, _order(before), _order(after))


def _equals_part(values: Floats, parts: list[_DatePart]) -> str | None:
    for part in parts:
        telling = (part.admission != part.discharge) & ~np.isnan(values)
        if telling.sum() >= FEWEST_ROWS and (values == part.discharge)[telling].mean() > 0.7:
            return f"It is the {part.name} of discharge."
    return None


def _tells_part(groups: Ints, parts: list[_DatePart], by_length: Ints) -> str | None:
    """Whether stays with neighbouring values mostly leave in the same month, say.

    They must do so more than they arrive in one, and more than stays of one length do: a ward with long
    stays also sends its patients home late.
    """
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


def _order(values: Array) -> Ints:
    return np.argsort(values, kind="stable")


def _changes(values: Array, order: Ints) -> int:
    """How often a value differs from the one before, with the rows in this order."""
    ordered = values[order]
    return int(np.count_nonzero(ordered[1:] != ordered[:-1]))


def _clearly_fewer(count: int, other: int) -> bool:
    """By over three standard errors."""
    return other - count > max(3 * np.sqrt(count + other), FEWEST_ROWS)
