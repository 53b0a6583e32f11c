"""How admissions were spread over a period, judged from an export that holds only the stays that ended."""

from typing import NamedTuple

import numpy as np

from decursus.arrays import Floats
from decursus.special import chdtrc

_PARTS, _FEWEST_IN_A_PART = 10, 20
_SAMPLE, _ROUNDS = 5_000, 200
_CHANCE = 0.001


class AdmissionRate(NamedTuple):
    """A rate that is constant between `moments`."""

    moments: tuple[float, ...]
    shares: tuple[float, ...]  # of admissions, by each moment

    @classmethod
    def steady(cls, first: float, last: float) -> "AdmissionRate":
        return cls((first, last), (0, 1))

    def share_between(self, earliest: Floats, latest: Floats) -> Floats:
        by_latest, by_earliest = (np.interp(one, self.moments, self.shares) for one in (latest, earliest))
        return np.maximum(by_latest - by_earliest, 0)


def uneven_rate(
    starts: Floats, days: Floats, first: float, last: float, closed: float
) -> AdmissionRate | None:
    """None unless it clearly changes between `first` and `last`, as in an epidemic or a new unit.

    A stay is in the export only if it began early enough to end by `closed`. So the rate is fitted by
    the likelihood of each stay's start, given that it began early enough.
    """
    inside = np.flatnonzero((starts >= first) & (starts < last) & (starts + days < closed))
    inside = inside[np.argsort(starts[inside], kind="stable")][:: len(inside) // _SAMPLE + 1]
    starts, days = starts[inside], days[inside]
    if (parts := min(_PARTS, len(starts) // _FEWEST_IN_A_PART)) < 2:
        return None
    moments = np.unique([first, *np.quantile(starts, np.arange(1, parts) / parts, method="lower"), last])
    widths, counts = np.diff(moments), np.histogram(starts, moments)[0]
    room = np.clip((closed - days)[:, None] - moments[:-1], 0, widths)  # [stay, part], in days

    def likelihood(rates: Floats) -> float:
        return float(counts[counts > 0] @ np.log(rates[counts > 0]) - np.log(room @ rates).sum())

    rates = steady = np.ones(len(widths))
    for _ in range(_ROUNDS):
        rates = counts / ((1 / (room @ rates)) @ room)
    if len(widths) < 2 or chdtrc(len(widths) - 1, 2 * (likelihood(rates) - likelihood(steady))) > _CHANCE:
        return None
    shares = np.append(0, np.cumsum(rates * widths))
    return AdmissionRate(tuple(moments.tolist()), tuple((shares / shares[-1]).tolist()))
