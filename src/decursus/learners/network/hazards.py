"""A network's last step: from a few scores to log odds for each interval and cause."""

import numpy as np

from decursus.arrays import Floats
from decursus.learners.intervals import Intervals


class Hazards:
    """Each cause has a level and, with several intervals, a trend. Rare events could not support more."""

    def __init__(self, intervals: Intervals) -> None:
        count = len(intervals.ends)
        shapes = np.kron(np.array([np.ones(count), intervals.trend])[:count], np.eye(intervals.causes))
        self._shapes, self._layout = shapes.astype(np.float32), (-1, count, intervals.causes)
        self.scores = len(shapes)

    def logits(self, scores: Floats, intercepts: Floats) -> Floats:
        """[point, score] to [point, interval, cause]."""
        return (scores @ self._shapes + intercepts).reshape(self._layout)

    def backward(self, to_logits: Floats) -> tuple[Floats, Floats]:
        """The gradients of the scores and of the intercepts."""
        to_logits = to_logits.reshape(len(to_logits), -1)
        return to_logits @ self._shapes.T, to_logits.sum(0)
