"""What trees learn from the training rows, and how the stopping rows judge them."""

from typing import Protocol

import numpy as np

from decursus.arrays import Floats
from decursus.evaluation.logistic import Trials
from decursus.evaluation.one_score import OneScoreLoss


class Loss(Protocol):
    def slopes(self, scores: Floats) -> Floats:
        """float32 [first | second derivative, training row]"""

    def stopping(self, scores: Floats) -> float: ...


class HazardLoss:
    """One score for each row, plus `intercepts` for the intervals: those of the round that did best."""

    def __init__(self, train: Trials, stop: Trials) -> None:
        self._train, self._stop = OneScoreLoss(train), OneScoreLoss(stop)
        self.intercepts = self._current = train.usual_logits()
        self.lowest = np.inf

    def slopes(self, scores: Floats) -> Floats:
        """The intercepts take a step too."""
        of_scores, of_intercepts = self._train.derivatives(scores, self._current)
        self._current = self._current - of_intercepts[0] / (2 * of_intercepts[1] + 1)
        return of_scores

    def stopping(self, scores: Floats) -> float:
        loss = self._stop(scores, self._current)
        if loss < self.lowest:
            self.lowest, self.intercepts = loss, self._current
        return loss


class SquaredLoss:
    def __init__(self, train: Floats, stop: Floats) -> None:
        self._train, self._stop = train, stop

    def slopes(self, scores: Floats) -> Floats:
        return np.array([scores - self._train, np.ones(len(scores))], np.float32)

    def stopping(self, scores: Floats) -> float:
        return float(np.mean((scores - self._stop) ** 2))
