"""A last correction of the risk at each horizon.

A blend is calibrated on hazards. Where effects change with time, or censoring is tied to the inputs, hazards
that are right on average can still add up to risks that are not.
"""

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.cohort.cohort import Cohort
from decursus.cohort.observed import observed
from decursus.evaluation.logistic import Trials, fit_logistic
from decursus.evaluation.privacy import MIN_PATIENTS, count_patients
from decursus.special import expit, logit

_NEAREST_CERTAINTY = 1e-15
_MOST_ROWS = 100_000
_STRETCH_PENALTY = 4.0
_USUAL_ERROR = 0.08  # of a blend's risks, in log odds
_GAIN_BY_CHANCE = 2.0  # what two free numbers add to twice the log likelihood, on average


def log_odds(risks: Floats) -> Floats:
    return logit(risks.clip(_NEAREST_CERTAINTY, 1 - _NEAREST_CERTAINTY))


def fit_correction(cohort: Cohort, rows: Ints, risks: Floats) -> Floats:
    """[intercept | slope, horizon] for the log odds of `risks[row, horizon]`, on rows new to the learners."""
    step = 1 + len(rows) // _MOST_ROWS
    lines = (_line(cohort, rows[::step], *one) for one in zip(cohort.horizons, risks[::step].T, strict=True))
    return np.transpose(list(lines))


def _line(cohort: Cohort, rows: Ints, horizon: float, risks: Floats) -> tuple[float, float]:
    """The fitted line, as far as it is precise or beyond chance. So a small cohort is seldom moved."""
    outcomes, scores = observed(cohort, rows, horizon).outcomes, log_odds(risks)[:, None]
    rarer = min(count_patients(outcomes.patients[outcomes.labels == label]) for label in (0, 1))
    if rarer < MIN_PATIENTS or not outcomes.is_followed:
        return 0.0, 1.0
    trials = Trials(outcomes.weights[:, None], (outcomes.weights * outcomes.events)[:, None])
    repeats = len(rows) / count_patients(outcomes.patients)
    centred = scores - scores.mean()
    line = fit_logistic(centred, trials, _STRETCH_PENALTY * repeats, scores, tolerance=1e-9)
    # Twice the gain in log likelihood, over the independent rows that these are worth.
    worth = len(rows) / repeats / np.mean(outcomes.weights**2)
    evidence = 2 * worth * (trials.loss(scores) - trials.loss(scores + line.logits(centred)))
    precision = worth * np.mean(risks * (1 - risks)) * _USUAL_ERROR**2
    share = max(1 - _GAIN_BY_CHANCE / max(evidence, _GAIN_BY_CHANCE), precision / (1 + precision))
    slope, intercept = share * line.slopes[0], share * line.intercepts[0]
    return intercept - scores.mean() * slope, max(1 + slope, 0.1)


def corrected_curves(curves: Floats, places: Ints, risks: Floats) -> Floats:
    """`curves[row, interval, cause]`, bent so that the event's passes through `risks` at these `places`."""
    order, steps = np.argsort(places), np.arange(curves.shape[1])
    event, competing = np.moveaxis(curves, 2, 0)
    between = np.array([np.interp(steps, places[order], one) for one in np.eye(len(places))])
    moves = (log_odds(risks) - log_odds(event[:, places]))[:, order] @ between
    bent = np.maximum.accumulate(expit(log_odds(event) + moves), 1)
    room = (1 - bent[:, -1:]) / (1 - event[:, -1:]).clip(_NEAREST_CERTAINTY)
    return np.stack([bent, competing * room], -1)
