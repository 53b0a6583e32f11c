"""What recent stays show of the days to come: how many arrive, how long they stay, and the weekly rhythm."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from decursus.arrays import Flags, Floats, Ints
from decursus.stay.data.census import Census

WEEK = 7
_MOST_WEEKS = 52
_BY_CHANCE = 12.6  # chi-squared with six degrees of freedom, passed one time in twenty
_USUAL_MEMORY, _MEMORIES, _WEEKS_TO_CHOOSE = 0.8, (0.95, 0.9, 0.8, 0.6, 0.4), 12  # a week's weight falls so
_PRIOR_WEEKS, _PRIOR_AT_AGE, _PRIOR_ON_WEEKDAY = 4, 5, 100  # how much data each estimate is shrunk by
_FEWEST_AGES = 60
_ROUNDS = 5


@dataclass(frozen=True)
class RecentStays:
    """Days are counted from today, so yesterday is -1. A day's weekday is its number modulo seven."""

    came: Floats  # of every stay that has begun and has its dates
    left: Floats  # infinite for a stay that goes on
    is_late: Flags  # whether it began later in the day than it is now
    weeks: int  # up to yesterday, for which the table holds every admission

    @classmethod
    def of(cls, census: Census) -> Self:
        """One entry for each row of the census. A stay without both its days is NaN."""
        today = np.floor(census.clock)
        came, left = (census.days_of(times) - today for times in (census.came, census.left))
        came = np.where(np.isnan(left), np.nan, came)
        is_late = (census.clock + census.came - today - came).round(6) > round(census.clock % 1, 6)
        return cls(came, left, is_late, _whole_weeks(came, left))

    def take(self, rows: Flags) -> Self:
        return replace(self, came=self.came[rows], left=self.left[rows], is_late=self.is_late[rows])

    @cached_property
    def _is_recent(self) -> Flags:
        return (self.came >= -WEEK * self.weeks) & (self.came < 0)

    @cached_property
    def _arrived(self) -> Floats:
        """[week, weekday], the latest week last."""
        days = (self.came[self._is_recent] + WEEK * self.weeks).astype(int)
        return np.bincount(days, minlength=WEEK * self.weeks).reshape(-1, WEEK).astype(float)

    def arrivals(self, days: int) -> tuple[Floats, float]:
        """Those expected in the rest of today and on each day after, and their variance over their mean."""
        by_week, by_weekday = self._arrived.sum(1), self._arrived.sum(0)
        memories = _MEMORIES if self.weeks >= _WEEKS_TO_CHOOSE else (_USUAL_MEMORY,)
        levels = min(
            (_smoothed(by_week, memory) for memory in memories),
            key=lambda levels: np.square(by_week[1:] - levels[:-1]).sum(),
        )
        # Past weeks' errors hold chance, drift and the error of the estimate alike.
        errors = np.square(by_week[1:] - levels[:-1]) / max(by_week.mean(), 1)
        dispersion = (errors.sum() + _PRIOR_WEEKS * (1 + 1 / self.weeks)) / (len(errors) + _PRIOR_WEEKS)
        even = np.full(WEEK, by_weekday.mean())
        shape = 1 + _real_share(by_weekday, even) * (by_weekday / np.maximum(even, 1e-9) - 1)
        expected = levels[-1] / WEEK * shape[np.arange(days + 1) % WEEK]
        expected[0] *= self.is_late[self._is_recent].sum() / max(by_week.sum(), 1)
        return expected, float(dispersion)

    @cached_property
    def leaving_rhythm(self) -> Floats:
        """By weekday, the factor on the hazard of leaving. It is 1 unless the rhythm is beyond chance."""
        at_risk, left = self._life_table(_FEWEST_AGES)
        weekdays, rhythm = _weekdays(_FEWEST_AGES), np.ones(WEEK)
        hazard = _hazard_by_age(at_risk, left)

        def by_weekday(counts: Floats) -> Floats:
            return np.bincount(weekdays.ravel(), counts.ravel()).astype(float)

        def expected(factors: Floats) -> Floats:
            return by_weekday(at_risk * -np.expm1(-hazard * factors[weekdays]))

        observed = by_weekday(left)
        real = _real_share(observed, expected(rhythm))
        for _ in range(_ROUNDS):
            rhythm *= (observed + 0.5) / (expected(rhythm) + 0.5)
        return 1 + real * (rhythm / rhythm.mean() - 1)

    def staying(self, days: int, rhythm: Floats) -> Floats:
        """[weekday of admission, day of stay]: the chance of being in at that day's end."""
        ages = max(days + 1, _FEWEST_AGES)
        at_risk, left = self._life_table(ages)
        usual = -np.expm1(-_hazard_by_age(at_risk, left) * rhythm[_weekdays(ages)])
        return np.cumprod(1 - (left + _PRIOR_ON_WEEKDAY * usual) / (at_risk + _PRIOR_ON_WEEKDAY), axis=1)

    def _life_table(self, ages: int) -> tuple[Floats, Floats]:
        """[weekday of admission, day of stay]: those who were in on it, and those who left on it."""
        came, left = self.came[self._is_recent], self.left[self._is_recent]
        last = (np.minimum(left, -1) - came).clip(0, ages)
        cells = (came % WEEK * (ages + 1) + last).astype(int)
        seen, ended = (
            np.bincount(cells, counted, WEEK * (ages + 1)).reshape(WEEK, -1) for counted in (None, left < 0)
        )
        return np.cumsum(seen[:, ::-1], axis=1, dtype=float)[:, :0:-1], ended[:, :ages].astype(float)


def _whole_weeks(came: Floats, left: Floats) -> int:
    """How many weeks back the table holds every admission.

    Before its first discharge, it may hold only the stays that lasted into its period. A stray date can lie
    far earlier, so a long time with no admission also marks the start.
    """
    first = left[left <= 0].min(initial=0)
    days = np.unique(came[(came >= max(first, -WEEK * _MOST_WEEKS)) & (came <= 0)])
    if len(days) < 2:
        return 0
    gaps = np.diff(days)
    breaks = np.flatnonzero(gaps > max(2 * WEEK, 20 * float(np.median(gaps))))
    return int(-days[breaks[-1] + 1 if len(breaks) else 0] // WEEK)


def _smoothed(counts: Floats, memory: float) -> Floats:
    """After each week, the mean of those so far, with less weight on the older ones."""
    weights = memory ** -np.arange(len(counts), dtype=float)
    return np.cumsum(weights * counts) / np.cumsum(weights)


def _real_share(observed: Floats, expected: Floats) -> float:
    """How much of the weekdays' departure from what was expected is more than chance."""
    statistic = (np.square(observed - expected) / np.maximum(expected, 1e-9)).sum()
    return 0.0 if statistic <= _BY_CHANCE else float(1 - (WEEK - 1) / statistic)


def _weekdays(ages: int) -> Ints:
    return (np.arange(WEEK)[:, None] + np.arange(ages)) % WEEK


def _hazard_by_age(at_risk: Floats, left: Floats) -> Floats:
    overall = left.sum() / max(at_risk.sum(), 1)
    chance = (left.sum(0) + _PRIOR_AT_AGE * overall) / (at_risk.sum(0) + _PRIOR_AT_AGE)
    return -np.log1p(-np.minimum(chance, 0.999))
