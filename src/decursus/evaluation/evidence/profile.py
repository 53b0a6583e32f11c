"""Observed over expected events or bed-days for each hospital or ward.

A level's total is taken as a scaled Poisson count. Its variance has two parts: chance, which is learnt from
the spread of similar patients within levels, and the spread that typical levels show beyond that
(Spiegelhalter 2005). Levels that stand far out have no say in what is typical, or one slow hospital would
hide itself and make all the others look quick.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import chdtri, gammainc, gammaincinv, ndtr, ndtri, stdtrit

from decursus.arrays import Array, Flags, Floats, Ints
from decursus.evaluation.evidence.case_mix import Sample, Terms, case_mix_shifts, shifted
from decursus.evaluation.evidence.held_out import Amounts, HeldOut
from decursus.evaluation.evidence.results import Evidence, Funnel, ProfileMethod, ProfileRow, Verdict
from decursus.evaluation.privacy import MIN_PATIENTS, count_patients, is_few, pool_levels
from decursus.notices import notice

_MOST_LEVELS = 500
_FAR_OUT = 3.0  # standard deviations
_FEWEST_FOR_A_MIDDLE, _FEWEST_FOR_SPREAD = 3, 4
_MEDIAN_OF_NORMAL_SIZES = 0.6745
_GRAVE_DOUBT, _MOST_NAMED = 0.4, 10  # a relative standard error of the expected total
_FUNNEL_POINTS = 40
_UNSHOWN = ""  # the rows of no level, or of one that is too small


class Profiled(NamedTuple):
    """The arrays have an entry for each held-out row."""

    column: str
    levels: Array  # None where there is none
    stays: Ints  # a stay's rows come in order of time
    predicted: Floats  # risks or days
    terms: Callable[[Ints], Terms]  # of these rows
    within_hours: float | None = None  # events count only so long after a prediction


class Totals(NamedTuple):
    """By level."""

    observed: Floats
    expected: Floats
    dispersion: Floats  # the variance of `observed` by chance, over `expected`

    def deviations(self, scale: float, spread: float) -> Floats:
        """How far each level lies from `scale` times its expected total, in standard deviations."""
        expected = scale * self.expected
        unit = self.dispersion + spread**2 * expected
        return -ndtri(np.clip(gammainc(self.observed / unit + 0.5, expected / unit), 1e-300, 1 - 1e-16))


def profile(held: HeldOut, profiled: Profiled, folds: Ints) -> Evidence:
    # Later predictions have seen the care that is being judged.
    column, rows = profiled.column, np.sort(np.unique(profiled.stays, return_index=True)[1])
    names, codes = pool_levels(profiled.levels[rows], held.patients[rows], _MOST_LEVELS, drop_few=True)
    groups = {name: rows[codes == code] for code, name in enumerate(names)}
    groups = {name: own for name, own in groups.items() if count_patients(held.patients[own]) >= MIN_PATIENTS}
    found = {name: held.amounts(own) for name, own in groups.items()}
    amounts = {name: own for name, own in found.items() if own is not None and own.totals[1] > 0}
    if len(amounts) < 2 or not any(own.totals[0] for own in amounts.values()):
        notice(f"`{column}` is not profiled: fewer than two of its levels have enough held-out follow-up.")
        return Evidence()
    adjusted, doubts = _by_case_mix(list(amounts.values()), profiled, folds, held.is_binary)
    if unclear := [name for name, doubt in zip(amounts, doubts, strict=True) if doubt > _GRAVE_DOUBT**2]:
        notice(
            f"By `{column}`, {', '.join(unclear[:_MOST_NAMED])} can hardly be judged, since few patients "
            "elsewhere have like inputs. If an input only says where they were treated, `exclude` it."
        )
    observed, expected = np.array([own.totals for own in adjusted]).T
    totals = Totals(
        observed, expected, _dispersions(adjusted) + doubts * expected * observed.sum() / expected.sum()
    )
    scale, spread = typical(totals)
    expected = scale * expected
    low, high = _interval(observed, totals.dispersion + spread**2 * expected) / expected
    figures = dict(
        zip(amounts, np.transpose([observed, expected, observed / expected, low, high]), strict=True)
    )
    withheld = _withheld(held, groups | {_UNSHOWN: np.setdiff1d(rows, np.concatenate([*groups.values()]))})
    lines = [
        _line(name, held.patients[groups[name]], figures.get(name), name in withheld, name in unclear)
        for name in sorted(groups, key=lambda name: (len(name) if name.isdigit() else np.inf, name))
    ]
    method = ProfileMethod(
        column=column,
        counts="events" if held.is_binary else "bed-days",
        within_hours=profiled.within_hours,
        scale=scale,
        spread=spread,
        funnel=_funnel(expected, float(np.median(totals.dispersion)), spread),
    )
    return Evidence(profile=lines, profile_method=method)


def _by_case_mix(
    amounts: Sequence[Amounts], profiled: Profiled, folds: Ints, is_binary: bool
) -> tuple[list[Amounts], Floats]:
    """With what case mix alone leads one to expect, and the relative variance of each total of that."""
    levels, (residuals, weights) = np.zeros(len(folds), int), np.zeros((2, len(folds)))
    overall = np.divide(*np.sum([own.totals for own in amounts], 0))
    for level, own in enumerate(amounts):
        ratio, levels[own.rows] = np.divide(*own.totals), level
        residuals[own.rows] = own.weights * (own.observed - ratio * own.expected)
        growth = max(ratio, overall / 2) * own.expected * (1 - is_binary * own.expected)
        weights[own.rows] = own.weights * growth
    rows = (terms := profiled.terms(np.flatnonzero(weights > 0))).rows
    sample = Sample(levels[rows], folds[rows], profiled.predicted[rows], residuals[rows], weights[rows])
    shifts = case_mix_shifts(terms, sample, len(amounts), is_binary)
    adjusted = [
        own._replace(expected=shifted(own.expected, shift, is_binary))
        for own, shift in zip(amounts, shifts.values, strict=True)
    ]
    # A total of risks moves less than their odds do.
    slopes = [
        1 - is_binary * np.average(own.expected, weights=own.weights * own.expected) for own in adjusted
    ]
    return adjusted, shifts.variances * np.square(slopes)


def typical(totals: Totals) -> tuple[float, float]:
    """A typical level's ratio, and the relative standard deviation of such ratios beyond chance."""
    ratios, usual = totals.observed / totals.expected, np.ones(len(totals.observed), bool)
    if len(ratios) >= _FEWEST_FOR_A_MIDDLE:
        # Small levels' ratios are noisy, and often zero, so they count for less.
        sizes = np.sqrt(totals.expected / totals.dispersion)
        middle = np.quantile(ratios, 0.5, weights=sizes, method="inverted_cdf")
        middle = middle or totals.observed.sum() / totals.expected.sum()

        def excess(spread: float) -> float:
            """By how much the median deviation is above what chance could well give."""
            size = np.quantile(np.abs(totals.deviations(middle, spread)), 0.5, method="lower")
            return float(size - _MEDIAN_OF_NORMAL_SIZES * (1 + 2 / np.sqrt(len(ratios))))

        rough = brentq(excess, 0, 1) if excess(0) > 0 > excess(1) else 0
        usual = np.abs(totals.deviations(middle, rough)) <= _FAR_OUT
    for _ in range(3):  # a level that the rough figures put outside may come back in
        scale, spread = _fitted(Totals(*(part[usual] for part in totals)))
        # A spread that few levels give is itself uncertain.
        reach = stdtrit(usual.sum() - 1, ndtr(_FAR_OUT)) if spread else _FAR_OUT
        usual |= np.abs(totals.deviations(scale, spread)) <= reach
    return scale, spread


def _fitted(totals: Totals) -> tuple[float, float]:
    """Paule and Mandel's estimate. A spread that chance could well give is taken to be none."""
    ratios, freedom = totals.observed / totals.expected, len(totals.observed) - 1
    trust = 1 / totals.dispersion
    overall = float(max(trust @ totals.observed, 0.5 * trust.min()) / (trust @ totals.expected))

    def scale_at(spread: float) -> float:
        weights = 1 / (totals.dispersion / (overall * totals.expected) + spread**2)
        return float(np.average(ratios, weights=weights)) or overall

    def misfit(spread: float) -> float:
        return float(np.square(totals.deviations(scale_at(spread), spread)).sum())

    if freedom + 1 < _FEWEST_FOR_SPREAD or misfit(0) <= chdtri(freedom, 0.05):
        return overall, 0.0
    spread = brentq(lambda one: misfit(one) - freedom, 0, 1) if misfit(1) < freedom else 1.0
    return scale_at(spread), spread


def _dispersions(levels: Sequence[Amounts]) -> Floats:
    """From residuals about each level's own ratio, pooled among patients who expect about as much."""
    level = np.repeat(np.arange(len(levels)), [len(own.weights) for own in levels])
    observed, expected, weights, patients, _ = map(np.concatenate, zip(*levels, strict=True))
    totals = np.bincount(level, weights * expected)
    fitted = expected * (np.bincount(level, weights * observed) / totals)[level]
    residuals = weights * (observed - fitted)
    bands = int(np.clip(np.count_nonzero(observed * weights) // 50, 1, 10))
    band = np.searchsorted(np.quantile(expected, np.arange(1, bands) / bands), expected)
    by_band = np.bincount(band, residuals**2) / np.maximum(np.bincount(band, weights * fitted), 1e-12)
    own = np.bincount(level, weights * expected * by_band[band]) / totals
    # A level that is censored more than others has heavier weights, and so a noisier total.
    heaviness = np.bincount(level, weights**2 * expected) / totals
    by_patient = np.bincount(np.unique(patients * len(levels) + level, return_inverse=True)[1], residuals)
    repeats = np.maximum(1, by_patient @ by_patient / (residuals @ residuals + 1e-12))
    return np.maximum(own * repeats * heaviness / np.average(heaviness, weights=totals), 1e-9)


def _interval(observed: Floats, unit: Floats) -> Floats:
    """Jeffreys's interval for a Poisson count of `observed / unit`, in the units of `observed`."""
    low, high = gammaincinv(observed / unit + 0.5, [[0.025], [0.975]]) * unit
    return np.array([np.minimum(low, observed), high])


def _funnel(expected: Floats, dispersion: float, spread: float) -> Funnel:
    sizes = np.geomspace(0.8 * expected.min(), 1.1 * expected.max(), _FUNNEL_POINTS)
    ratios = np.append(0, np.geomspace(0.01, 100, 400))
    low, high = np.transpose(
        [
            np.interp(
                ndtri([0.025, 0.975]),
                Totals(ratios * size, size, np.array(dispersion)).deviations(1, spread),
                ratios,
            )
            for size in sizes
        ]
    )
    return Funnel(expected=sizes.tolist(), low=low.tolist(), high=high.tolist())


def _withheld(held: HeldOut, groups: Mapping[str, Ints]) -> set[str]:
    """Levels where few had an outcome, and as many more as keep that count from being had by subtraction."""
    if not held.is_binary:  # a sum of bed-days counts no outcome
        return set()

    def patients(side: Flags, name: str) -> Ints:
        return held.patients[groups[name][side[groups[name]]]]

    withheld = {name for name in groups for side in held.sides if is_few(patients(side, name))}
    for side in held.sides:
        counts = {name: count_patients(patients(side, name)) for name in groups}
        if 0 < sum(counts[name] for name in withheld) < MIN_PATIENTS:
            others = [name for name in groups if name not in {*withheld, _UNSHOWN} and counts[name]]
            withheld.update(sorted(others, key=counts.__getitem__)[:1])
    return withheld


def _line(name: str, patients: Ints, figures: Floats | None, withheld: bool, is_unclear: bool) -> ProfileRow:
    observed, expected, ratio, low, high = [np.nan] * 5 if figures is None else figures
    otherwise: Verdict = "cannot be judged" if is_unclear else "as expected"
    verdict: Verdict = "higher" if low > 1 else "lower" if high < 1 else otherwise
    if withheld:
        observed = ratio = low = high = np.nan
    return ProfileRow(
        level=name,
        patients=count_patients(patients),
        observed=observed,
        expected=expected,
        ratio=ratio,
        low=low,
        high=high,
        verdict="not followed" if figures is None else verdict,
    )
