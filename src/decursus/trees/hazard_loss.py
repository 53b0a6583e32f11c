"""The loss by which trees learn a hazard: one score for each row, plus one intercept for each interval."""

import numpy as np

from decursus.arrays import Floats
from decursus.evaluation.logistic import Trials
from decursus.special import expit


class HazardLoss:
    """`intercepts` are those of the round that did best on the `stop` rows."""

    def __init__(self, train: Trials, stop: Trials) -> None:
        # Interval by interval, since numpy sums long rows far faster than short ones.
        self._train, self._stop = Trials(*(part.T.copy() for part in train)), stop
        self._events = train.events.sum(1), train.events.sum(0)
        self.intercepts = self._current = train.usual_logits().astype(np.float32)
        self._lowest = np.inf

    def slopes(self, scores: Floats) -> tuple[Floats, Floats]:
        """The first and second derivative for each training row. The intercepts take a step too."""
        hazards = expit(self._current[:, None] + scores.astype(np.float32))
        expected = self._train.at_risk * hazards
        variance = expected * (1 - hazards)
        self._current = self._current + (self._events[1] - expected.sum(1)) / (2 * variance.sum(1) + 1)
        return expected.sum(0) - self._events[0], variance.sum(0)

    def stopping(self, scores: Floats) -> float:
        loss = self._stop.loss(scores.astype(np.float32)[:, None] + self._current)
        if loss < self._lowest:
            self._lowest, self.intercepts = loss, self._current
        return loss
