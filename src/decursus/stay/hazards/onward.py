"""A stay model's curves from a later day, given that the stay has lasted until then."""

from collections.abc import Sequence
from copy import copy

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.stay.hazards.model import StayModel
from decursus.stay.remaining import Remaining

_FARTHEST = 100_000  # days ahead
_WHOLE_DAYS = np.union1d(np.arange(61), np.geomspace(60, _FARTHEST, 200).round())
_ANY_DAYS = np.unique(
    np.concatenate([np.arange(48) / 24, np.arange(16, 169) / 8, np.geomspace(21, _FARTHEST, 150).round(3)])
)
_LARGEST_HAZARD = 700  # exp() of more is 0 anyway, and slow
_NEGLIGIBLE = 1e-300


def counts_whole_days(model: StayModel) -> bool:
    return not (model.times % 1).any()


class Onward:
    """The baseline hazards that lie ahead of some stays. They are shared by any values of their columns.

    Training has too few of the longest stays to show their hazard. So beyond those the hazard stays as it
    was in the second half of the time before, and is lower in proportion for a stay that is older still.
    """

    def __init__(
        self, model: StayModel, days_so_far: Floats, by_date: bool, horizons: Sequence[float] = ()
    ) -> None:
        """`by_date`, all days are whole. The curves are exact at `horizons`, in days ahead."""
        self._model, self._days_so_far = model, days_so_far
        knots, hazards = _smoothed(model, counts_whole_days(model))
        self.last_day = float(knots[-1])  # of those that training shows well
        ahead = np.union1d(_WHOLE_DAYS, np.floor(horizons)) if by_date else np.union1d(_ANY_DAYS, horizons)
        # Those who leave between two points count as leaving in the middle, which keeps the mean right.
        middles = (ahead[:-1] + ahead[1:]) / 2
        self._days = days_so_far[:, None] + (np.ceil(middles) if by_date else middles)

        days = days_so_far[:, None] + ahead
        within = days[:, : np.searchsorted(ahead, self.last_day) + 1]  # later, the baseline is flat
        cumulative = np.stack([np.interp(within, knots, own) for own in hazards], axis=-1)
        self._gains = cumulative[:, 1:] - cumulative[:, :1]  # [row, knot, hazard]
        self._tail_starts = np.maximum(days_so_far, self.last_day)
        self._days_in_tail = np.maximum(days[:, 1:] - self._tail_starts[:, None], 0)
        half = self.last_day / 2
        self._tail_rates = np.array([(own[-1] - np.interp(half, knots, own)) / half for own in hazards])

    def take(self, rows: Ints) -> "Onward":
        part = copy(self)
        for name in ("_days_so_far", "_days", "_gains", "_tail_starts", "_days_in_tail"):
            setattr(part, name, getattr(self, name)[rows])
        return part

    def remaining(self, predictors: Floats, with_death: bool = False) -> Remaining:
        """From `StayModel.predictors` for the same rows."""
        ratios = np.exp(predictors)
        still_in = np.exp(-np.minimum(self._hazard(ratios, self._rates_in_tail(ratios)), _LARGEST_HAZARD))
        death = self.died_by(predictors)[:, -1].round(12) if with_death else None
        return Remaining(self._days_so_far, self._days, still_in, death, self._model.tails)

    def died_by(self, predictors: Floats) -> Floats:
        """[row, knot]. Those who leave in each step are shared as the two hazards are."""
        ratios = np.exp(predictors)
        fatal, rates = ratios * self._model.fatal, self._rates_in_tail(ratios)
        fatal_rates = rates * (fatal @ self._tail_rates) / (ratios @ self._tail_rates + _NEGLIGIBLE)
        hazard, dying = self._hazard(ratios, rates), self._hazard(fatal, fatal_rates)
        shares = np.diff(dying, prepend=0) / np.maximum(np.diff(hazard, prepend=0), _NEGLIGIBLE)
        leaving = -np.diff(np.exp(-np.minimum(hazard, _LARGEST_HAZARD)), prepend=1)
        return np.cumsum(leaving * shares.clip(0, 1), axis=1)

    def _rates_in_tail(self, ratios: Floats) -> Floats:
        """However slow its columns, a stay is not expected to last more than as long again."""
        return np.maximum(ratios @ self._tail_rates * self.last_day, 1) / self._tail_starts

    def _hazard(self, ratios: Floats, tail_rates: Floats) -> Floats:
        """[row, knot], summed from now."""
        hazard, known = self._days_in_tail * tail_rates[:, None], (self._gains @ ratios[:, :, None])[..., 0]
        hazard[:, : known.shape[1]] += known
        hazard[:, known.shape[1] :] += known[:, -1:]
        return hazard


def _smoothed(model: StayModel, is_whole: bool) -> tuple[Floats, Floats]:
    """Days, and [hazard, day] to be joined by straight lines: each step is spread over the days nearest it.

    Otherwise a long stay would have no chance of ending on the days when no training stay did. The last
    step is left out, as it holds all the longest stays.
    """
    times, day = model.times, float(is_whole)
    count = int(np.count_nonzero((times < times[-1]) & (times <= model.horizon)))
    ends = (times[:count] + times[1 : count + 1] - day) / 2
    if not count or ends[-1] <= 0:
        count, ends = len(times), np.append(times[:-1], max(times[-1], 1))
    start = times[0] - 1 if is_whole else max(2 * times[0] - ends[0], 0)
    return np.append(start, ends), np.pad(model.hazards[:, :count], ((0, 0), (1, 0)))
