"""Columns that cannot be known at admission, found by how they behave."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from decursus.arrays import Flags, Floats
from decursus.stay.leaks.dates import (
    admission_dates,
    dates_in_days,
    discharge_times,
    late_dates,
    unplaced_dates,
)
from decursus.stay.leaks.identifiers import identifies
from decursus.stay.leaks.length import (
    FEWEST,
    NEARLY_ALL,
    followers,
    gives_length,
    groups_by_value,
    parts_of_length,
    share_equal,
)

_SAMPLE = 10_000  # rows that a relation is judged on


@dataclass(frozen=True)
class Screening:
    left_out: dict[str, str]  # column to reason
    leaks: list[str]  # those of them that `keep` would bring back
    suspects: dict[str, str]  # columns that stay, but follow the length or a leak more closely than most do
    identifiers: list[str]  # those too that were kept


def screen_columns(
    columns: pl.DataFrame,
    days: Floats,
    discharged: Flags,
    died: Flags,
    admitted: pl.Series | None = None,
    keep: Collection[str] = (),
) -> Screening:
    """Give training rows only, in no meaningful order. Columns in `keep` stay unless they hold nothing."""
    reasons = {column.name: reason for column in columns if (reason := identifies(column))}
    identifiers = list(reasons)
    start = admission_dates(columns, days, admitted)
    if start is not None:
        admitted = start if admitted is None else admitted
        reasons |= late_dates(columns, start)
    endings = {"died": died[:_SAMPLE], "left": (discharged | died)[:_SAMPLE]}
    for column in columns.head(_SAMPLE):
        if column.name not in reasons and (reason := _tells_ending(column, endings)):
            reasons[column.name] = reason
    reasons = _times_of_death(columns, days, died) | reasons

    rows = np.flatnonzero(discharged)[:_SAMPLE]
    sample = [column.gather(rows) for column in columns if not column.dtype.is_temporal()]
    numbers = {column.name: values for column in sample if (values := _as_numbers(column)) is not None}
    if admitted is not None:
        texts = [column for column in sample if column.name not in numbers]
        reasons = discharge_times(numbers, texts, days[rows], admitted.gather(rows)) | reasons
    of_length = {
        column.name: reason
        for column in sample
        if (reason := gives_length(column, numbers.get(column.name), days[rows]))
    }
    near_copies, suspects = followers(numbers, days[rows], [name for name in of_length if name not in keep])
    dates = {name: values[rows] for name, values in dates_in_days(columns).items()}
    # A date that is already left out would stand in for its copy in numbers.
    parts = parts_of_length(
        numbers | {name: dates[name] for name in dates if name not in reasons}, days[rows]
    )
    unplaced = unplaced_dates(columns) if start is None else {}
    reasons = unplaced | near_copies | parts | reasons | of_length

    blank = {column.name: reason for column in columns if (reason := _holds_nothing(column))}
    leaks = [name for name in columns.columns if name in reasons and name not in keep and name not in blank]
    left_out = {name: reasons[name] for name in leaks} | blank
    suspects = {
        name: reason for name, reason in suspects.items() if name not in left_out and name not in keep
    }
    return Screening(left_out, leaks, suspects, identifiers)


def _holds_nothing(column: pl.Series) -> str | None:
    if column.null_count() == len(column):
        return "It is empty in the training rows."
    return (
        "It has the same value in every training row."
        if not column.has_nulls() and column.min() == column.max()
        else None
    )


def _tells_ending(column: pl.Series, endings: dict[str, Flags]) -> str | None:
    few_values = column.head(200).n_unique() <= 30 and column.n_unique() <= len(column) / 10
    groups = groups_by_value(column) if few_values else column.is_null().to_numpy().astype(np.int64)
    for ending, happened in endings.items():
        if (rarer := min(happened.sum(), (~happened).sum())) >= 5 and len(happened) >= 2 * FEWEST:
            sizes, cases = np.bincount(groups), np.bincount(groups, happened)
            if np.minimum(cases, sizes - cases).sum() <= (1 - NEARLY_ALL) * rarer:
                return f"It tells whether the patient {ending}."
            # A cause of death may be blank for some deaths, but only the dead have one.
            if (
                ending == "died"
                and cases[cases >= NEARLY_ALL * sizes].sum() >= max(FEWEST, cases.sum() / 2)
                and rarer == cases.sum()
            ):
                return "It has values that only patients who died have."
    return None


def _times_of_death(columns: pl.DataFrame, days: Floats, died: Flags) -> dict[str, str]:
    """A survival time runs on past discharge, so only deaths show that it holds the length."""
    rows = np.flatnonzero(died)[:_SAMPLE]
    numbers = {c.name: _as_numbers(c) for c in columns[rows] if not c.dtype.is_temporal()}
    return {
        name: "It equals the length of the stays that ended in death."
        for name, values in numbers.items()
        if values is not None and share_equal(values, days[rows])
    }


def _as_numbers(column: pl.Series) -> Floats | None:
    """Digits that were read as a category, such as `03`, count as numbers here."""
    numbers = column.cast(pl.Float64, strict=False)
    return numbers.to_numpy() if numbers.count() >= max(0.9 * column.count(), 1) else None
