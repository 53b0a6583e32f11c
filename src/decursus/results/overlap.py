"""Whether a model may have learned from those who validate it. A run holds no id, so dates must tell."""

from collections.abc import Sequence
from datetime import date
from typing import Literal

import numpy as np

from decursus.arrays import Array, Ints
from decursus.evaluation.privacy import is_few
from decursus.records import Record


class Period(Record):
    """In whole months, or years where few patients fall in the month. An end is null if few do even then."""

    first: date | None
    last: date | None

    def is_before(self, other: "Period") -> bool:
        return self.last is not None and other.first is not None and self.last < other.first


def period_of(moments: Array, patients: Ints) -> Period | None:
    """`moments` are numpy datetimes. One that is blank could have been at any time."""
    if not len(moments) or np.isnat(moments).any():
        return None
    return Period(first=_bound(moments, patients, "first"), last=_bound(moments, patients, "last"))


def spanning(periods: Sequence[Period | None]) -> Period | None:
    if not all(periods):
        return None
    firsts, lasts = [one.first for one in periods if one], [one.last for one in periods if one]
    return Period(
        first=min(filter(None, firsts)) if all(firsts) else None,
        last=max(filter(None, lasts)) if all(lasts) else None,
    )


def are_apart(one: Period | None, other: Period | None) -> bool:
    return one is not None and other is not None and (one.is_before(other) or other.is_before(one))


def _bound(moments: Array, patients: Ints, end: Literal["first", "last"]) -> date | None:
    for unit in "MY":
        periods = moments.astype(f"datetime64[{unit}]")
        outermost = periods.min() if end == "first" else periods.max()
        if not is_few(patients[periods == outermost]):
            day = (
                outermost.astype("datetime64[D]")
                if end == "first"
                else (outermost + 1).astype("datetime64[D]") - 1
            )
            return day.item()
    return None
