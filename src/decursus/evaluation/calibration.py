"""Whether predicted risks are the rates that were observed."""

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.evaluation.bootstrap import add_fold_means, estimate
from decursus.evaluation.logistic import Regression, Trials, fit_logistic
from decursus.evaluation.outcomes import Outcomes
from decursus.evaluation.privacy import MIN_PATIENTS, count_patients
from decursus.evaluation.proportions import Z95
from decursus.evaluation.results import CalibrationGroup, Estimates
from decursus.special import expit, logit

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
    """The slope and intercept that best map these log odds to the outcome.

    There are none, so both are NaN, unless the log odds of the rows with and without the event overlap.
    """
    with_event, without = log_odds[outcomes.labels == 1], log_odds[outcomes.labels == 0]
    if (
        not outcomes.has_both
        or min(with_event.max() - without.min(), without.max() - with_event.min()) < 1e-9
    ):
        return np.nan, np.nan
    line = _regress(_standardised(log_odds)[:, None], outcomes, outcomes.stable_weights, 0 * log_odds)
    slope = line.slopes[0] / log_odds.std()
    return float(slope), float(line.intercepts[0] - slope * log_odds.mean())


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


def _fits(outcomes: Outcomes, log_odds: Floats) -> dict[str, tuple[float, float]]:
    """The slope and the intercept, each with its standard error."""
    fits = dict.fromkeys(CALIBRATION_NAMES, (np.nan, np.nan))
    if not outcomes.has_both:
        return fits
    ones, weights = np.ones((len(outcomes), 1)), outcomes.weights
    # Risks may be far off, so the search starts where their mean log odds is about right.
    start = float(logit(np.average(outcomes.events, weights=weights)) - log_odds.mean())
    shift = start + _regress(ones[:, :0], outcomes, weights, log_odds + start).intercepts[0]
    fits["calibration_intercept"] = shift, _error_of_last(ones, log_odds + shift, outcomes, weights)
    slope, intercept = recalibration(outcomes, log_odds)
    if np.isfinite(slope):
        design, line = np.column_stack([ones, _standardised(log_odds)]), intercept + slope * log_odds
        error = _error_of_last(design, line, outcomes, outcomes.stable_weights) / log_odds.std()
        fits["calibration_slope"] = slope, error
    return fits


def _standardised(log_odds: Floats) -> Floats:
    return (log_odds - log_odds.mean()) / log_odds.std()


def _regress(design: Floats, outcomes: Outcomes, weights: Floats, offset: Floats) -> Regression:
    trials = Trials(weights[:, None], (weights * outcomes.events)[:, None])
    return fit_logistic(design, trials, offset=offset[:, None], tolerance=1e-17)


def _error_of_last(design: Floats, line: Floats, outcomes: Outcomes, weights: Floats) -> float:
    """The sandwich standard error of the last coefficient, where `line` is the fitted log odds."""
    fitted = expit(line)
    information = (design.T * (weights * fitted * (1 - fitted))) @ design
    influence = weights * (outcomes.events - fitted) * (design @ np.linalg.pinv(information)[-1])
    by_patient = np.bincount(np.unique(outcomes.patients, return_inverse=True)[1], influence)
    count = len(by_patient)
    return float(np.sqrt(by_patient @ by_patient * count / (count - 1))) if count > 1 else np.nan
