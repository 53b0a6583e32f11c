"""Ridge logistic regression on many correlated terms, with its penalty chosen on other rows."""

from typing import NamedTuple, Self

import numpy as np

from decursus.arrays import Floats
from decursus.evaluation.logistic import Matrix, Regression, Trials
from decursus.evaluation.one_score import OneScoreLoss

_PENALTIES = (3000, 1000, 300, 100, 30, 10, 3, 1)
_AXES = 32
_LEAST_GAIN = 1e-5  # from a step, in the mean loss
_MOST_STEPS = 200


class Axes(NamedTuple):
    """The few directions in which a design varies most. Only along these must steps be short."""

    directions: Floats  # [axis, term]
    variances: Floats  # falling

    @classmethod
    def of(cls, design: Matrix) -> Self:
        """By two rounds of subspace iteration on a sample of rows, as they need only be rough."""
        design = design[:: 1 + len(design) // 1500]
        found = np.random.default_rng(0).standard_normal((_AXES, len(design)), np.float32)
        for _ in range(2):
            found = (design @ np.linalg.qr(((found - found.mean(1, keepdims=True)) @ design).T)[0]).T
        found = np.linalg.qr((found - found.mean(1, keepdims=True)).T)[0].T
        _, sizes, directions = np.linalg.svd(found @ design, full_matrices=False)
        return cls(directions, sizes**2 / len(design))

    def evened(self, gradient: Floats, weight: float, penalty: float) -> Floats:
        """The gradient, with these directions made no more curved than the least of them."""
        curvatures = weight * self.variances + penalty
        return (
            gradient + ((curvatures[-1:] / curvatures - 1) * (self.directions @ gradient)) @ self.directions
        )


def ridge_path(
    design: Matrix, trials: Trials, stopping: Matrix, stop_trials: Trials, axes: Axes
) -> Regression:
    """Fits with ever smaller penalties, for as long as the loss on the stopping rows falls."""
    loss, stop_loss = OneScoreLoss(trials), OneScoreLoss(stop_trials)
    best, lowest = Regression(trials.usual_logits(), np.zeros(design.shape[1], np.float32)), np.inf
    for penalty in _PENALTIES:
        line = fit_ridge(design, loss, penalty, best, axes)
        if (reached := stop_loss(stopping @ line.slopes, line.intercepts)) >= lowest:
            break
        best, lowest = line, reached
    return best


def fit_ridge(
    design: Matrix, loss: OneScoreLoss, penalty: float, guess: Regression, axes: Axes
) -> Regression:
    """Minimises the summed loss plus `penalty / 2` times the squared slopes, by conjugate gradients."""
    (intercepts, slopes), rows = guess, len(design)
    scores, direction, before, size = design @ slopes, np.zeros_like(slopes), np.zeros_like(slopes), np.inf

    def objective(step: float) -> float:
        moved = slopes + step * direction
        return rows * loss(scores + step * along, intercepts - step * centre) + penalty * (moved @ moved) / 2

    for _ in range(_MOST_STEPS):
        (errors, weights), (pulls, stiffness) = loss.derivatives(scores, intercepts)
        # The intercepts follow the slopes, so the errors and each move of the scores are centred.
        weight = float(stiffness.sum()) + 1e-9
        gradient = (errors - weights * float(pulls.sum() / weight)) @ design + penalty * slopes
        evened = axes.evened(gradient, weight, penalty)
        direction = max(0, float(evened @ (gradient - before)) / size) * direction - evened
        before, size, along = gradient, float(evened @ gradient) + 1e-30, design @ direction
        centre, slope = float(weights @ along) / weight, float(gradient @ direction)
        centred = along - centre
        step = -slope / (float(weights @ centred**2 + penalty * (direction @ direction)) + 1e-30)
        reach = float(np.abs(centred).max())
        while abs(step) * reach > 1 and objective(step) > objective(0):  # a shorter Newton step always gains
            step /= 2
        shifts = (-pulls / (stiffness + 0.1)).clip(-1, 1)
        scores, slopes = scores + step * along, slopes + step * direction
        intercepts = intercepts + shifts - step * centre
        if -(step * slope + shifts @ pulls) / 2 < _LEAST_GAIN * rows:
            break
    return Regression(intercepts, slopes)
