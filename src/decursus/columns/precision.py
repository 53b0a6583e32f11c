"""Whether a column of dates has times of day. New data must have them wherever training did."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from decursus.arrays import Flags, Ints
from decursus.errors import InputError
from decursus.special import bdtrc
from decursus.tables.factorizing import on_all_cores
from decursus.tables.parsing.dates import DAY_MICROSECONDS, formats_of
from decursus.tables.rows import Rows
from decursus.tables.text import first_true

MINUTES = 24 * 60
FEWEST_MIDNIGHTS, LEAST_MIDNIGHT_SHARE = 20, 0.02
_TIMES_AS_COMMON = 3  # as any other minute
_CHANCE = 1e-5


@dataclass(frozen=True)
class Precision:
    midnight_share: float  # of subjects, those whose times all fall at midnight
    has_lone_dates: bool  # whether any cell is written with no time of day

    @property
    def by_day(self) -> bool:
        return self.midnight_share == 1


TIMED = Precision(0, False)


def as_trained(times: pl.Series, trained: Precision | None) -> pl.Series:
    """Where training had days alone, new times of day are dropped."""
    by_day = trained and trained.by_day and isinstance(times.dtype, pl.Datetime)
    return times.dt.truncate("1d") if by_day else times


def is_midnight_no_time(by_minute: Ints) -> bool:
    """From the count of times in each minute of the day. On an hourly chart, midnight is like the rest."""
    fewest = max(FEWEST_MIDNIGHTS, LEAST_MIDNIGHT_SHARE * by_minute.sum())
    return bool(by_minute[0] >= fewest and by_minute[0] > _TIMES_AS_COMMON * by_minute[1:].max())


def lack_time(dates: pl.Series) -> Flags:
    """Which of these are only a day: at a midnight that stands for no time, or all at one time, as 23:59."""
    clock = dates.dt.replace_time_zone(None).dt.epoch("us").drop_nulls().to_numpy() % int(DAY_MICROSECONDS)
    by_minute, lacking = np.bincount(clock // 60_000_000, minlength=MINUTES), np.zeros(len(dates), bool)
    is_fixed = len(clock) >= FEWEST_MIDNIGHTS and not np.ptp(clock)
    if is_fixed or not clock.any() or is_midnight_no_time(by_minute):
        lacking[dates.is_not_null().to_numpy()] = is_fixed | (clock == 0)
    return lacking


class TimesOfDay:
    """Watches one column of dates as its rows are read."""

    def __init__(self) -> None:
        self._dated = self._timed = np.zeros(0, bool)  # by subject
        self._lone_date: InputError | None = None
        self._midnight: InputError | None = None

    def note(self, rows: Rows, column: str, times: pl.Series, subjects: Ints | None = None) -> None:
        """Without `subjects`, each row is one."""
        if not isinstance(times.dtype, pl.Datetime):
            return
        subjects = np.arange(len(times)) if subjects is None else subjects
        local = times.dt.replace_time_zone(None)
        dated = times.is_not_null().to_numpy()
        midnight = (
            on_all_cores(local, lambda time: time == time.dt.truncate("1d")).fill_null(False).to_numpy()
        )
        more = (0, max(0, subjects.max(initial=-1) + 1 - len(self._dated)))
        self._dated, self._timed = np.pad(self._dated, more), np.pad(self._timed, more)
        self._timed[subjects[dated & ~midnight]] = True
        self._dated[subjects[midnight]] = True
        self._dated |= self._timed
        at = np.flatnonzero(midnight)
        advice = "but the model was fitted on times of day. Export the column with its times."
        if len(at) and not self._lone_date and (lone := _first_lone(rows.raw(column).gather(at))) is not None:
            self._lone_date = rows.fault(column, at[lone], f"has no time of day, {advice}")
        if len(at := at[~self._timed[subjects[at]]]) and not self._midnight:
            self._midnight = rows.fault(column, at[0], f"and far too many others are at midnight, {advice}")

    @property
    def precision(self) -> Precision | None:
        """None if the column holds no date."""
        if not self._dated.any():
            return None
        return Precision(float(1 - self._timed.sum() / self._dated.sum()), self._lone_date is not None)

    def require(self, trained: Precision | None) -> None:
        """Stops if times of day were lost: they were left out of a cell, or set to midnight throughout."""
        now = self.precision
        if trained is None or now is None or trained.by_day:
            return
        if self._lone_date and not trained.has_lone_dates:
            raise self._lone_date
        if self._midnight and now.midnight_share >= min(trained.midnight_share + 0.25, 1):
            count, at_midnight = self._dated.sum(), (self._dated & ~self._timed).sum()
            if bdtrc(at_midnight - 1, count, max(trained.midnight_share, 0.01)) < _CHANCE:
                raise self._midnight


def times_of_day(rows: Rows, column: str) -> TimesOfDay:
    """Of a predictor, in a table with one row a subject."""
    found = TimesOfDay()
    found.note(rows, column, rows.predictor(column))
    return found


def _first_lone(cells: pl.Series) -> int | None:
    """The first cell that is written as a date alone. Some types cannot show that."""
    if cells.dtype == pl.Date:
        return 0
    if cells.dtype.is_temporal() or cells.dtype.is_float():
        return None
    text = cells.cast(pl.String)
    clockless = text.filter(~text.str.contains(":", literal=True)).unique(maintain_order=True).head(100)
    lone = [cell for cell in clockless if any("%M" not in form for form in formats_of(cell.strip()).values())]
    return first_true(text.is_in(lone))
