"""Penalised logistic regression, for the `logistic` model and for calibration."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from decursus.arrays import Floats, Ints


def log_loss(logits: Floats, labels: Floats) -> float:
    return float(np.mean(np.logaddexp(0, logits) - labels * logits, dtype=np.float64))


def ridge_logistic(
    design: Floats, labels: Floats, penalty: float | Floats, guess: Floats, offset: Floats | float = 0.0
) -> Floats:
    """The intercept and coefficients that minimise the summed loss plus `penalty / 2` times their squares."""
    from scipy.optimize import minimize

    def objective(weights: Floats) -> tuple[float, Floats]:
        logits = design @ weights[1:].astype(design.dtype) + weights[0] + offset
        errors, pull = (expit(logits) - labels).astype(design.dtype), penalty * weights[1:]
        gradient = np.concatenate([[errors.sum()], errors @ design + pull])
        return log_loss(logits, labels) + float(pull @ weights[1:]) / 2 / len(labels), gradient / len(labels)

    return minimize(objective, guess, jac=True, method="L-BFGS-B", options={"ftol": 1e-7}).x


def ridge_path(design: Floats, labels: Floats, stop_design: Floats, stop_labels: Floats) -> Floats:
    """`ridge_logistic` with ever smaller penalties, for as long as the loss on the other rows falls."""
    best, lowest = np.zeros(design.shape[1] + 1), np.inf
    for penalty in (3000, 1000, 300, 100, 30, 10, 3, 1):
        weights = ridge_logistic(design, labels, penalty, best)
        loss = log_loss(stop_design @ weights[1:] + weights[0], stop_labels)
        if loss >= lowest:
            break
        best, lowest = weights, loss
    return best


def blend_weights(logits: Floats, labels: Floats, patients: Ints, usual: Sequence[float]) -> Floats:
    """The intercept and a weight for each column of log odds that best predict these labels.

    With few events the weights stay near the `usual` shares. A patient's rows say much the same, so
    together they count as one.
    """
    shares, repeats = np.divide(usual, sum(usual)), len(labels) / len(np.unique(patients))
    mean = logits @ shares
    # Around the usual blend: one term stretches it, and the others move weight between the parts.
    design = np.column_stack([mean, logits - mean[:, None]])
    penalty = repeats * np.array([4.0] + [32.0] * len(shares))
    intercept, stretch, *shifts = ridge_logistic(design, labels, penalty, np.zeros(len(shares) + 2), mean)
    return np.concatenate([[intercept], shifts + (1 + stretch - sum(shifts)) * shares])
