"""Occupied beds at the end of each day: those who are in now, and those still to come."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from decursus.arrays import Floats
from decursus.stay.beds.history import WEEK, RecentStays
from decursus.stay.data.census import Census
from decursus.stay.remaining import Remaining

_HALF_RANGE = NormalDist().inv_cdf(0.9)  # standard deviations, for 80%
_SHARED_ERROR = 0.05  # of the current patients' hazards, all at once: no model fits this very week


class Forecast(NamedTuple):
    """One entry for each day, from tomorrow."""

    expected: Floats
    low: Floats
    high: Floats
    of_current: Floats


def staying_on(census: Census, remaining: Remaining, days: int) -> Floats:
    """[patient, day]: the chance of being in at the end of today and of each of so many more days."""
    # Most discharges come in the afternoon, so the rest of today counts by its share of them, not its hours.
    left = census.left[census.left <= 0]
    is_later = (census.clock + left).round(6) % 1 > round(census.clock % 1, 6) + 1e-7
    rest_of_today = 0 if census.by_date or not len(left) else is_later.mean()
    return np.column_stack([remaining.still_in_after(rest_of_today + day) for day in range(days + 1)])


def forecast(history: RecentStays, current: Floats, rhythm: Floats) -> Forecast:
    """`current` is from `staying_on`. `rhythm` is the whole hospital's, since one ward has too few stays."""
    days = np.arange(current.shape[1])
    hazards = np.diff(-np.log(np.maximum(current, 1e-300)), prepend=0)
    hazards = np.cumsum(hazards * rhythm[days % WEEK], axis=1)
    staying = np.exp(-hazards)
    arrivals, dispersion = history.arrivals(len(days) - 1)
    ages = days - days[:, None]  # [day of arrival, day]
    chances = history.staying(len(days), rhythm)[days[:, None] % WEEK, ages.clip(0)] * (ages >= 0)

    expected = staying.sum(0) + arrivals @ chances
    variance = (
        (staying * (1 - staying)).sum(0)
        + np.square(_SHARED_ERROR * (staying * hazards).sum(0))
        + arrivals @ (chances * (1 - chances) + dispersion * chances**2)
    )
    # A count stands for the half unit on each side of it, so these whole ends hold 80% on average.
    reach = _HALF_RANGE * np.sqrt(variance) - 0.5
    low = np.minimum(np.rint(expected - reach), np.floor(expected.round(2))).clip(0)
    high = np.maximum(np.rint(expected + reach), np.ceil(expected.round(2)))
    return Forecast(*(one[1:] for one in (expected, low, high, staying.sum(0))))
