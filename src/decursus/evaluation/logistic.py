"""Logistic regression, for the regression learner, for blends and for calibration."""

from typing import Any, NamedTuple

import numpy as np

from decursus.arrays import Flags, Floats, Ints
from decursus.special import expit, logit

Matrix = Any  # an array, or anything with its shape, dtype and products


class Trials(NamedTuple):
    """Yes-or-no outcomes with weights, as [row, interval] or [row, interval, cause]."""

    at_risk: Floats  # each one's weight; 0 where the row was not there to be asked
    events: Floats  # the part of that weight that said yes

    def take(self, rows: Ints | Flags) -> "Trials":
        return Trials(self.at_risk[rows], self.events[rows])

    def by_cause(self) -> list["Trials"]:
        return [Trials(*own) for own in zip(*(np.moveaxis(part, 2, 0).copy() for part in self), strict=True)]

    def loss(self, logits: Floats) -> float:
        """The cross-entropy, for each row on average."""
        softplus = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))
        return float(np.sum(self.at_risk * softplus - self.events * logits, dtype=np.float64) / len(logits))

    def errors(self, logits: Floats) -> Floats:
        """The slope of the summed loss in each log odds."""
        return self.at_risk * expit(logits) - self.events

    def usual_logits(self) -> Floats:
        """The log odds among all rows. They are finite even where none, or all, said yes."""
        return logit((self.events.sum(0, np.float64) + 0.05) / (self.at_risk.sum(0, np.float64) + 0.1))


class Regression(NamedTuple):
    intercepts: Floats  # [interval]
    slopes: Floats

    def logits(self, design: Matrix) -> Floats:
        """[row, interval], from [row, term] or, where terms differ by interval, [row, interval, term]."""
        scores = design @ self.slopes.astype(design.dtype)
        return scores.reshape(len(design), -1) + self.intercepts.astype(design.dtype)


def fit_logistic(
    design: Matrix,
    trials: Trials,
    penalty: Floats | float = 0.0,
    offset: Floats | float = 0.0,
    guess: Regression | None = None,
    tolerance: float = 1e-7,
) -> Regression:
    """Minimises the summed loss plus `penalty / 2` times the squares of the slopes."""
    from scipy.optimize import minimize

    rows, count = trials.events.shape
    guess = guess or Regression(np.zeros(count), np.zeros(design.shape[-1]))
    # An interval that few reach has a flat loss, so its intercept is searched in longer steps.
    reach = np.sqrt(rows / trials.at_risk.sum(0, np.float64).clip(1))

    def unpacked(weights: Floats) -> Regression:
        return Regression(weights[:count] * reach, weights[count:])

    def objective(weights: Floats) -> tuple[float, Floats]:
        line = unpacked(weights)
        logits, pull = line.logits(design) + offset, penalty * line.slopes
        errors = trials.errors(logits).astype(design.dtype, copy=False)
        to_slopes = errors.sum(1) @ design if design.ndim == 2 else np.tensordot(errors, design, 2)
        gradient = np.concatenate([errors.sum(0) * reach, to_slopes + pull])
        return trials.loss(logits) + float(pull @ line.slopes) / 2 / rows, gradient / rows

    start, options = (
        np.append(guess.intercepts / reach, guess.slopes),
        {"ftol": tolerance, "gtol": 100 * tolerance},
    )
    return unpacked(minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x)
