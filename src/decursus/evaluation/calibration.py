"""Whether predicted risks are the rates that were observed."""

import numpy as np
from scipy.special import expit, logit

from decursus.arrays import Floats, Ints
from decursus.evaluation.bootstrap import add_fold_means, estimate
from decursus.evaluation.privacy import MIN_PATIENTS, count_patients
from decursus.evaluation.proportions import Z95, proportion
from decursus.evaluation.results import CalibrationGroup, Estimates


def calibration_metrics(
    labels: Floats, risks: Floats, patients: Ints, folds: Ints | None = None
) -> Estimates:
    """The slope of the outcome on the log odds, and the intercept with that slope held at 1.

    Both are regression coefficients, so their intervals come from errors clustered by patient.
    """
    log_odds = _log_odds(risks)
    fits = _fits(labels, log_odds, patients)
    estimates = {
        name: estimate(value, value - Z95 * error, value + Z95 * error)
        for name, (value, error) in fits.items()
    }

    def of_fold(rows: Ints) -> dict[str, float]:
        return {name: fit[0] for name, fit in _fits(labels[rows], log_odds[rows], patients[rows]).items()}

    add_fold_means(estimates, of_fold, folds)
    return estimates


def recalibration(labels: Floats, log_odds: Floats) -> tuple[float, float]:
    """The slope and intercept that best map these log odds to the outcome; NaN if none is finite."""
    intercept, slope = _regress(_with_constant(log_odds), labels, np.zeros(len(labels)))
    return float(slope), float(intercept)


def calibration_groups(labels: Floats, risks: Floats, patients: Ints) -> list[CalibrationGroup]:
    """Predicted against observed, by tenth of the risk. A tenth with too few patients joins the next."""
    tenth = np.searchsorted(np.quantile(risks, np.arange(1, 10) / 10), risks)
    groups: list[CalibrationGroup] = []
    first = 0
    for last in range(10):
        if count_patients(patients[tenth > last]) < MIN_PATIENTS:
            last = 9
        rows = (tenth >= first) & (tenth <= last)
        if (count := count_patients(patients[rows])) >= MIN_PATIENTS:
            observed = proportion(labels[rows], patients[rows])
            groups.append(CalibrationGroup(patients=count, predicted=risks[rows].mean(), observed=observed))
            first = last + 1
    return groups


def _log_odds(risks: Floats) -> Floats:
    return logit(np.clip(risks.astype(np.float64), 1e-12, 1 - 1e-12))


def _with_constant(log_odds: Floats) -> Floats:
    return np.column_stack([np.ones(len(log_odds)), log_odds])


def _fits(labels: Floats, log_odds: Floats, patients: Ints) -> dict[str, tuple[float, float]]:
    design = _with_constant(log_odds)
    return {
        "calibration_slope": _last_coefficient(design, labels, np.zeros(len(labels)), patients),
        "calibration_intercept": _last_coefficient(design[:, :1], labels, log_odds, patients),
    }


def _last_coefficient(design: Floats, labels: Floats, offset: Floats, patients: Ints) -> tuple[float, float]:
    """With its sandwich standard error."""
    coefficients = _regress(design, labels, offset)
    if np.isnan(coefficients[-1]):
        return np.nan, np.nan
    fitted = expit(design @ coefficients + offset)
    influence = (labels - fitted) * (design @ np.linalg.inv(_information(design, fitted))[-1])
    by_patient = np.bincount(np.unique(patients, return_inverse=True)[1], influence)
    count = len(by_patient)
    variance = by_patient @ by_patient * count / (count - 1) if count > 1 else np.nan
    return float(coefficients[-1]), float(np.sqrt(variance))


def _information(design: Floats, fitted: Floats) -> Floats:
    return (design.T * (fitted * (1 - fitted))) @ design


def _regress(design: Floats, labels: Floats, offset: Floats) -> Floats:
    """Logistic regression by Newton's method with step halving. NaN where there is no finite maximum."""

    def loss(coefficients: Floats) -> float:
        linear = design @ coefficients + offset
        return float(np.sum(np.logaddexp(0, linear) - labels * linear))

    coefficients = np.zeros(design.shape[1])
    lowest = loss(coefficients)
    for _ in range(30 if 0 < labels.sum() < len(labels) else 0):
        fitted = expit(design @ coefficients + offset)
        information = _information(design, fitted)
        if not np.linalg.cond(information) < 1e12:
            break
        step = np.linalg.solve(information, design.T @ (labels - fitted))
        if np.abs(step).max() < 1e-6:
            return coefficients + step
        while (tried := loss(coefficients + step)) > lowest * (1 + 1e-12):
            step /= 2
        coefficients, lowest = coefficients + step, tried
    return np.full(design.shape[1], np.nan)
