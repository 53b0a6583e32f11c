"""Weighs several learners' log odds into one calibrated set."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.evaluation.logistic import Trials, fit_logistic
from decursus.learners.intervals import Intervals

_MOST_ROWS = 100_000
_STRETCH_PENALTY, _SHIFT_PENALTY = 4.0, 32.0


class Blend(NamedTuple):
    intercepts: Floats  # [interval, cause]
    weights: Floats  # [interval, cause, learner, cause that the learner speaks of]

    @classmethod
    def usual(cls, intervals: Intervals, shares: Sequence[float]) -> Self:
        own = np.einsum("cd,m->cmd", np.eye(intervals.causes), np.divide(shares, sum(shares)))
        return cls(np.zeros((len(intervals.ends), intervals.causes)), np.array([own] * len(intervals.ends)))

    @classmethod
    def fitted(
        cls, logits: Floats, trials: Trials, patients: Ints, intervals: Intervals, shares: Sequence[float]
    ) -> Self:
        """From `logits[learner, row, interval, cause]` for rows that the learners did not train on.

        With few events the weights stay near the usual `shares`. A patient's rows say much the same, so
        together they count as one.
        """
        rows = np.arange(0, len(patients), 1 + len(patients) // _MOST_ROWS)
        logits, repeats = logits[:, rows].astype(np.float64), len(rows) / len(np.unique(patients[rows]))
        blend = cls.usual(intervals, shares)
        start = blend.logits(logits)
        for cause, own in enumerate(trials.take(rows).by_cause()):
            ways = _ways_to_move(blend.weights, cause, intervals.trend)
            design = np.einsum("mnkd,wkmd->nkw", logits, ways, optimize=True)
            centres = design.mean(0)
            penalty = repeats * np.array([_STRETCH_PENALTY] + [_SHIFT_PENALTY] * (len(ways) - 1))
            line = fit_logistic(design - centres, own, penalty, start[..., cause], tolerance=1e-9)
            blend.intercepts[:, cause] = line.intercepts - centres @ line.slopes
            blend.weights[:, cause] += np.tensordot(line.slopes, ways, 1)
        return blend

    def centred(self, logits: Floats, trials: Trials) -> Self:
        """With only the intercepts moved, so that as many events are expected as there were."""
        blended, nothing = self.logits(logits), np.empty((len(trials.events), 0))
        moves = [
            fit_logistic(nothing, own, offset=blended[..., cause]).intercepts
            for cause, own in enumerate(trials.by_cause())
        ]
        return self._replace(intercepts=self.intercepts + np.transpose(moves))

    def logits(self, parts: Floats) -> Floats:
        """[row, interval, cause], from [learner, row, interval, cause]."""
        return self.intercepts + np.einsum("mnkd,kcmd->nkc", parts, self.weights)

    @property
    def event_weights(self) -> list[float]:
        """Each learner's weight in the hazard of the event, on average over the intervals."""
        return self.weights[:, 0, :, 0].mean(0).tolist()


def _ways_to_move(weights: Floats, cause: int, trend: Floats) -> Floats:
    """[way, interval, learner, cause]: stretch the usual blend, stretch it more in later intervals, move
    weight to each learner, and listen to what is said of the other cause."""
    usual = weights[:, cause].copy()
    towards = [np.zeros_like(usual) for _ in range(usual.shape[1])]
    for learner, way in enumerate(towards):
        way[:, learner, cause] = 1
    other = [usual[..., ::-1]] if usual.shape[2] == 2 else []
    return np.array([usual, usual * trend[:, None, None], *(way - usual for way in towards), *other])
