"""Dates and plain numbers as milliseconds from each subject's start.

Milliseconds are whole, so a record at the prediction time is seen whether it was written in hours or days.
"""

from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import polars as pl

from decursus.arrays import Floats, Ints
from decursus.errors import InputError
from decursus.study.durations import HOURS_PER, hours_in
from decursus.tables.parsing.dates import DATES, INSTANT, INSTANTS, LOCAL, NUMBERS, TimeKind, kind_of_times

HOUR = 3_600_000
DAY = 24 * HOUR
_LONGEST = 2.0**53


@dataclass(frozen=True, eq=False)
class Times:
    source: str  # for messages
    kind: TimeKind | None  # None where every time is blank
    values: Floats  # milliseconds since 1970, or the numbers as written; NaN for a blank
    zone: str | None = None  # of dates with an offset

    @property
    def dated(self) -> bool:
        return self.kind in (DATES, INSTANTS)


def times_of(column: pl.Series, source: str) -> Times:
    dtype = column.dtype
    if isinstance(dtype, pl.Datetime):
        values = column.cast(pl.Int64).to_numpy() / {"ms": 1, "us": 1e3, "ns": 1e6}[dtype.time_unit]
    else:
        values = column.to_numpy().astype(np.float64, copy=False)
    return Times(source, kind_of_times(column), values, getattr(dtype, "time_zone", None))


def moment(when: datetime | float, source: str) -> Times:
    if not isinstance(when, datetime):
        return Times(source, NUMBERS, np.array([when], float))
    seconds = (when if when.tzinfo else when.replace(tzinfo=UTC)).timestamp()
    return Times(source, INSTANTS if when.tzinfo else DATES, np.array([round(seconds * 1e3)], float))


def span(duration: str) -> float:
    return float(round(hours_in(duration) * HOUR))


@dataclass(frozen=True, eq=False)
class Clock:
    """A plain number counts from a start that is a date, and shares its scale with one that is a number."""

    unit: str | None
    starts: Times  # by subject; with no kind, everyone starts at 0

    def elapsed(self, times: Times, subjects: Ints) -> Floats:
        """Milliseconds from the start of each subject. NaN where that or the time is blank."""
        if not times.dated:
            counted = self._counted(times)
            return counted - self._counted(self.starts)[subjects] if self.starts.kind == NUMBERS else counted
        if self.starts.kind is None:
            raise InputError(
                f"{times.source} holds dates, and nothing says when each subject started. Name the date "
                "from which time counts as `start` under [subjects]."
            )
        if times.kind != self.starts.kind:
            raise InputError(
                f"{times.source} holds {times.kind}, but {self.starts.source} holds {self.starts.kind}. "
                "Write them alike."
            )
        return times.values - self.starts.values[subjects]

    def written(self, elapsed: Floats, subjects: Ints, kind: TimeKind | None) -> pl.Series:
        """The inverse of `elapsed`, for times of this kind."""
        if kind in (DATES, INSTANTS):
            microseconds = np.rint((elapsed + self.starts.values[subjects]) * 1e3).astype(np.int64)
            return pl.Series("time", microseconds).cast(INSTANT if kind == INSTANTS else LOCAL)
        if self.starts.kind == NUMBERS:
            elapsed = elapsed + self._counted(self.starts)[subjects]
        return pl.Series("time", elapsed / (HOURS_PER[self.unit or "visits"] * HOUR))

    def _counted(self, times: Times) -> Floats:
        if times.kind is None:
            return times.values
        if self.unit is None:
            raise InputError(
                f"{times.source} holds plain numbers. Say what they count at the top of the study, such as "
                f'`time_unit = "hours"`: one of {", ".join(HOURS_PER)}.'
            )
        with np.errstate(over="ignore"):
            counted = np.rint(times.values * (HOURS_PER[self.unit] * HOUR))
        if (too_large := np.abs(counted) > _LONGEST).any():
            raise InputError(
                f"{times.source} holds {times.values[too_large][0]:g}, which is too large for a time in "
                f"{self.unit}. Correct it, or change `time_unit`."
            )
        return counted
