"""Takes out of a model's predictions what it learnt of the very hospitals that they are to judge.

A model is never told the hospital, but ward names, home districts, test names and charting habits all hint at
it. So it learns to expect a bad hospital's excess, and that hospital looks ordinary. An input is case mix
only as far as it tells patients apart *within* hospitals. So a regression finds the part of the predictions
that follows the inputs, and swaps it for one with a term for each hospital, whose terms are then dropped.
Whatever a regression cannot express stays as the model had it.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.cox.design import Block, Design
from decursus.evaluation.proportions import Z95
from decursus.special import expit, logit

_SUSPICION = 3  # how much of the model's effect a habit loses for differing between levels
_NEAREST = 1e-6  # that a risk may come to 0 or 1


class Kind(IntEnum):
    LEVEL = 0  # of a category
    NUMBER = 1  # a standard score
    HABIT = 2  # whether, when and how often something was recorded


_LIKELY_ERRORS = np.array([1.0, 0.2, 0.2])  # by kind: in the model's effect, on the log odds or log days


class Terms(NamedTuple):
    """What a model could read of some held-out rows."""

    rows: Ints  # ascending
    design: Design
    kinds: Ints  # by term

    @classmethod
    def of(cls, rows: Ints, blocks: Sequence[tuple[Kind, Block]]) -> Self:
        design = Design.of([block for _, block in blocks], len(rows))
        return cls(rows, design, np.array([kind for kind, _ in blocks], int)[design.block_of_term])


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
    design, is_habit = terms.design, terms.kinds == Kind.HABIT
    linked, residuals, weights = _linked(sample.predicted, is_binary), sample.residuals, sample.weights
    if not design.width or not weights.any():
        return Shifts(np.zeros(count), np.zeros(count))
    folds = _Groups(sample.folds, weights, sample.folds.max() + 1)
    levels, everyone = _Groups(sample.levels, weights, count), _Groups(0 * sample.levels, weights, 1)
    gram, one_row = design.gram(weights), weights.mean()
    learnt = _solve(folds.within(design, gram), one_row, design.sums(weights * folds.centred(linked)))
    rest = folds.centred(linked - design.times(learnt))

    # The model's own effects are a first guess, which the outcomes then correct.
    within, noise = levels.within(design, gram), residuals @ residuals / weights.sum()
    suspicion = _SUSPICION * is_habit * (np.diag(everyone.within(design, gram)) - np.diag(within))
    guess = _solve(within, suspicion + one_row, design.sums(weights * levels.centred(linked)))
    pulls = design.sums(residuals + weights * levels.centred(linked - design.times(guess)))
    gaps = (levels.term_means(design) - everyone.term_means(design)).T
    penalties = noise / _LIKELY_ERRORS[terms.kinds] ** 2 + one_row
    solved = _solve(within, penalties, np.column_stack([pulls, gaps]))
    effects, reach = guess + solved[:, 0], solved[:, 1:]  # how far each term's pull moves each level
    change = levels.means(everyone.centred(design.times(effects) + rest - linked))

    def variances(reach: Floats) -> Floats:
        """Where no outcome can tell a term from a level, a habit is the level's. All else is in doubt."""
        return noise * np.sum(reach * (within @ reach + (penalties * ~is_habit)[:, None] * reach), 0)

    # Levels are set against those that are known well, or one that is in doubt would put all in doubt.
    known = 1 / (noise / levels.sizes + variances(reach) + _NEAREST)
    reach, gaps = (one - np.average(one, 1, known)[:, None] for one in (reach, gaps))
    # More tests are taken to mean sicker patients. The interval reaches to their meaning only keener staff.
    return Shifts(change, variances(reach) + np.square((effects * is_habit) @ gaps / Z95))


def _linked(predicted: Floats, is_binary: bool) -> Floats:
    return logit(predicted.clip(_NEAREST, 1 - _NEAREST)) if is_binary else np.log(predicted.clip(_NEAREST))


def _solve(gram: Floats, penalty: Floats | float, sums: Floats) -> Floats:
    return np.linalg.solve(gram + penalty * np.eye(len(gram)), sums)


class _Groups:
    """Weighted means by group."""

    def __init__(self, groups: Ints, weights: Floats, count: int) -> None:
        self._groups, self._weights = groups.astype(np.int64), weights
        self.sizes = np.maximum(np.bincount(groups, weights, count), 1e-12)

    def means(self, numbers: Floats) -> Floats:
        return np.bincount(self._groups, self._weights * numbers, len(self.sizes)) / self.sizes

    def centred(self, numbers: Floats) -> Floats:
        return numbers - self.means(numbers)[self._groups]

    def term_means(self, design: Design) -> Floats:
        totals = np.zeros((len(self.sizes), design.width))
        design.add_by_group(np.arange(design.rows), self._groups, self._weights, totals)
        return totals / self.sizes[:, None]

    def within(self, design: Design, gram: Floats) -> Floats:
        """The terms' weighted cross products, about their groups' means."""
        means = self.term_means(design)
        return gram - means.T @ (self.sizes[:, None] * means)
