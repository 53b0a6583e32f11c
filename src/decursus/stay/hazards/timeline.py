"""Time as the stay model sees it: a grid of days, cut into periods, with two ways for a stay to end."""

from dataclasses import replace

import numpy as np

from decursus.arrays import Flags, Floats
from decursus.cox.risksets import RiskSets
from decursus.stay.data.stays import Stays

_MOST_TIMES = 256

_EVENTS_PER_PERIOD = 300


def on_grid(stays: Stays, most: int = _MOST_TIMES) -> Stays:
    """Where lengths take very many values, each is moved to the median of its bin, to keep curves small."""
    ordered = np.sort(stays.days)
    if np.count_nonzero(np.diff(ordered)) < most:
        return stays
    # Quantiles give fine bins to the many short stays, and even steps keep the long stays' bins narrow.
    shares = np.quantile(ordered, np.linspace(0, 1, most * 3 // 4))
    edges = np.union1d(shares, np.linspace(0, shares[-2], most // 4))
    ends = np.searchsorted(ordered, edges, side="right")
    middles = ordered[np.maximum((np.append(0, ends[:-1]) + ends - 1) // 2, 0)]
    return replace(stays, days=middles[np.searchsorted(edges, stays.days)])


def causes(stays: Stays) -> list[Flags]:
    """Discharge alive and, if anyone died, death."""
    return [stays.discharged, stays.died] if stays.died.any() else [stays.discharged]


def periods(days: Floats, event: Flags, most: int) -> list[RiskSets]:
    """The risk sets of up to `most` spans of time, which share the events about equally."""
    count = int(np.clip(event.sum() // _EVENTS_PER_PERIOD, 1, most))
    cuts = np.quantile(days[event], np.arange(1, count) / count, method="lower")
    period = np.searchsorted(np.unique(cuts), days)
    return [RiskSets(days, event & (period == number)) for number in np.unique(period[event])]
