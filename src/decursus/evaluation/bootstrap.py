"""95% intervals for any statistic, by resampling whole patients.

A resample is a weight for each row, so a statistic sorts its rows once and every resample is one pass.
"""

from collections.abc import Callable, Mapping

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.evaluation.results import Estimate, Estimates
from decursus.running.jobs import stop_if_cancelled

Statistic = Callable[[Floats], Mapping[str, float]]

# A statistic that more than this share of resamples cannot give has too little data for an interval.
MOST_UNDEFINED = 0.1
FEWEST_RESAMPLES = 200


def resamples_for(rows: int) -> int:
    """Fewer on large cohorts, whose intervals are too narrow for the last digit of their ends to matter."""
    return int(np.clip(10_000_000 // max(rows, 1), FEWEST_RESAMPLES, 1000))


def estimate(value: float, low: float = np.nan, high: float = np.nan) -> Estimate:
    """An interval always holds its value, which rounding or lopsided resamples could leave outside."""
    return Estimate(value=value, low=value if value < low else low, high=value if value > high else high)


def intervals(statistic: Statistic, patients: Ints, seed: int, resamples: int | None = None) -> Estimates:
    """Percentile intervals. The same patients and seed give the same resamples."""
    values = statistic(np.ones(len(patients)))
    draws = _resampled(statistic, patients, seed, resamples or resamples_for(len(patients)))
    return {
        name: estimate(value, *_ends(column))
        for (name, value), column in zip(values.items(), draws.T, strict=True)
    }


def difference(first: Statistic, second: Statistic, patients: Ints, seed: int) -> Estimates:
    """First less second, both measured on each resample."""

    def paired(weights: Floats) -> dict[str, float]:
        others = second(weights)
        return {name: value - others[name] for name, value in first(weights).items()}

    return intervals(paired, patients, seed)


def measure(
    make: Callable[[Ints], Statistic], patients: Ints, seed: int, folds: Ints | None = None
) -> Estimates:
    """Pooled figures with intervals and, given several folds, the mean of each fold's own figure."""
    estimates = intervals(make(np.arange(len(patients))), patients, seed)
    add_fold_means(estimates, lambda rows: make(rows)(np.ones(len(rows))), folds)
    return estimates


def add_fold_means(
    estimates: Estimates, figures_of: Callable[[Ints], Mapping[str, float]], folds: Ints | None
) -> None:
    """A fold that cannot give a figure, such as one with no event, is left out of that figure's mean."""
    if folds is None or len(distinct := np.unique(folds)) < 2:
        return
    by_fold = [figures_of(np.flatnonzero(folds == fold)) for fold in distinct]
    for name in by_fold[0]:
        defined = [figures[name] for figures in by_fold if np.isfinite(figures[name])]
        estimates[name] = Estimate.extending(estimates[name], fold_mean=np.mean(defined) if defined else None)


def bootstrap_deviations(statistic: Statistic, patients: Ints, seed: int) -> dict[str, float]:
    """Each figure's standard deviation, over the resamples that give its interval."""
    names = statistic(np.ones(len(patients)))
    draws = _resampled(statistic, patients, seed, resamples_for(len(patients)))
    return {
        name: _deviation(column) if np.isfinite(_ends(column)[0]) else np.nan
        for name, column in zip(names, draws.T, strict=True)
    }


def fold_deviations(make: Callable[[Ints], Statistic], folds: Ints) -> dict[str, float]:
    """Each figure's standard deviation, over the folds that give its mean."""
    parts = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
    by_fold = [make(rows)(np.ones(len(rows))) for rows in parts]
    return {name: _deviation(np.array([figures[name] for figures in by_fold])) for name in by_fold[0]}


def _deviation(values: Floats) -> float:
    defined = values[np.isfinite(values)]
    return float(defined.std(ddof=1)) if len(defined) > 1 else np.nan


def _resampled(statistic: Statistic, patients: Ints, seed: int, resamples: int) -> Floats:
    """[resample, figure]"""
    distinct, patient_of_row = np.unique(patients, return_inverse=True)
    count, random, draws = len(distinct), np.random.default_rng(seed), []
    for _ in range(resamples):
        stop_if_cancelled()
        times_drawn = np.bincount(random.integers(count, size=count), minlength=count).astype(np.float64)
        draws.append(list(statistic(times_drawn[patient_of_row]).values()))
    return np.array(draws, np.float64)


def _ends(draws: Floats) -> tuple[float, float]:
    defined = draws[np.isfinite(draws)]
    if len(defined) < (1 - MOST_UNDEFINED) * len(draws):
        return np.nan, np.nan
    low, high = np.quantile(defined, [0.025, 0.975], method="weibull")  # unbiased coverage at few resamples
    return low, high
