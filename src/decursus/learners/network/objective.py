"""What a network is trained to do: equation 20, and the tuned recipe's additions to it."""

from collections.abc import Callable, Mapping

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.cohort.cohort import Cohort
from decursus.learners.learner import Lesson
from decursus.learners.network.batching import Batcher
from decursus.learners.network.pupil import Pupil
from decursus.learners.sampling import pieces
from decursus.networks.batch import Batch
from decursus.running.jobs import stop_if_cancelled

_PIECE = 100_000
_VARIABLE_DROPOUT = 0.06
_TEACHER_SHARE = 0.5
_CUT_CHANCE, _DEEPEST_CUT = 0.5, 0.6
_FORECAST_WEIGHTS = 1.0, 0.3  # of a variable's coming mean, and of how many records will come


class Objective:
    """The loss on a lesson's training rows, and the pupil that is to lower it.

    Where each subject is predicted once, a taught network is at times shown only the start of a record, and
    also forecasts the rest of it, up to the prediction time. That draws more from a record than one label.
    """

    def __init__(self, batcher: Batcher, cohort: Cohort, lesson: Lesson) -> None:
        self.batcher, self.cohort, self.lesson, self.rows = batcher, cohort, lesson, lesson.train
        self.rng = np.random.default_rng(lesson.seed)
        self.dropout = _VARIABLE_DROPOUT if lesson.settings.recipe == "tuned" else 0.0
        self.forecasts = bool(lesson.taught is not None and np.diff(cohort.point_subjects[self.rows]).all())
        self.pupil = Pupil(batcher, cohort, lesson, self.forecasts)

    def trials(self, chosen: Ints, shares: Floats) -> Floats:
        """[position among the rows, at risk | events, interval, cause], weighted by `shares`.

        What was seen is mixed with what a teacher expects.
        """
        lesson = self.lesson
        seen = np.stack(lesson.trials(self.cohort, self.rows[chosen]), 1)
        if lesson.taught is not None:
            seen += _TEACHER_SHARE * (
                np.stack(lesson.intervals.expected_trials(lesson.taught[chosen]), 1) - seen
            )
        cause_weights = np.array([1, lesson.competing_weight], np.float32)[: lesson.intervals.causes]
        return seen * shares[:, None, None, None] * cause_weights

    def backpropagate(
        self, chosen: Ints, trials: Floats, add: Callable[[Mapping[str, Floats]], None]
    ) -> float:
        """Gives `add` these positions' gradients, in pieces if they are many. Returns the cross-entropy."""
        entropy, done, pupil = 0.0, 0, self.pupil
        for piece in pieces(self.cohort, self.rows[chosen], _PIECE):
            stop_if_cancelled()
            own, share = trials[done : (done := done + len(piece))], len(piece) / len(chosen)
            batch = self._batch(piece)
            found = pupil.practise(batch)
            logits = pupil.hazards.logits(found.scores, pupil.weights["intercepts"])
            softplus = np.logaddexp(0, logits)
            entropy += float((own[:, 0] * softplus - own[:, 1] * logits).sum())
            to_scores, to_intercepts = pupil.hazards.backward(
                own[:, 0] * np.exp(logits - softplus) - own[:, 1]
            )
            to_readings = (
                self._forecast_slopes(piece, batch, found.readings) * share
                if self.forecasts
                else found.readings
            )
            gradients = found.backward(to_scores, to_readings, pupil.penalty_weight * share)
            add({**gradients, "intercepts": to_intercepts})
            del found  # so that the next piece can use its memory
        return entropy

    def _batch(self, rows: Ints) -> Batch:
        owners, times = self.cohort.point_subjects[rows], self.cohort.point_times[rows]
        subjects = 1 + np.count_nonzero(owners[1:] != owners[:-1])
        kept = self.rng.random((len(self.cohort.variables), subjects)) >= self.dropout
        if self.forecasts:
            cuts = self.rng.uniform(0, _DEEPEST_CUT, len(rows)) * (self.rng.random(len(rows)) < _CUT_CHANCE)
            times = times - cuts * np.abs(times)
        return self.batcher.batch(self.cohort, rows, times, kept)

    def _forecast_slopes(self, rows: Ints, now: Batch, forecasts: Floats) -> Floats:
        """The gradient of the squared errors in the mean score and log count of the records to come."""
        counts, means = self.batcher.still_to_come(self.cohort, rows, now.seen)
        slopes, any_come = np.zeros_like(forecasts), counts > 0
        slopes[:, :-1, 0] = (forecasts[:, :-1, 0] - means) * any_come / max(1, any_come.sum())
        slopes[:, :-1, 1] = (forecasts[:, :-1, 1] - np.log1p(counts)) / counts.size
        return slopes * np.multiply(2, _FORECAST_WEIGHTS, dtype=np.float32)
