"""Reads from a table's dates how it was cut.

Each end of the period is a limit either on admissions or on discharges. A limit leaves a gap where the other
dates and the usual lengths say that there should be stays, and the clearer gap tells which it is.
"""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from decursus.arrays import Flags, Floats
from decursus.encoding.cells import as_numbers
from decursus.errors import InputError
from decursus.stay.data.admission_rate import uneven_rate
from decursus.stay.data.export import Export
from decursus.stay.data.stays import Stays
from decursus.study.schema import ExportKind

_CLEAR = 6.0  # a log likelihood ratio; chance gives one as large in about 1 table of 400
_STRAY_SHARE = 0.02  # of stays that may lie beyond either end of the period
_NEGLIGIBLE = 0.001  # a mean stay, as a share of the period
_MINUTE = 1 / 1440

# By whether the period's start, and its end, are limits on the discharge rather than on the admission.
_KINDS: dict[tuple[bool, bool], ExportKind] = {
    (False, False): "admitted",
    (True, True): "discharged",
    (False, True): "admitted and discharged",
    (True, False): "in hospital",
}


def start_days(admitted: pl.Series | None, days: Floats, days_per_unit: float) -> Floats:
    """Each admission in days, on the hospital's own clock. Lengths in whole days count from midnight."""
    if admitted is None:
        return np.full(len(days), np.nan)
    starts = as_numbers(admitted) * (1 if admitted.dtype.is_temporal() else days_per_unit)
    return starts if (days % 1).any() else np.floor(starts)


def find_export(stays: Stays, starts: Floats, dated: bool, stated: ExportKind | None) -> Export:
    """How the table was cut: as `stated`, or else as its dates show.

    Plain numbers may count from each patient's own zero, so nothing is read from those.
    """
    known = ~np.isnan(starts)
    if not (known & stays.ended).any() or not (dated or stated):
        if stated in ("admitted and discharged", "in hospital"):
            raise InputError(
                f'`export = "{stated}"` needs the admission date: give `admitted` under [outcome].'
            )
        return Export(stated, period="in one period")
    starts, days, ended = starts[known], stays.days[known], stays.ended[known]
    ends = starts + days
    middle = np.median(starts + days / 2)
    early, late = (_spread(days[half]) for half in (starts + days / 2 <= middle, starts + days / 2 >= middle))
    first_out = _first_leaving(starts, ends, early, ended)
    last_out = _emptying(starts, _past_the_export(ends, ended), late, ended)
    # With time reversed, the first admission looks like the last discharge, and the last like the first.
    first_in, last_in = _emptying(-ends, -starts, early), _first_leaving(-ends, -starts, late)

    low, high = np.quantile(starts, [0.01, 0.99])
    kind = stated
    if kind is None and np.minimum(days, late[-1]).mean() > _NEGLIGIBLE * (high - low):
        if max(first_out.evidence, last_out.evidence) >= _CLEAR:
            # Admissions may stop some time before discharges do, and then both ends show.
            rival = min(last_in.evidence, max(last_in.evidence / 4, _CLEAR))
            kind = _KINDS[first_out.evidence > first_in.evidence, last_out.evidence > rival]
        elif max(first_in.evidence, last_in.evidence) >= _CLEAR:
            kind = "admitted"
    if kind is None:
        return Export()
    tick = 0.0 if (ends % 1).any() else 1.0  # a date stands for its whole day
    # With no sharp start, steady admissions would have begun 1% of the period before the 1st percentile.
    opened = -first_in.moment if first_in.evidence >= _CLEAR else max(starts.min(), low - (high - low) / 98)
    closed = last_out.moment + tick
    last_admitted = starts[starts <= closed].max() + max(tick, _MINUTE)
    export = {
        "admitted": Export(kind),
        "discharged": Export(kind, discharges=(first_out.moment, closed)),
        "admitted and discharged": Export(kind, (opened, last_admitted), (-np.inf, closed)),
        "in hospital": Export(kind, discharges=(first_out.moment, np.inf)),
    }[kind]
    if kind == "admitted and discharged":
        export = replace(export, rate=uneven_rate(starts, days, opened, last_admitted, closed))
    first = first_out.moment if kind in ("discharged", "in hospital") else opened
    last = last_out.moment if export.cut_by_discharge else starts[starts <= high + (high - low) / 20].max()
    return replace(export, period=f"from {_month(first)} to {_month(last)}" if dated else "in one period")


class _Edge(NamedTuple):
    moment: float
    evidence: float  # the log likelihood ratio of a cut there, against none


def _past_the_export(ends: Floats, ended: Flags) -> Floats:
    """Stays that are censored together, as the table ends, were still running: they outlast every other."""
    if ended.all():
        return ends
    days, counts = np.unique(np.floor(ends[~ended]), return_counts=True)
    exported = days[::-1][counts[::-1].argmax()]
    if exported + 1 < _outermost(ends[ended], latest=True)[-1]:
        return ends
    return np.where(~ended & (ends >= exported - 1), np.inf, ends)


def _spread(days: Floats) -> Floats:
    """A hundred lengths that stand for all."""
    return np.quantile(days, np.linspace(0.005, 0.995, 100), method="nearest")


def _emptying(starts: Floats, ends: Floats, lengths: Floats, ended: Flags | None = None) -> _Edge:
    """A late moment at which nobody is in, or about to come, although many of those admitted should be in."""
    moments = _outermost(ends if ended is None else ends[ended], latest=True)
    starts, ends = np.sort(starts), np.sort(ends)
    admitted = np.searchsorted(starts, moments, "right")
    expected = admitted - np.searchsorted(starts, moments[:, None] - lengths, "right").mean(axis=1)
    seen = np.searchsorted(starts, moments + lengths[-1], "right") - np.searchsorted(ends, moments, "right")
    return _clearest(moments, expected, seen)


def _first_leaving(starts: Floats, ends: Floats, lengths: Floats, ended: Flags | None = None) -> _Edge:
    """An early moment by which nobody has left, although many of those admitted should have."""
    moments = _outermost(ends if ended is None else ends[ended], latest=False)
    starts, ends, long_ago = np.sort(starts), np.sort(ends), moments - lengths[-1]
    should_have_left = np.searchsorted(starts, moments[:, None] - lengths).mean(axis=1)
    expected = should_have_left - np.searchsorted(starts, long_ago)
    return _clearest(moments, expected, np.searchsorted(ends, moments) - np.searchsorted(ends, long_ago))


def _outermost(moments: Floats, latest: bool) -> Floats:
    """Those at which the period could end or start, outermost first. Any beyond it would be strays."""
    count, ordered = 3 + int(_STRAY_SHARE * len(moments)), np.sort(moments)
    return np.unique(ordered[-count:])[::-1] if latest else np.unique(ordered[:count])


def _clearest(moments: Floats, expected: Floats, seen: Floats) -> _Edge:
    """Counts are taken to be Poisson. A cut must hide at least three quarters of what was expected."""
    evidence = expected - seen - seen * np.log(np.maximum(expected, 1) / np.maximum(seen, 1))
    evidence = np.where(seen <= expected / 4, evidence, 0)
    return _Edge(float(moments[evidence.argmax()]), float(evidence.max()))


def _month(days: float) -> str:
    """A report gives no exact date, since the first or last is one patient's."""
    return f"{datetime(1970, 1, 1) + timedelta(days=float(days)):%B %Y}"
