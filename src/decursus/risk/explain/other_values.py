"""Gives records other values, without making them look carried forward."""

from dataclasses import replace

import numpy as np

from decursus.arrays import Floats
from decursus.cohort.cohort import Cohort


def with_values(cohort: Cohort, values: Floats) -> Cohort:
    """Each record gets its own of `values`, or keeps what it has where that is NaN.

    Models read an exact repeat as a test that was not done again, which can say much about a patient. So
    where a measure changed and now would not, its last binary digit still does. A flag or a score is left to
    repeat, as it does in most patients.
    """
    new = np.where(np.isnan(values), cohort.values, values).astype(np.float32)
    series = cohort.series_of_records()
    repeats = (np.diff(series) == 0) & (np.diff(new) == 0)
    changes = np.append(0, np.cumsum(repeats & (np.diff(cohort.values) != 0)))
    last_of_repeats = np.flatnonzero(np.append(~repeats, True))[np.append(0, np.cumsum(~repeats))]
    nudged = np.flatnonzero((changes[last_of_repeats] - changes) % 2)
    spreads = _spreads(cohort)[series[nudged] % len(cohort.variables)]
    new[nudged] += (spreads > 0) * np.spacing(np.maximum(np.abs(new[nudged]), spreads))
    return replace(cohort, values=new)


def _spreads(cohort: Cohort) -> Floats:
    """By variable: the width of training's middle half, or 0 if it is no measure."""
    spreads = np.zeros(len(cohort.variables), np.float32)
    for place, one in enumerate(cohort.vocabulary.distributions[: len(spreads)] if cohort.vocabulary else ()):
        if one.quantiles and one.quantiles.are_of_a_measure:
            spreads[place] = one.quantiles.upper - one.quantiles.lower
    return spreads
