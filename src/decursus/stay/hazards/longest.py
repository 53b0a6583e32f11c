"""A model's curves step on its training stays' lengths, and the longest of those would identify patients."""

from typing import NamedTuple

import numpy as np

from decursus.arrays import Floats
from decursus.evaluation.privacy import MIN_PATIENTS
from decursus.stay.data.stays import Stays

_MOST_MERGED = 0.05  # of the patients, so that a small cohort keeps the upper end of its 80% range


class LongestStays(NamedTuple):
    """Every length from `first` onward counts as `length`."""

    first: float
    length: float

    @classmethod
    def of(cls, stays: Stays, horizon: float) -> "LongestStays":
        """`length` is their mean, so the expected stay hardly moves."""
        by_patient = np.sort(_longest_of_each_patient(stays))
        merged = by_patient[-int(np.clip(_MOST_MERGED * len(by_patient), 2, MIN_PATIENTS)) :]
        first, second_longest = merged[0], merged[-2:][0]
        # Capped, so that neither the longest stay nor a mistyped date shows through.
        cap = min(second_longest, horizon if horizon > first else 2 * first)
        mean = np.minimum(stays.days[stays.days >= first], cap).mean()
        return cls(float(first), float(max(first, mean.round(1 if (stays.days % 1).any() else 0))))

    def merged(self, days: Floats | float) -> Floats:
        return np.where(days >= self.first, self.length, days)


def _longest_of_each_patient(stays: Stays) -> Floats:
    order = np.argsort(-stays.days, kind="stable")
    return stays.days[order[np.unique(stays.patients[order], return_index=True)[1]]]
