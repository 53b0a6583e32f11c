"""Five weighted sums of a stay's terms, each learnt from all the stays.

They are the log hazards of discharge and of death, the same with early events counting for more, and the
rank of the stay's length. Without deaths there are three.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from decursus.arrays import Flags, Floats
from decursus.cox.algebra import invert
from decursus.cox.design import Block, Design
from decursus.cox.likelihood import Likelihood
from decursus.cox.risksets import RiskSets
from decursus.cox.shrinkage import fit_shrunk, prior_variances
from decursus.evaluation.splits import patient_folds
from decursus.stay.data.stays import Stays
from decursus.stay.hazards.timeline import causes, ranks_of, risk_sets

_EARLY = 2
_FOLDS = 5
_ENOUGH_SET_ASIDE = 10_000  # stays; no further fold is fitted once there are this many
_FIRST_VARIANCE = 0.15**2


@dataclass(frozen=True)
class HazardScores:
    """A score looks too good on the stays that it was learnt from, so it is weighed on stays set aside."""

    coefficients: Floats  # score by term; the first are each cause's plain Cox fit
    spreads: Floats  # each score's standard deviation
    set_aside: Flags  # the stays that have `unseen` values
    unseen: Design  # a term for each score, in standard deviations, from a fit without the stay's patient
    optimism: Floats  # score by stay: the value from the fit of all stays less `unseen`, or else 0

    @classmethod
    def fit(cls, design: Design, stays: Stays) -> "HazardScores":
        learners = [
            partial(_hazard_score, design, risk_sets(stays, event, early))
            for early in (0, _EARLY)
            for event in causes(stays)
        ]
        learners.append(partial(_rank_score, design, ranks_of(stays), stays.weights / stays.weights.mean()))
        coefficients = np.array([learn(np.ones(len(stays), dtype=bool)) for learn in learners])
        seen = design.times_each(coefficients)
        spreads = seen.std(axis=1).clip(min=1e-6)
        folds = patient_folds(stays.patients, stays.discharged, _FOLDS, seed=0)
        set_aside, unseen = np.zeros(len(stays), dtype=bool), np.zeros((len(learners), len(stays)))
        for fold in np.unique(folds):
            held = folds == fold
            if set_aside.sum() >= _ENOUGH_SET_ASIDE or held.all():
                break
            set_aside |= held
            for learn, values, spread in zip(learners, unseen, spreads, strict=True):
                score = design.times(learn(~held))
                values[held] = (score[held] - score.mean()) / spread
        optimism = ((seen - seen.mean(axis=1, keepdims=True)) / spreads[:, None] - unseen) * set_aside
        return cls(coefficients, spreads, set_aside, Design.of([Block(unseen)], len(stays)), optimism)

    def combined(self, weights: Floats) -> Floats:
        """The coefficients of the terms, given a weight for each standard deviation of each score."""
        return weights / self.spreads @ self.coefficients


def _hazard_score(design: Design, sets: RiskSets, rows: Flags) -> Floats:
    return fit_shrunk(Likelihood(design, sets.reweighted(rows)), rounds=1).coefficients


def _rank_score(design: Design, ranks: Floats, weights: Floats, rows: Flags) -> Floats:
    """A ridge regression, shrunk in the same way as the Cox fits. Ranks have a variance of 1 / 12."""
    weights = weights * rows
    sums, shortness = design.sums(weights), np.sqrt(12) * (np.average(ranks, weights=weights) - ranks)
    information = design.gram(weights, rough=True) - np.outer(sums, sums) / weights.sum()
    target, block = design.sums(weights * shortness), design.block_of_term
    variances = prior_variances(information, target, block, np.full(len(design.widths), _FIRST_VARIANCE))
    return invert(information + np.diag(1 / variances[block])) @ target
