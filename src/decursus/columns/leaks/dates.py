"""Dates later than admission, and finding the admission date where the study names none."""

import re
from itertools import permutations

import numpy as np
import polars as pl

from decursus.arrays import Floats
from decursus.columns.leaks.association import FEWEST_ROWS, rank_correlation
from decursus.columns.leaks.findings import Cause, Finding, Findings
from decursus.columns.leaks.length import share_equal
from decursus.columns.names import BIRTH, DISCHARGED, says
from decursus.tables.parsing.dates import days_since_1970, has_times_of_day
from decursus.tables.text import fold_name

_ROUNDING = 1 / 24  # of a length, in days
# A name must say this and nothing more: `icu_admission` and `next_admission` come later.
_ADMISSION = r"adm|admit|admitted|admiss?i[oó]n|admiss[aã]o|arriv(al|ed)|interna[cç][aã]o|ingreso|aufnahme"
_FILLER = r"date|day|time|stamp|dt|dttm|ts|data|hora|fecha|datum|of|on|at|de|hosp|hospital|patient|\W"


def dates_in_days(columns: pl.DataFrame) -> dict[str, Floats]:
    return {column.name: days_since_1970(column) for column in columns if column.dtype.is_temporal()}


def admission_dates(columns: pl.DataFrame, days: Floats, admitted: pl.Series | None) -> pl.Series | None:
    """The study's own; or the dates that lie one stay before others; or those named as the admission's."""
    if admitted is not None and admitted.dtype.is_temporal():
        return admitted
    dates = dates_in_days(columns)
    named = [name for name in dates if _names_admission(name) and columns[name].count()]
    latest = max(named, key=lambda name: np.nanmean(dates[name]), default=None)
    found = _one_stay_before_another(dates, days) or latest
    return None if found is None else columns[found]


def unplaced_dates(columns: pl.DataFrame) -> Findings:
    """With no admission date to go by, a date of discharge looks exactly like one of admission."""
    finding = Finding(
        Cause.UNPLACED,
        "It is a date that may be later than admission.",
        "Give the admission date as `admitted` under [outcome], or list this one under `keep` if it is known "
        "by then.",
    )
    return {c.name: finding for c in columns if c.dtype.is_temporal() and not says(c.name, BIRTH)}


def late_dates(columns: pl.DataFrame, admitted: pl.Series, days: Floats) -> Findings:
    """`days` is NaN for a stay that has not ended."""
    start = days_since_1970(admitted)
    has_only_days = not has_times_of_day(admitted)
    findings = {}
    for name, moments in dates_in_days(columns).items():
        after = moments - start
        if not len(known := after[~np.isnan(after)]):
            continue
        # Where only the day of admission is known, any time on that day may be the admission's.
        share = (known >= 1 if has_only_days else known > 0).mean()
        if share > 0.02:  # fewer are typing errors
            reason = f"It is a date later than admission in {share:.0%} of its rows."
        elif _ends_the_stay(after, days) or ((known > 0).mean() > 0.5 and says(name, DISCHARGED)):
            reason = "It follows the end of the stay, although it falls on the day of admission."
        else:
            continue
        findings[name] = Finding(Cause.LATE, reason)
    return findings


def _ends_the_stay(after: Floats, days: Floats) -> bool:
    """Whether a time, in days after admission, leaves room for the stay before it and moves with its length.

    Late arrivals may stay longer too, but an arrival is not an hour later for each further hour of stay.
    """
    known = ~np.isnan(after + days)
    after, days = after[known], days[known]
    if len(days) < FEWEST_ROWS or not np.ptp(days) or (after >= days - _ROUNDING).mean() < 0.95:
        return False
    slope = np.cov(after, days)[0, 1] / days.var(ddof=1)
    error = (after - slope * days).std() / days.std() / np.sqrt(len(days))
    return bool(slope > max(0.3, 4 * error))


def _one_stay_before_another(dates: dict[str, Floats], days: Floats) -> str | None:
    """A gap that merely follows the length will not do: it may start in mid-stay, as at an operation."""
    best, found, days = 0.0, None, days[:2_000]
    for earlier, later in permutations(list(dates)[:30], 2):
        between = dates[later][:2_000] - dates[earlier][:2_000]
        if (
            (between >= 0).sum() > 9 * (between < 0).sum()
            and share_equal(between, days)
            and (closeness := rank_correlation(between, days)) > best
        ):
            best, found = closeness, earlier
    return found


def _names_admission(name: str) -> bool:
    return re.fullmatch(f"({_FILLER})*({_ADMISSION})({_FILLER})*", fold_name(name)) is not None
