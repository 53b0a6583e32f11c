"""What share of courses had ended by each time, and how, where not all were followed to their end.

A row is at risk after its `entry`, up to and including its `exit`. An entry of 0 is no late entry, so such a
row is at risk at time 0 too. Every row needs an exit.
"""

from dataclasses import dataclass

import numpy as np

from decursus.arrays import Flags, Floats, Ints
from decursus.follow_up import EVENT, FollowUp


@dataclass(frozen=True, eq=False)
class StepCurve:
    times: Floats  # at which it steps, ascending
    values: Floats  # before the first step, then after each

    def at(self, times: Floats | float) -> Floats:
        return self.values[np.searchsorted(self.times, times, side="right")]

    def just_before(self, times: Floats | float) -> Floats:
        return self.values[np.searchsorted(self.times, times, side="left")]

    def area(self, until: float) -> float:
        """From time 0. Under a Kaplan-Meier curve, this is the mean length with each capped at `until`."""
        edges = np.union1d([0, until], self.times[self.times < until])
        return float(self.at(edges[:-1]) @ np.diff(edges))


def kaplan_meier(follow_up: FollowUp, weights: Floats | None = None) -> StepCurve:
    """The share still going on after each time. The event and a competing end both end a course.

    >>> three = FollowUp(entry=np.zeros(3), exit=np.array([1.0, 2, 3]), cause=np.array([1, 0, 1]))
    >>> kaplan_meier(three).at(np.array([0, 1, 2, 3])).round(2)
    array([1.  , 0.67, 0.67, 0.  ])
    """
    times = np.unique(follow_up.exit[follow_up.ended])
    hazards = _hazards(follow_up, weights, times, follow_up.ended)
    return StepCurve(times, np.append(1, np.cumprod(1 - hazards)))


def aalen_johansen(follow_up: FollowUp, weights: Floats | None = None, cause: int = EVENT) -> StepCurve:
    """The share that has ended in `cause` by each time. After another end, it can no longer happen."""
    going_on = kaplan_meier(follow_up, weights)
    hazards = _hazards(follow_up, weights, going_on.times, follow_up.cause == cause)
    return StepCurve(going_on.times, np.append(0, np.cumsum(going_on.values[:-1] * hazards)))


def at_risk_and_ending(
    follow_up: FollowUp, weights: Floats | None, times: Floats, counted: Flags
) -> tuple[Floats, Floats]:
    """The weight at risk at each of `times`, and the weight that ends then and is `counted`.

    `times` must hold the exit of every counted row.
    """
    first, after_last = _spans(follow_up, times)
    weights = (first < after_last) * (1.0 if weights is None else weights)
    slots = len(times) + 1
    # Summed from the end, so that the few who stay longest are not lost in the rounding of a large total.
    change = np.bincount(after_last, weights, slots) - np.bincount(first, weights, slots)
    ending = np.bincount(after_last, weights * counted, slots)[1:]
    return change[:0:-1].cumsum(dtype=float)[::-1], ending.astype(float)


def greenwood_errors(follow_up: FollowUp, weights: Floats | None = None) -> StepCurve:
    """The standard error of `kaplan_meier`, where a weight counts independent courses."""
    curve = kaplan_meier(follow_up, weights)
    at_risk, ending = at_risk_and_ending(follow_up, weights, curve.times, follow_up.ended)
    steps = _share(ending, at_risk * (at_risk - ending))
    return StepCurve(curve.times, curve.values * np.sqrt(np.append(0, steps.cumsum())))


def jackknife_errors(
    follow_up: FollowUp, weights: Floats, cause: int, clusters: Ints, influence: Floats
) -> StepCurve:
    """The standard error of `aalen_johansen`, by the infinitesimal jackknife.

    The curve F has a slope in each row's weight. Those slopes, times `influence`, are summed within
    `clusters`; the variance is the sum of the squares. With a single cause, it is also Kaplan-Meier's.
    """
    going_on, curve = kaplan_meier(follow_up, weights), aalen_johansen(follow_up, weights, cause)
    times, own, before, share = curve.times, follow_up.cause == cause, going_on.values[:-1], curve.values[1:]
    at_risk, ending = at_risk_and_ending(follow_up, weights, times, follow_up.ended)
    left = np.where(ending < at_risk * (1 - 1e-12), at_risk - ending, 0)
    per_own, per_any = _share(before, at_risk), _share(np.ones(len(times)), left)
    # A slope at time t is a - F(t) b. An end adds to a and b; time at risk takes off what was expected.
    hazard, own_hazard = (_hazards(follow_up, weights, times, each) for each in (follow_up.ended, own))
    a = np.append(0, np.cumsum(per_own * own_hazard + share * per_any * hazard))
    b = np.append(0, np.cumsum(per_any * hazard))
    first, after_last = _spans(follow_up, times)
    rows = np.flatnonzero(first < after_last)
    first, after_last, last = first[rows], after_last[rows], after_last[rows] - 1
    # So a cluster's slope is (its weight at risk, a constant, another) . (F b - a, 1, -F), and those three
    # change only as its rows enter and leave.
    ones, jump = np.ones(len(rows)), follow_up.ended[rows] * per_any[last]
    entering = [ones, a[first], b[first]]
    leaving = [-ones, own[rows] * per_own[last] + share[last] * jump - a[after_last], jump - b[after_last]]
    when, who = np.append(first, last), np.tile(clusters[rows], 2)
    order = np.lexsort((when, who))
    changes = (np.hstack([entering, leaving]) * np.tile(influence[rows], 2))[:, order]
    when, who, totals = when[order], who[order], changes.cumsum(1)
    totals -= (totals - changes)[:, np.searchsorted(who, who)]
    earlier, by_time = totals - changes, np.array([share * b[1:] - a[1:], np.ones(len(times)), -share])
    variance = np.zeros(len(times))
    for i, j in np.ndindex(3, 3):
        products = np.bincount(when, totals[i] * totals[j] - earlier[i] * earlier[j], len(times))
        variance += by_time[i] * by_time[j] * products.cumsum()
    certain = (share == 0) | (share > 1 - 1e-12)  # where all that is left of the sum is rounding
    return StepCurve(times, np.append(0, np.sqrt(np.maximum(variance, 0)) * ~certain))


def _spans(follow_up: FollowUp, times: Floats) -> tuple[Ints, Ints]:
    """Each row is at risk at `times[first:after_last]`."""
    first = np.where(follow_up.entry == 0, 0, np.searchsorted(times, follow_up.entry, side="right"))
    return first, np.searchsorted(times, follow_up.exit, side="right")


def _hazards(follow_up: FollowUp, weights: Floats | None, times: Floats, counted: Flags) -> Floats:
    """At each of `times`, the share of those at risk who end then and are `counted`."""
    at_risk, ending = at_risk_and_ending(follow_up, weights, times, counted)
    return _share(ending, np.maximum(at_risk, ending))


def _share(part: Floats, whole: Floats) -> Floats:
    return np.divide(part, whole, out=np.zeros(len(part)), where=whole > 0)
