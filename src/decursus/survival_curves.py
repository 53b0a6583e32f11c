"""What share of courses had ended by each time, and how, where not all were followed to their end.

A row is at risk after its `entry`, up to and including its `exit`. An entry of 0 is no late entry, so such a
row is at risk at time 0 too. Every row needs an exit.
"""

from dataclasses import dataclass

import numpy as np

from decursus.arrays import Flags, Floats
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


def _hazards(follow_up: FollowUp, weights: Floats | None, times: Floats, counted: Flags) -> Floats:
    """At each of `times`, the share of those at risk who end then and are `counted`."""
    first = np.where(follow_up.entry == 0, 0, np.searchsorted(times, follow_up.entry, side="right"))
    after_last = np.searchsorted(times, follow_up.exit, side="right")
    weights = (first < after_last) * (1.0 if weights is None else weights)
    slots = len(times) + 1
    # Summed from the end, so that the few who stay longest are not lost in the rounding of a large total.
    change = np.bincount(after_last, weights, slots) - np.bincount(first, weights, slots)
    at_risk = change[:0:-1].cumsum()[::-1]
    ending = np.bincount(after_last, weights * counted, slots)[1:]
    return ending / np.where(ending > 0, np.maximum(at_risk, ending), 1)
