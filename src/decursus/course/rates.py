"""How fast stays end in each interval ahead, and the curves that follow from that. Times are in days."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.evaluation.privacy import MIN_PATIENTS
from decursus.follow_up import COMPETING
from decursus.stay.data.stays import Stays
from decursus.stay.remaining import Remaining
from decursus.survival_curves import aalen_johansen

# Time is cut at these shares of exits: closely in the tail, which decides the mean and the top of the range.
_CUTS = (0.05, 0.12, 0.21, 0.32, 0.44, 0.56, 0.68, 0.79, 0.88, 0.94, 0.98)
_LAST_CUT = 0.998
_CLOSEST = 1.15  # as a ratio, since an interval with hardly any exits has no rate
_STEPS = 12  # of a curve, in each interval
_TAIL = np.geomspace(1, 5, 9)[1:]  # where a curve goes on, in multiples of the last cut
_EVERY_DAY_UNTIL = 90
_MOST_ENDING = 1 - 1e-9


def cuts(days: Floats, patients: Ints, horizons: Sequence[float], whole_days: bool) -> Floats:
    """The ends of the intervals. They are rounded, and stop short of the few patients who stay longest."""
    longest = np.zeros(patients.max() + 1)
    np.maximum.at(longest, patients, days)
    longest = np.sort(longest[longest > 0])
    last = min(longest[-min(MIN_PATIENTS, 1 + len(longest) // 10)], np.quantile(days, _LAST_CUT))
    wanted = [float(f"{cut:.2g}") for cut in (last, *np.quantile(days, _CUTS))]
    if whole_days:
        horizons, wanted = (np.maximum(np.floor(one), 1).tolist() for one in (horizons, wanted))
    ends = [horizon for horizon in horizons if horizon <= wanted[0]]
    for cut in wanted:
        if 0 < cut <= wanted[0] and all(max(cut / end, end / cut) > _CLOSEST for end in ends):
            ends.append(cut)
    return np.unique(ends or [1.0])


class Rates(NamedTuple):
    """Each rate holds throughout its interval, and the last goes on for ever."""

    ends: Floats  # [interval]
    per_day: Floats  # [row, interval]
    fatal: Floats  # [row, interval + 1]: the share of deaths among those who leave in each, and after all
    whole_days: bool  # whether stays end only after whole days

    @classmethod
    def of_curves(cls, ends: Floats, ended: Floats, died: Floats, whole_days: bool) -> Self:
        """From the chance of any end by each of `ends`, and of death by each of them and then ever."""
        ended = np.pad(ended, [(0, 0), (1, 1)], constant_values=(0, 1))
        leaving = np.diff(ended).clip(0)
        among_those_in = leaving[:, :-1] / np.maximum(1 - ended[:, :-2], 1e-15)
        per_day = -np.log1p(-among_those_in.clip(0, _MOST_ENDING)) / np.diff(ends, prepend=0)
        per_day[:, -1] = np.maximum(per_day[:, -1], 1 / ends[-1])  # so that the curve dies away
        fatal = np.diff(died, prepend=0) / np.maximum(leaving, 1e-15)
        return cls(ends, per_day, fatal.clip(0, 1), whole_days)

    @classmethod
    def usual(cls, stays: Stays, whole_days: bool) -> Self:
        """One row, from admission, for a stay of which nothing else is known."""
        ends = cuts(stays.days, stays.patients, (), whole_days)
        ended = 1 - stays.still_in().at(ends)
        died = aalen_johansen(stays.follow_up, stays.weights, COMPETING).at(ends)
        # Too few stay past the last cut for their deaths to be counted apart.
        ever = died[-1] / max(ended[-1], 1e-15)
        return cls.of_curves(ends, ended[None], np.append(died, ever)[None], whole_days)

    def remaining(self, days_so_far: Floats, made: Floats | float, knows_deaths: bool) -> Remaining:
        """Given that each stay has lasted `days_so_far`. The intervals count from day `made` of it."""
        today = np.floor(days_so_far) if self.whole_days else days_so_far
        passed = (today - (np.floor(made) if self.whole_days else made))[:, None]
        before, edges = self._total(passed), self._edges()
        still_in = np.exp(before - self._total(passed + edges))
        # A curve steps in the middle of each cell, which keeps its mean.
        steps = (edges + np.append(0, edges[:-1]) + self.whole_days) / 2
        death = None
        if knows_deaths:
            reached = np.exp(before - self._total(np.maximum(np.append(0, self.ends), passed)))
            death = (-np.diff(reached, append=0) * self.fatal).sum(1)
        return Remaining(days_so_far, today[:, None] + steps, still_in, death)

    def _total(self, days: Floats) -> Floats:
        """[row, day]: the cumulative hazard."""
        starts = np.append(0, self.ends[:-1])
        interval = np.searchsorted(starts, days, "right") - 1
        by_start = np.pad((self.per_day * (self.ends - starts)).cumsum(1)[:, :-1], [(0, 0), (1, 0)])
        rows = np.arange(len(self.per_day))[:, None]
        return by_start[rows, interval] + self.per_day[rows, interval] * (days - starts[interval])

    def _edges(self) -> Floats:
        coarse = np.concatenate([[0], self.ends, self.ends[-1] * _TAIL])
        edges = np.linspace(coarse[:-1], coarse[1:], _STEPS + 1)[1:].T.ravel()
        if not self.whole_days:
            return edges
        return np.union1d(np.ceil(edges), np.arange(1, min(edges[-1], _EVERY_DAY_UNTIL)))
