"""Time as the stay model sees it: a grid of days, cut into periods, with two ways for a stay to end."""

from dataclasses import replace

import numpy as np

from decursus.arrays import Flags, Floats
from decursus.cox.risksets import RiskSets
from decursus.stay.data.stays import Stays

_MOST_TIMES = 256
_JUST_BEFORE = 0.999
_LEAST_SHARE = 0.001
_EVENTS_PER_PERIOD = 200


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
    days = middles[np.searchsorted(edges, stays.days)]
    entry = np.minimum(stays.follow_up.entry, days * _JUST_BEFORE)
    return replace(stays, follow_up=replace(stays.follow_up, entry=entry, exit=days))


def risk_sets(stays: Stays, event: Flags, early: float = 0) -> RiskSets:
    """Allows for how the export was cut.

    Each event counts by the share of stays that outlast it, to the power `early`. At 1 that is how the
    C-index counts it, since it compares each event with all later ones.
    """
    entry = stays.follow_up.entry
    # A stay that is followed from admission is at risk on day 0 too.
    start = np.where(entry > 0, entry, -1.0) if entry.any() else None
    weights = stays.weights / stays.weights.mean()  # together, the stays hold no more evidence than before
    emphasis = None
    if early and event.any():
        emphasis = (1 - ranks_of(stays)).clip(min=_LEAST_SHARE) ** early
        # On this scale the likelihood's curvature still gives the right standard errors.
        emphasis *= emphasis[event].sum() / (emphasis[event] ** 2).sum()
    return RiskSets(stays.days, event, start=start, weights=weights, emphasis=emphasis)


def ranks_of(stays: Stays) -> Floats:
    """The share of stays that end sooner, and half of ties. A running stay gets the mean of those left."""
    still_in = stays.still_in()
    return 1 - (still_in.at(stays.days) + still_in.just_before(stays.days) * stays.ended) / 2


def causes(stays: Stays) -> list[Flags]:
    """Discharge alive and, if anyone died, death."""
    return [stays.discharged, stays.died] if stays.died.any() else [stays.discharged]


def periods(stays: Stays, event: Flags, most: int) -> list[RiskSets]:
    """The risk sets of up to `most` spans of time, which share the events about equally."""
    count = int(np.clip(event.sum() // _EVENTS_PER_PERIOD, 1, most))
    cuts = np.quantile(stays.days[event], np.arange(1, count) / count, method="lower")
    period = np.searchsorted(np.unique(cuts), stays.days)
    return [risk_sets(stays, event & (period == number)) for number in np.unique(period[event])]
