"""Runs the checks of a stay study: which columns cannot be known at admission."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from decursus.arrays import Flags, Floats
from decursus.columns.kinds import is_identifier, never_repeats
from decursus.columns.leaks.association import numbers_if_any
from decursus.columns.leaks.copies import followers
from decursus.columns.leaks.dates import (
    admission_dates,
    dates_in_days,
    late_dates,
    unplaced_dates,
)
from decursus.columns.leaks.discharge import follow_discharge
from decursus.columns.leaks.findings import Cause, Finding, Findings
from decursus.columns.leaks.length import gives_length, parts_of_length, times_of_death
from decursus.columns.leaks.outcome import mostly_tells, tells_ending
from decursus.columns.leaks.wording import confirms_a_leak

_SAMPLE = 10_000  # rows that a relation is judged on


@dataclass(frozen=True)
class Screening:
    findings: Findings  # of the columns that are left out
    suspects: dict[str, str]  # columns that stay, but follow the outcome or a leak more closely than most do
    identifiers: list[str]  # whether left out or kept

    @property
    def left_out(self) -> dict[str, str]:
        return {name: str(finding) for name, finding in self.findings.items()}

    @property
    def leaks(self) -> list[str]:
        """The columns that `keep` would bring back."""
        return [name for name, finding in self.findings.items() if finding.cause != Cause.NO_INFORMATION]


def screen_columns(
    columns: pl.DataFrame,
    days: Floats,
    discharged: Flags,
    died: Flags,
    admitted: pl.Series | None = None,
    keep: Collection[str] = (),
) -> Screening:
    """Give training rows only, in no meaningful order. Columns in `keep` stay unless they hold nothing.

    Where several checks find one column, the most telling reason is given: in `a | b`, that is `b`'s.
    """
    identifiers = _each(columns, _identifies)
    start = admission_dates(columns, days, admitted)
    ended, deaths = discharged | died, np.flatnonzero(died)[:_SAMPLE]
    late = {} if start is None else late_dates(columns, start, np.where(ended, days, np.nan))
    endings = _each(columns.head(_SAMPLE), lambda c: tells_ending(c, died[:_SAMPLE], ended[:_SAMPLE]))
    found = times_of_death(columns[deaths], days[deaths]) | endings | identifiers | late

    # Only a stay that ended in discharge shows its whole length.
    rows = np.flatnonzero(discharged)[:_SAMPLE]
    sample, lengths = [one.gather(rows) for one in columns if not one.dtype.is_temporal()], days[rows]
    numbers = {column.name: values for column in sample if (values := numbers_if_any(column)) is not None}
    if (admitted := start if admitted is None else admitted) is not None:
        found = follow_discharge(sample, numbers, lengths, admitted.gather(rows)) | found
    of_length = _each(sample, lambda column: gives_length(column, numbers.get(column.name), lengths))
    near_copies, suspects = followers(numbers, lengths, [name for name in of_length if name not in keep])
    # A date that is already left out would stand in for its copy in numbers, which must be found too.
    dates = {name: values[rows] for name, values in dates_in_days(columns).items() if name not in found}
    parts = parts_of_length(numbers | dates, lengths)
    unplaced = unplaced_dates(columns) if start is None else {}
    for column in columns.head(_SAMPLE):
        if mostly_tells(column, died[:_SAMPLE]):
            suspects[column.name] = "mostly tells who died"
    confirmed = {
        name: Finding(Cause.LATE, f"It {why}, and it is worded as if known only later.")
        for name, why in suspects.items()
        if confirms_a_leak(columns[name])
    }
    found = confirmed | unplaced | near_copies | parts | found | of_length

    left_out = {name: found[name] for name in columns.columns if name in found and name not in keep}
    left_out |= _each(columns, _holds_nothing)
    suspects = {name: why for name, why in suspects.items() if name not in left_out and name not in keep}
    return Screening(left_out, suspects, list(identifiers))


def _each(columns: Iterable[pl.Series], check: Callable[[pl.Series], Finding | None]) -> Findings:
    return {column.name: finding for column in columns if (finding := check(column))}


def _identifies(column: pl.Series) -> Finding | None:
    if not is_identifier(column):
        return None
    if never_repeats(column):
        return Finding(Cause.IDENTIFIER, "It looks like an identifier: its values do not repeat.")
    advice = "If it names the patient, give it as `patient`."
    return Finding(Cause.IDENTIFIER, "It looks like an identifier or free text.", advice)


def _holds_nothing(column: pl.Series) -> Finding | None:
    if column.null_count() == len(column):
        return Finding(Cause.NO_INFORMATION, "It is empty in the training rows.")
    if not column.has_nulls() and column.min() == column.max():
        return Finding(Cause.NO_INFORMATION, "It has the same value in every training row.")
    return None
