"""The logistic loss where each row has one score, to which each interval adds its intercept.

The odds are then a product of a row's and an interval's, so few exponentials are needed.
"""

from typing import NamedTuple

import numpy as np

from decursus.arrays import Floats
from decursus.evaluation.logistic import Trials
from decursus.running.compiling import njit

_SUREST = 40.0  # log odds; twice this still has odds in single precision


class Derivatives(NamedTuple):
    """Of the summed loss, as [first | second, ...]."""

    of_scores: Floats
    of_intercepts: Floats


class OneScoreLoss:
    def __init__(self, trials: Trials) -> None:
        self._at_risk = np.ascontiguousarray(trials.at_risk.T, np.float32)
        self._by_row, self._by_interval = (trials.events.sum(axis, np.float64) for axis in (1, 0))

    def __call__(self, scores: Floats, intercepts: Floats) -> float:
        """The cross-entropy, for each row on average."""
        softplus = np.log(1 + _odds(intercepts)[:, None] * _odds(scores))
        total = np.vecdot(self._at_risk, softplus).sum(dtype=np.float64)
        return float(total - self._by_row @ scores - self._by_interval @ intercepts) / len(scores)

    def derivatives(self, scores: Floats, intercepts: Floats) -> Derivatives:
        found = Derivatives(np.zeros((2, len(scores)), np.float32), np.empty((2, len(intercepts))))
        _differentiate(self._at_risk, _odds(scores), intercepts, self._by_row, self._by_interval, *found)
        return found


def _odds(logits: Floats) -> Floats:
    return np.exp(np.minimum(logits, _SUREST, dtype=np.float32))


@njit(cache=True, nogil=True, unroll=False, fastmath=True, error_model="numpy")
def _differentiate(
    at_risk: Floats, odds: Floats, intercepts: Floats, events_by_row: Floats, events_by_interval: Floats,
    of_scores: Floats, of_intercepts: Floats,
) -> None:  # fmt: skip
    for interval in range(len(intercepts)):
        usual_odds = np.float32(np.exp(intercepts[interval]))
        first = second = np.float32(0)
        for row in range(len(odds)):
            spared = np.float32(1) / (np.float32(1) + usual_odds * odds[row])
            expected = at_risk[interval, row] * (usual_odds * odds[row] * spared)
            of_scores[0, row] += expected
            of_scores[1, row] += expected * spared
            first, second = first + expected, second + expected * spared
        of_intercepts[0, interval], of_intercepts[1, interval] = first - events_by_interval[interval], second
    for row in range(len(odds)):
        of_scores[0, row] -= events_by_row[row]
