"""Columns that name an admission or a patient, and measure nothing."""

import numpy as np
import polars as pl

from decursus.arrays import Floats
from decursus.stay.leaks.length import FEWEST

_DIAGNOSIS = r"(?i)^([a-z]\d\d\.?\w{0,2}|[ev]?\d{3}\.\d{1,2})$"
_TEXT_ROWS, _SHAPE_ROWS = 10_000, 2_000
_NEVER_REPEATS = 0.995  # share of distinct values
_THIN_TAIL, _DEEP_VALLEY = 2.2, 5  # ratios of the gaps between neighbouring values


def identifies(column: pl.Series) -> str | None:
    filled = column.drop_nulls()
    if (
        column.dtype.is_temporal()
        or len(filled) < FEWEST
        or filled.head(1_000).n_unique() < min(len(filled), 1_000) / 2
    ):
        return None
    distinct = filled.n_unique() / len(filled)
    if column.dtype == pl.String:
        # A small table may hold nearly as many diagnoses as rows.
        found = distinct > (0.95 if filled.head(_TEXT_ROWS).str.contains(_DIAGNOSIS).mean() == 1 else 0.5)
        found &= distinct > 0.95 or len(filled) >= 100
    else:
        found = _issued_numbers(filled.to_numpy(), distinct)
    if not found:
        return None
    if distinct > _NEVER_REPEATS:
        return "It looks like an identifier: its values do not repeat."
    return "It looks like an identifier or free text. If it names the patient, give it as `patient`."


def _issued_numbers(values: Floats, distinct: float) -> bool:
    if (values != np.round(values)).any() or np.abs(values).max() >= 2**63:
        return False
    serial = distinct > _NEVER_REPEATS and len(values) ** 2 > 15 * np.ptp(values)
    if serial and np.ptp(values) < 50 * len(values):  # measurements this dense would repeat
        return True
    long = distinct > 0.5 and np.median(values) >= 1e6 and np.gcd.reduce(values.astype(np.int64)) % 5 != 0
    return bool(serial or long) and not _spread_like_amounts(values)


def _spread_like_amounts(values: Floats) -> bool:
    """Amounts thin out towards their largest. Issued numbers stop dead at the last one, or come in blocks."""
    gaps = np.diff(np.log(np.unique(values[values > 0][:_SHAPE_ROWS])))
    if len(gaps) < FEWEST:
        return False
    top = np.sort(gaps[-max(6, len(gaps) * 3 // 100) :])
    # The widest gaps may lead only to a placeholder, such as 99999999.
    tail, middle = top[: len(top) * 9 // 10].mean(), gaps[len(gaps) // 4 : len(gaps) * 3 // 4].mean()
    bands = np.array([band.mean() for band in np.array_split(gaps, min(40, len(gaps) // 15))])
    peaks_around = np.maximum(np.minimum.accumulate(bands), np.minimum.accumulate(bands[::-1])[::-1])
    return bool(tail > _THIN_TAIL * middle and (bands < _DEEP_VALLEY * peaks_around).all())
