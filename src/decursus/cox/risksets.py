"""Who is at risk at each event time, and the partial likelihood of a linear predictor."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from decursus.arrays import Flags, Floats, Ints
from decursus.follow_up import FollowUp
from decursus.running.compiling import njit

Ties = Literal["efron", "breslow"]
_SAME_TIME, _LAST_DIGITS = np.finfo(float).eps ** 0.5, 1e-14  # the first is R's tolerance


@dataclass(frozen=True)
class Risks:
    """The risk sets at one linear predictor.

    So that no outlier can overflow, each set's risks are divided by the largest so far, exp(`shift`).
    Multiplying by `carry` rescales the previous set's sum to this set; it is 0 where they share no row.

    With S the set's risk, E that of its d events, w their mean weight and D = S - E l / d for l below d,
    the columns of `efron` are the sums over l of w times: 1/D, (l/d)/D, 1/D², (l/d)/D², (l/d)²/D².
    """

    log_likelihood: float
    risk: Floats  # each row's, scaled as in the set that it joins
    leaving_risk: Floats  # of the rows that leave, scaled as in the set that they leave
    shift: Floats
    carry: Floats
    efron: Floats


class RiskSets:
    """One set for each event time of each stratum, latest first, so that a row's sets are consecutive.

    Going back in time, a row `joins` at its exit and stays to the end of its stratum. Rows with a late entry
    are the `leavers`, and are out from the set `leaves` on. A row that is never at risk at an event time
    joins a spare last set, which has no events.
    `emphasis` multiplies each event's term of the likelihood. Unlike `weights`, it leaves the sets unchanged.
    """

    def __init__(
        self,
        time: Floats,
        event: Flags,
        *,
        start: Floats | None = None,
        strata: Ints | None = None,
        weights: Floats | None = None,
        emphasis: Floats | None = None,
        ties: Ties = "efron",
    ) -> None:
        self.time, self.start, self.strata, self.ties = time, start, strata, ties
        self.weights = np.ones(len(time)) if weights is None else np.ascontiguousarray(weights, dtype=float)
        self.event = event = event & (self.weights > 0)
        clock, ticks = distinct_times(time if start is None else np.concatenate([time, start]))
        span = len(clock) + 1
        base = 0 if strata is None else strata.astype(np.int64) * span
        # One integer key sorts the sets: by stratum, then latest time first.
        stops = base + len(clock) - 1 - ticks[: len(time)]
        entries = base + len(clock) - 1 - (np.full(len(time), -1) if start is None else ticks[len(time) :])
        if strata is None:
            has_event = np.bincount(stops[event], minlength=span) > 0
            keys, earlier = np.flatnonzero(has_event), has_event.cumsum() - has_event
            joins, leaves = earlier[stops], earlier[entries]
        else:
            keys = np.unique(stops[event])
            joins, leaves = np.searchsorted(keys, stops), np.searchsorted(keys, entries)
        self.count = len(keys)
        self.times, self.set_strata = clock[len(clock) - 1 - keys % span], keys // span
        absent = (joins == leaves) | (self.weights == 0)
        joins[absent] = leaves[absent] = self.count
        size = self.count + 1
        staying = np.bincount(joins[~absent] + 1, minlength=size) - np.bincount(
            leaves[~absent], minlength=size
        )
        self._fresh = staying.cumsum() == 0
        self.joins = joins.astype(np.uint32)
        self.leavers = np.flatnonzero(~self._fresh[leaves])
        self.leaves = leaves[self.leavers].astype(np.uint32)
        self.emphasis = emphasis
        self.observed = self.weights * event * (1.0 if emphasis is None else emphasis)
        self.event_weight = np.bincount(joins, self.observed, size).astype(float)
        self.tied = np.bincount(joins[event], minlength=size)
        if ties == "breslow":
            self.tied = np.minimum(self.tied, 1)

    def take(self, rows: Ints) -> "RiskSets":
        start = None if self.start is None else self.start[rows]
        strata = None if self.strata is None else self.strata[rows]
        return RiskSets(
            self.time[rows],
            self.event[rows],
            start=start,
            strata=strata,
            weights=self.weights[rows],
            emphasis=None if self.emphasis is None else self.emphasis[rows],
            ties=self.ties,
        )

    def reweighted(self, counts: Ints | Flags) -> "RiskSets":
        """With each row taken `counts` times, as in a fold or a bootstrap sample."""
        return RiskSets(
            self.time,
            self.event,
            start=self.start,
            strata=self.strata,
            weights=self.weights * counts,
            emphasis=self.emphasis,
            ties=self.ties,
        )

    def is_like(self, other: "RiskSets") -> bool:
        """Whether both give any linear predictor the same likelihood."""
        parts = ("joins", "leavers", "leaves", "_fresh", "event", "weights", "tied")
        return all(np.array_equal(getattr(self, part), getattr(other, part)) for part in parts)

    def at(self, predictor: Floats) -> Risks:
        size = self.count + 1
        shift, carry, risk = np.full(size, -np.inf), np.zeros(size), np.empty(len(predictor))
        linear = _rescale(predictor, self.joins, self._fresh, self.observed, shift, carry, risk)
        np.exp(risk, out=risk)
        risk *= self.weights
        change, efron, leaving = np.zeros((size, 2)), np.zeros((size, 5)), np.zeros(0)
        if len(self.leavers):
            leaving = np.exp(predictor[self.leavers] - shift[self.leaves]) * self.weights[self.leavers]
            change[:, 0] = -np.bincount(self.leaves, leaving, size)
        logs = _efron(risk, self.joins, self.event, carry, self.tied, self.event_weight, change, efron)
        return Risks(linear - logs, risk, leaving, shift, carry, efron)

    def expected(self, risks: Risks, by_time: Floats | None = None) -> Floats:
        """Each row's expected number of events, with each set's share multiplied by `by_time`."""
        by_time = np.ones(self.count + 1) if by_time is None else by_time
        expected, hazard = np.empty(len(risks.risk)), np.zeros(self.count + 1)
        _expected(risks.risk, self.joins, self.event, risks.carry, risks.efron, by_time, hazard, expected)
        if len(self.leavers):
            left = risks.leaving_risk * hazard[self.leaves]
            expected[self.leavers] = np.maximum(expected[self.leavers] - left, 0)
        return expected

    def log_hazards(self, risks: Risks, sets: slice = slice(-1)) -> Floats:
        """The log of the baseline hazard's step at each of `times`, for a linear predictor of zero."""
        return np.log(risks.efron[sets, 0]) - risks.shift[sets]


def distinct_times(times: Floats) -> tuple[Floats, Ints]:
    """The distinct times, and each time's place among them. 0.1 + 0.2 and 0.3 are one time."""
    whole = times.astype(np.int64) if len(times) and 0 <= times.min() <= times.max() < len(times) else None
    if whole is not None and (whole == times).all():  # whole days need no sorting
        present = np.bincount(whole) > 0
        return np.flatnonzero(present).astype(float), (present.cumsum() - 1)[whole]
    distinct, places = np.unique(times, return_inverse=True)
    # A gap is rounding if it is tiny beside both the time and the usual spread of times, or is in the last
    # digits of either. So neither one far-off time nor a large offset ties times that differ.
    size, spread = np.abs(distinct), np.ptp(np.quantile(distinct, [0.25, 0.75])) if len(distinct) else 0
    rounding = np.maximum(_SAME_TIME * np.minimum(size, spread), _LAST_DIGITS * np.maximum(size, spread))
    new = np.diff(distinct, prepend=-np.inf) > rounding
    return distinct[new], (new.cumsum() - 1)[places]


def ranked(time: Floats, cause: Ints | Flags, start: Floats | None = None) -> tuple[Floats, FollowUp]:
    """The distinct times, and the courses with each time's rank, from 1, in its place.

    So times that the risk sets take as tied are tied here too, and any `start` is a late entry.
    """
    times, ranks = distinct_times(time if start is None else np.append(time, start))
    entries = np.zeros(len(time)) if start is None else ranks[len(time) :] + 1.0
    return times, FollowUp(entries, ranks[: len(time)] + 1.0, cause.astype(np.int64))


@njit(cache=True, nogil=True, _nrt=False, vectorise=False, unroll=False)
def _rescale(
    predictor: Floats,
    joins: Ints,
    fresh: Flags,
    observed: Floats,
    shift: Floats,
    carry: Floats,
    relative: Floats,
) -> float:
    """Fills the last three, and gives the events' sum of `relative`: each predictor less its set's shift."""
    for row in range(len(joins)):
        if predictor[row] > shift[joins[row]]:
            shift[joins[row]] = predictor[row]
    for k in range(1, len(fresh)):
        if fresh[k]:
            continue
        if shift[k] > shift[k - 1]:
            carry[k] = np.exp(shift[k - 1] - shift[k])
        else:
            shift[k], carry[k] = shift[k - 1], 1.0
    linear = 0.0
    for row in range(len(joins)):
        relative[row] = predictor[row] - shift[joins[row]]
        linear += observed[row] * relative[row]
    return linear


@njit(cache=True, nogil=True, _nrt=False, fastmath={"reassoc", "contract", "arcp"}, error_model="numpy")
def _efron(
    risk: Floats,
    joins: Ints,
    event: Flags,
    carry: Floats,
    tied: Ints,
    event_weight: Floats,
    change: Floats,
    efron: Floats,
) -> float:
    """Fills `efron`, and gives the sum of its logs. `change` starts as minus the risk that leaves."""
    for row in range(len(risk)):
        change[joins[row], 0] += risk[row]
        change[joins[row], 1] += risk[row] * event[row]
    at_risk = logs = 0.0
    for k in range(len(carry) - 1):
        at_risk = at_risk * carry[k] + change[k, 0]
        count = tied[k]
        mean, share = event_weight[k] / count, change[k, 1] / at_risk
        logs += event_weight[k] * np.log(at_risk)
        s0, s1, s2, s3, s4 = 1.0, 0.0, 1.0, 0.0, 0.0
        for batch in range(1, count, 32):
            product = 1.0  # logarithms are slow, and a product of 32 such factors cannot underflow
            for tie in range(batch, batch + 32 if batch + 32 < count else count):
                fraction = tie / count
                left = 1 - fraction * share
                product *= left
                inverse = 1 / left
                s0 += inverse
                s1 += fraction * inverse
                s2 += inverse * inverse
                s3 += fraction * inverse * inverse
                s4 += (fraction * inverse) ** 2
            logs += mean * np.log(product)
        once, twice = mean / at_risk, mean / at_risk**2
        efron[k, 0], efron[k, 1] = once * s0, once * s1
        efron[k, 2], efron[k, 3], efron[k, 4] = twice * s2, twice * s3, twice * s4
    return logs


@njit(cache=True, nogil=True, _nrt=False, vectorise=False, unroll=False)
def _expected(
    risk: Floats,
    joins: Ints,
    event: Flags,
    carry: Floats,
    efron: Floats,
    by_time: Floats,
    hazard: Floats,
    expected: Floats,
) -> None:
    for k in range(len(carry) - 2, -1, -1):
        hazard[k] = by_time[k] * efron[k, 0] + carry[k + 1] * hazard[k + 1]
    for row in range(len(risk)):
        k = joins[row]
        expected[row] = risk[row] * (hazard[k] - event[row] * by_time[k] * efron[k, 1])
