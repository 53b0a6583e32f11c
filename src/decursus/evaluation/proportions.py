"""Shares and means with intervals that allow for a patient's repeated rows."""

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.evaluation.bootstrap import estimate
from decursus.evaluation.results import Estimate

Z95 = 1.959963984540054


def mean(values: Floats, patients: Ints) -> Estimate:
    value, variance = _mean_and_variance(values, patients)
    return estimate(value, value - Z95 * variance**0.5, value + Z95 * variance**0.5)


def proportion(flags: Floats, patients: Ints) -> Estimate:
    """Wilson's interval, on the number of independent rows that the patients are worth."""
    if not len(flags):
        return estimate(np.nan)
    share, variance = _mean_and_variance(flags, patients)
    worth = min(share * (1 - share) / variance, len(flags)) if variance > 1e-20 else len(np.unique(patients))
    pull = Z95**2 / worth
    middle, reach = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return estimate(share, max((middle - reach) / (1 + pull), 0), min((middle + reach) / (1 + pull), 1))


def _mean_and_variance(values: Floats, patients: Ints) -> tuple[float, float]:
    value = float(np.mean(values, dtype=np.float64))
    by_patient = np.bincount(np.unique(patients, return_inverse=True)[1], values.astype(np.float64) - value)
    return value, float(by_patient @ by_patient) / len(values) ** 2
