"""Columns that cross-validation leaves out, though there is clear evidence that they matter.

The size within one standard error of the best drops weak columns, and those that partly repeat a chosen one.
Each adds little, but in a hospital's table they are many.
"""

from collections.abc import Sequence

import numpy as np

from decursus.arrays import Flags, Floats, Ints
from decursus.cox.algebra import invert
from decursus.cox.risksets import RiskSets
from decursus.stay.hazards.flexible import JointFit

_FALSE_SHARE = 0.05  # the false discovery rate
_NULL_TAIL = 0.3  # a column with no effect has a Bayes factor above B with about this chance, divided by B


class ColumnSupport:
    """Each column's log Bayes factor, given all the other columns (the Savage-Dickey ratio)."""

    def __init__(self, joint: JointFit, sets: Sequence[RiskSets], patients: Ints) -> None:
        self._fits, columns = joint.fits, joint.encoding.columns
        owners, block = joint.encoding.owners(), joint.design.block_of_term
        self._terms = [np.flatnonzero(np.array([name in own for own in owners])[block]) for name in columns]
        # An interaction was picked as the best of many, which flatters its columns.
        pairs = np.array([sum(name in pair.columns for pair in joint.encoding.pairs) for name in columns])
        self._costs, self._precisions = pairs * np.log(len(columns)), []
        for fit, own in zip(joint.fits, sets, strict=True):
            posteriors = [fit.inverse[np.ix_(terms, terms)] for terms in self._terms]
            priors = [np.log(fit.variances[block[terms]]).sum() for terms in self._terms]
            self._costs += (np.array(priors) - [np.linalg.slogdet(each)[1] for each in posteriors]) / 2
            inflation = _inflation(own, patients)
            self._precisions.append([invert(each) / inflation for each in posteriors])

    def at(self, scores: Sequence[Floats]) -> Floats:
        """`scores` are each fit's, for the rows as they are or for a bootstrap sample of them."""
        evidence = -self._costs
        for fit, score, precisions in zip(self._fits, scores, self._precisions, strict=True):
            estimate = fit.coefficients + fit.inverse @ (score - fit.point.score)
            for column, (terms, precision) in enumerate(zip(self._terms, precisions, strict=True)):
                evidence[column] += estimate[terms] @ precision @ estimate[terms] / 2
        return evidence


def overlooked(evidence: Floats, chosen: Flags, most: int) -> Ints:
    """Of the columns not chosen, those that pass Benjamini and Hochberg's test, surest first.

    With the chosen ones they come to at most `most`.
    """
    rest = np.flatnonzero(~chosen)
    rest = rest[np.argsort(-evidence[rest].round(4), kind="stable")]
    bars = np.log(_NULL_TAIL * len(rest) / (_FALSE_SHARE * np.arange(1, len(rest) + 1)))
    passed = np.flatnonzero(evidence[rest] > bars).max(initial=-1) + 1
    return rest[: min(passed, most - int(chosen.sum()))]


def _inflation(sets: RiskSets, patients: Ints) -> float:
    """How much the fit overstates its evidence, where a patient's stays are alike or stays carry weights.

    It is taken with no columns, since a fit can learn each patient's traits and so hide that likeness.
    """
    expected = sets.expected(sets.at(np.zeros(len(patients))))
    by_patient = np.bincount(np.unique(patients, return_inverse=True)[1], sets.observed - expected)
    return max(1.0, float(by_patient @ by_patient / max(expected.sum(), 1)))
