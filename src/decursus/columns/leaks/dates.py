"""Dates later than admission, and numbers that date the discharge."""

import re
from itertools import permutations

import numpy as np
import polars as pl

from decursus.arrays import Floats, Ints
from decursus.columns.leaks.association import FEWEST_ROWS, NEAR_COPY, groups_by_value, rank_correlation
from decursus.columns.leaks.findings import Cause, Finding, Findings
from decursus.columns.leaks.length import share_equal
from decursus.tables.text import fold_name

_DAY = 86_400e6  # microseconds
_PARTS = {"year": "%Y", "month": "%m", "day": "%d", "weekday": "%u", "year and month": "%Y%m"}
# A name must say this and nothing more: `icu_admission` and `next_admission` come later.
_ADMISSION = r"adm|admit|admitted|admiss?i[oó]n|admiss[aã]o|arriv(al|ed)|interna[cç][aã]o|ingreso|aufnahme"
_BIRTH = r"birth|born|dob|nasc|nascimento|nacimiento|geburts"
_FILLER = r"date|day|time|stamp|dt|dttm|ts|data|hora|fecha|datum|of|on|at|de|hosp|hospital|patient|\W"


def dates_in_days(columns: pl.DataFrame) -> dict[str, Floats]:
    return {
        column.name: column.dt.epoch("us").to_numpy() / _DAY
        for column in columns
        if column.dtype.is_temporal()
    }


def admission_dates(columns: pl.DataFrame, days: Floats, admitted: pl.Series | None) -> pl.Series | None:
    """The study's own; or the dates that lie one stay before others; or those named as the admission's."""
    if admitted is not None and admitted.dtype.is_temporal():
        return admitted
    dates = dates_in_days(columns)
    named = [name for name in dates if _is_named(name, _ADMISSION) and columns[name].count()]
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
    return {c.name: finding for c in columns if c.dtype.is_temporal() and not _is_named(c.name, _BIRTH)}


def late_dates(columns: pl.DataFrame, admitted: pl.Series) -> Findings:
    dates, start = dates_in_days(columns), admitted.dt.epoch("us").to_numpy() / _DAY
    if not np.nansum(start % 1):  # only the day is known, and any time on that day may be the admission's
        start = start + 1 - 1e-6
    findings = {}
    for name, moments in dates.items():
        known = ~np.isnan(moments + start)
        # A few later dates are typing errors.
        if known.any() and (share := (moments > start)[known].mean()) > 0.02:
            findings[name] = Finding(
                Cause.LATE, f"It is a date later than admission in {share:.0%} of its rows."
            )
    return findings


def discharge_times(
    numbers: dict[str, Floats], texts: list[pl.Series], days: Floats, admitted: pl.Series
) -> Findings:
    """The columns that are a part of the discharge date or, where times are numbers, that time itself."""
    if not admitted.dtype.is_temporal():
        since = {name: values - admitted.to_numpy() for name, values in numbers.items()}
        late = [name for name in numbers if rank_correlation(since[name], days) >= NEAR_COPY]
        return dict.fromkeys(late, Finding(Cause.LATE, "It is the time of discharge, or near it."))
    left = admitted + pl.Series(days * _DAY).round().cast(pl.Int64).cast(pl.Duration("us"))
    findings: Findings = {}
    named = {column.name: groups_by_value(column) for column in texts if column.n_unique() <= len(days) / 5}
    for part, pattern in _PARTS.items():
        before, after = (
            dates.dt.to_string(pattern).cast(pl.Float64).to_numpy() for dates in (admitted, left)
        )
        for name, values in numbers.items():
            telling = (before != after) & ~np.isnan(values + before)
            if telling.sum() >= FEWEST_ROWS and (values == after)[telling].mean() > 0.7:
                findings.setdefault(name, Finding(Cause.LATE, f"It is the {part} of discharge."))
        for name, groups in named.items():
            known = (groups > 0) & ~np.isnan(before)
            misses = _misses(groups[known], after[known])
            if 10 * misses + FEWEST_ROWS <= _misses(groups[known], before[known]):
                findings.setdefault(name, Finding(Cause.LATE, f"It names the {part} of discharge."))
    return findings


def _misses(groups: Ints, values: Floats) -> int:
    """The rows that do not have their group's commonest value."""
    distinct, codes = np.unique(values, return_inverse=True)
    cells, counts = np.unique(groups.astype(np.int64) * len(distinct) + codes, return_counts=True)
    commonest = np.zeros(int(groups.max(initial=0)) + 1, np.int64)
    np.maximum.at(commonest, cells // len(distinct), counts)
    return len(groups) - int(commonest.sum())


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


def _is_named(name: str, event: str) -> bool:
    return re.fullmatch(f"({_FILLER})*({event})({_FILLER})*", fold_name(name)) is not None
