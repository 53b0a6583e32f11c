"""Whether predicted risks are the rates that were observed."""

import numpy as np
from scipy.special import expit, logit

from decursus.arrays import Floats, Ints
from decursus.evaluation.bootstrap import add_fold_means, estimate
from decursus.evaluation.outcomes import Outcomes
from decursus.evaluation.privacy import MIN_PATIENTS, count_patients
from decursus.evaluation.proportions import Z95
from decursus.evaluation.results import CalibrationGroup, Estimates

CALIBRATION_NAMES = ("calibration_slope", "calibration_intercept")


def calibration_metrics(outcomes: Outcomes, risks: Floats, folds: Ints | None = None) -> Estimates:
    """The slope of the outcome on the log odds, and the intercept with that slope held at 1.

    Both are regression coefficients, so their intervals come from errors clustered by patient.
    """
    log_odds = _log_odds(risks)
    fits = _fits(outcomes, log_odds)
    estimates = {
        name: estimate(value, value - Z95 * error, value + Z95 * error)
        for name, (value, error) in fits.items()
    }

    def of_fold(rows: Ints) -> dict[str, float]:
        return {name: fit[0] for name, fit in _fits(outcomes.take(rows), log_odds[rows]).items()}

    add_fold_means(estimates, of_fold, folds)
    return estimates


def recalibration(outcomes: Outcomes, log_odds: Floats) -> tuple[float, float]:
    """The slope and intercept that best map these log odds to the outcome; NaN if none is finite."""
    intercept, slope = _regress(_with_constant(log_odds), outcomes, outcomes.stable_weights, 0.0)
    return float(slope), float(intercept)


def calibration_groups(outcomes: Outcomes, risks: Floats) -> list[CalibrationGroup]:
    """Predicted against observed, by tenth of the risk. A tenth with too few patients joins the next.

    A group that was not followed to the horizon has no observed risk, and is left out.
    """
    patients = outcomes.patients
    tenth = np.searchsorted(np.quantile(risks, np.arange(1, 10) / 10), risks)
    groups: list[CalibrationGroup] = []
    first = 0
    for last in range(10):
        if count_patients(patients[tenth > last]) < MIN_PATIENTS:
            last = 9
        rows = (tenth >= first) & (tenth <= last)
        if (count := count_patients(patients[rows])) >= MIN_PATIENTS:
            if (own := outcomes.take(rows)).is_followed:
                groups.append(
                    CalibrationGroup(patients=count, predicted=risks[rows].mean(), observed=own.risk)
                )
            first = last + 1
    return groups


def _log_odds(risks: Floats) -> Floats:
    return logit(np.clip(risks.astype(np.float64), 1e-12, 1 - 1e-12))


def _with_constant(log_odds: Floats) -> Floats:
    return np.column_stack([np.ones(len(log_odds)), log_odds])


def _fits(outcomes: Outcomes, log_odds: Floats) -> dict[str, tuple[float, float]]:
    design = _with_constant(log_odds)
    slope = _last_coefficient(design, outcomes, outcomes.stable_weights, 0.0)
    intercept = _last_coefficient(design[:, :1], outcomes, outcomes.weights, log_odds)
    return dict(zip(CALIBRATION_NAMES, (slope, intercept), strict=True))


def _last_coefficient(
    design: Floats, outcomes: Outcomes, weights: Floats, offset: Floats | float
) -> tuple[float, float]:
    """With its sandwich standard error."""
    coefficients = _regress(design, outcomes, weights, offset)
    if np.isnan(coefficients[-1]):
        return np.nan, np.nan
    fitted = expit(design @ coefficients + offset)
    leverage = design @ np.linalg.inv(_information(design, fitted, weights))[-1]
    influence = weights * (outcomes.events - fitted) * leverage
    by_patient = np.bincount(np.unique(outcomes.patients, return_inverse=True)[1], influence)
    count = len(by_patient)
    variance = by_patient @ by_patient * count / (count - 1) if count > 1 else np.nan
    return float(coefficients[-1]), float(np.sqrt(variance))


def _information(design: Floats, fitted: Floats, weights: Floats) -> Floats:
    return (design.T * (weights * fitted * (1 - fitted))) @ design


def _regress(design: Floats, outcomes: Outcomes, weights: Floats, offset: Floats | float) -> Floats:
    """Logistic regression by Newton's method with step halving. NaN where there is no finite maximum."""
    labels = outcomes.events

    def loss(coefficients: Floats) -> float:
        linear = design @ coefficients + offset
        return float(weights @ (np.logaddexp(0, linear) - labels * linear))

    coefficients = np.zeros(design.shape[1])
    lowest = loss(coefficients)
    for _ in range(30 if outcomes.has_both else 0):
        fitted = expit(design @ coefficients + offset)
        information = _information(design, fitted, weights)
        if not np.linalg.cond(information) < 1e12:
            break
        step = np.linalg.solve(information, design.T @ (weights * (labels - fitted)))
        if np.abs(step).max() < 1e-6:
            return coefficients + step
        while (tried := loss(coefficients + step)) > lowest * (1 + 1e-12):
            step /= 2
        coefficients, lowest = coefficients + step, tried
    return np.full(design.shape[1], np.nan)
