"""Takes out of a model's predictions what it learnt of the very hospitals that they are to judge.

A model is never told the hospital, but ward names, home districts, test names and charting habits all hint at
it. So it learns to expect a bad hospital's excess, and that hospital looks ordinary. An input is case mix
only as far as it tells patients apart *within* hospitals. So a regression finds the part of the predictions
that follows the inputs, and swaps it for one with a term for each hospital, whose terms are then dropped.
Whatever a regression cannot express stays as the model had it.
"""

from typing import NamedTuple

import numpy as np

from decursus.arrays import Flags, Floats, Ints
from decursus.cox.design import Design
from decursus.special import expit, logit

_USUAL_EFFECT = 0.2  # of one term, on the log odds or log days: a larger one must be shown by the outcomes
_SUSPICION = 3  # how much of the model's effect a term loses for differing between levels
_NEAREST = 1e-6  # that a risk may come to 0 or 1


class Terms(NamedTuple):
    """What a model could read of some held-out rows."""

    rows: Ints  # ascending
    design: Design
    is_case_mix: Flags  # by term. When and how often things were measured is a hospital's habit.


class Sample(NamedTuple):
    """By row of some `Terms`."""

    levels: Ints  # from 0
    folds: Ints  # each has its own model, and so its own average
    predicted: Floats
    residuals: Floats  # observed less expected at the level's own ratio, weighted for censoring
    weights: Floats  # how fast that expected amount grows with its log odds or log days, weighted likewise


class Shifts(NamedTuple):
    """By level: what to add to its log odds or log days, and the variance of that."""

    values: Floats
    variances: Floats


def shifted(predicted: Floats, shift: float, is_binary: bool) -> Floats:
    return expit(_linked(predicted, True) + shift) if is_binary else predicted * np.exp(shift)


def case_mix_shifts(terms: Terms, sample: Sample, count: int, is_binary: bool) -> Shifts:
    """For `count` levels."""
    design, own = terms.design, np.flatnonzero(terms.is_case_mix)
    linked, residuals, weights = _linked(sample.predicted, is_binary), sample.residuals, sample.weights
    if not design.width or not weights.any():
        return Shifts(np.zeros(count), np.zeros(count))
    folds = _Groups(np.unique(sample.folds, return_inverse=True)[1], weights, sample.folds.max() + 1)
    levels, everyone = _Groups(sample.levels, weights, count), _Groups(0 * sample.levels, weights, 1)
    gram, one_row = design.gram(weights), weights.mean()

    def fitted(slopes: Floats) -> Floats:
        of_all = np.zeros(design.width)
        of_all[own] = slopes
        return design.times(of_all)

    learnt = _solve(folds.within(design, gram), one_row, design.sums(weights * folds.centred(linked)))
    rest = folds.centred(linked - design.times(learnt))

    # The model's own effects are a first guess, which the outcomes then correct.
    within, noise = levels.within(design, gram)[np.ix_(own, own)], residuals @ residuals / weights.sum()
    between = np.diag(everyone.within(design, gram))[own] - np.diag(within)
    guess = _solve(within, _SUSPICION * between + one_row, design.sums(weights * levels.centred(linked))[own])
    pulls = design.sums(residuals + weights * levels.centred(linked - fitted(guess)))[own]
    gaps = (levels.term_means(design) - everyone.term_means(design))[:, own].T
    solved = _solve(within, noise / _USUAL_EFFECT**2 + one_row, np.column_stack([pulls, gaps]))

    change = everyone.centred(fitted(guess + solved[:, 0]) + rest - linked)
    return Shifts(levels.means(change), noise * np.sum(solved[:, 1:] * (within @ solved[:, 1:]), 0))


def _linked(predicted: Floats, is_binary: bool) -> Floats:
    return logit(predicted.clip(_NEAREST, 1 - _NEAREST)) if is_binary else np.log(predicted.clip(_NEAREST))


def _solve(gram: Floats, penalty: Floats | float, sums: Floats) -> Floats:
    return np.linalg.solve(gram + penalty * np.eye(len(gram)), sums)


class _Groups:
    """Weighted means by group."""

    def __init__(self, groups: Ints, weights: Floats, count: int) -> None:
        self._groups, self._weights = groups.astype(np.int64), weights
        self._sizes = np.maximum(np.bincount(groups, weights, count), 1e-12)

    def means(self, numbers: Floats) -> Floats:
        return np.bincount(self._groups, self._weights * numbers, len(self._sizes)) / self._sizes

    def centred(self, numbers: Floats) -> Floats:
        return numbers - self.means(numbers)[self._groups]

    def term_means(self, design: Design) -> Floats:
        totals = np.zeros((len(self._sizes), design.width))
        design.add_by_group(np.arange(design.rows), self._groups, self._weights, totals)
        return totals / self._sizes[:, None]

    def within(self, design: Design, gram: Floats) -> Floats:
        """The terms' weighted cross products, about their groups' means."""
        means = self.term_means(design)
        return gram - means.T @ (self._sizes[:, None] * means)
