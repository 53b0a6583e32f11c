"""Shares and means with intervals that allow for a patient's repeated rows."""

import numpy as np

from decursus.arrays import Flags, Floats, Ints
from decursus.evaluation.bootstrap import estimate
from decursus.evaluation.results import Estimate

Z95 = 1.959963984540054


def mean(values: Floats, patients: Ints, weights: Floats | None = None) -> Estimate:
    weights = np.ones(len(values)) if weights is None else weights
    value, variance = _mean_and_variance(values, patients, weights)
    return estimate(value, value - Z95 * variance**0.5, value + Z95 * variance**0.5)


def proportion(flags: Floats | Flags, patients: Ints, weights: Floats | None = None) -> Estimate:
    """Wilson's interval, on the number of independent rows that the patients are worth."""
    weights = np.ones(len(flags)) if weights is None else weights
    if not weights.any():
        return estimate(np.nan)
    share, variance = _mean_and_variance(flags, patients, weights)
    evenness = weights.sum() ** 2 / (weights @ weights) / len(flags)  # 1 where all weigh the same
    if variance > 1e-20:
        worth = min(share * (1 - share) / variance, evenness * len(flags))
    else:
        worth = evenness * len(np.unique(patients))
    pull = Z95**2 / worth
    middle, reach = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return estimate(share, max((middle - reach) / (1 + pull), 0), min((middle + reach) / (1 + pull), 1))


def _mean_and_variance(values: Floats | Flags, patients: Ints, weights: Floats) -> tuple[float, float]:
    numbers = values.astype(np.float64)
    value = float(np.average(numbers, weights=weights))
    by_patient = np.bincount(np.unique(patients, return_inverse=True)[1], weights * (numbers - value))
    return value, float(by_patient @ by_patient / weights.sum() ** 2)
