"""What a network is trained to do: equation 20, and the tuned recipe's additions to it."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from decursus.arrays import Floats, Ints
from decursus.cohort.cohort import Cohort
from decursus.learners.learner import Lesson
from decursus.learners.network.batching import Batcher
from decursus.learners.network.hazards import HazardNetwork
from decursus.learners.sampling import pieces
from decursus.networks.batch import Batch
from decursus.networks.concare import ConCareNetwork
from decursus.running.jobs import stop_if_cancelled

_PIECE = 100_000
_VARIABLE_DROPOUT = 0.06
_TEACHER_SHARE = 0.5
_CUT_CHANCE, _DEEPEST_CUT = 0.5, 0.6
_FORECAST_WEIGHTS = 1.0, 0.3  # of a variable's coming mean, and of how many records will come


class Objective:
    """The loss on a lesson's training rows.

    Where each subject is predicted once, a taught network is at times shown only the start of a record, and
    also forecasts the rest of it, up to the prediction time. That draws more from a record than one label.
    """

    def __init__(self, network: HazardNetwork, batcher: Batcher, cohort: Cohort, lesson: Lesson) -> None:
        self.network, self.batcher, self.cohort, self.rows = network, batcher, cohort, lesson.train
        self.rng = np.random.default_rng(lesson.seed)
        self.dropout = _VARIABLE_DROPOUT if lesson.settings.recipe == "tuned" else 0.0
        self.lesson, self.weights, self.forecaster = lesson, list(network.parameters()), None
        self.cause_weights = np.array([1, lesson.competing_weight], np.float32)[: lesson.intervals.causes]
        predicted_once = np.diff(cohort.point_subjects[self.rows]).all()
        if lesson.taught is not None and isinstance(network.body, ConCareNetwork) and predicted_once:
            variables, _, hidden = network.body.marks.shape
            self.forecaster = nn.Parameter(network.body.marks.new_zeros(variables + 1, hidden, 2))
            self.weights.append(self.forecaster)

    def backpropagate(self, chosen: Ints, shares: Floats) -> Tensor:
        """Adds the gradients for these positions among the rows, in pieces if they are many.

        `shares` weigh their cross-entropies, whose sum is returned.
        """
        entropies, done = [], 0
        for piece in pieces(self.cohort, self.rows[chosen], _PIECE):
            stop_if_cancelled()
            own = slice(done, done := done + len(piece))
            logits, penalty = self._outputs(piece)
            trials = self._trials(chosen[own]) * shares[own, None, None] * self.cause_weights
            at_risk, events = torch.from_numpy(trials).to(logits)
            entropy = (at_risk * functional.softplus(logits) - events * logits).sum()
            (entropy + penalty * (len(piece) / len(chosen))).backward()
            entropies.append(entropy.detach())
        return torch.stack(entropies).sum()

    def _trials(self, chosen: Ints) -> Floats:
        """[at risk | events, row, interval, cause]: what was seen, mixed with what a teacher expects."""
        seen = np.array(self.lesson.trials(self.cohort, self.rows[chosen]))
        if self.lesson.taught is None:
            return seen
        expected = np.array(self.lesson.intervals.expected_trials(self.lesson.taught[chosen]))
        return seen + _TEACHER_SHARE * (expected - seen)

    def _outputs(self, rows: Ints) -> tuple[Tensor, Tensor]:
        cohort = self.cohort
        subjects = len(np.unique(cohort.point_subjects[rows]))
        kept = self.rng.random((len(cohort.variables), subjects)) >= self.dropout
        if self.forecaster is None:
            return self.network(self.batcher.batch(cohort, rows, kept=kept))
        cuts = self.rng.uniform(0, _DEEPEST_CUT, len(rows)) * (self.rng.random(len(rows)) < _CUT_CHANCE)
        times = cohort.point_times[rows]
        now = self.batcher.batch(cohort, rows, times - cuts * np.abs(times), kept)
        later = self.batcher._replace(features=1, marks=1).batch(cohort, rows)
        (scores, penalty), tokens = self.network.body.with_tokens(now)  # type: ignore[operator]
        logits = self.network.logits(scores)
        forecasts = (tokens @ self.forecaster)[:-1]
        truths, weights = torch.from_numpy(_to_forecast(now, later)).to(logits)
        return logits, penalty + (weights * (forecasts - truths).square()).sum()


def _to_forecast(now: Batch, later: Batch) -> Floats:
    """[truth | weight, variable, point, mean score | log count] of the records that only `later` sees."""
    firsts = later.offsets[:-1].reshape(later.seen.shape)
    sums, coming = np.concatenate([[0], np.cumsum(later.inputs[:, 0], dtype=float)]), later.seen - now.seen
    means = (sums[firsts + later.seen] - sums[firsts + now.seen]) / coming.clip(1)
    shares = (coming > 0) / (coming > 0).sum().clip(1), np.full(coming.shape, 1 / coming.size)
    truths = np.stack([means, np.log1p(coming)], -1)
    return np.array([truths, np.stack(shares, -1) * _FORECAST_WEIGHTS], np.float32)
