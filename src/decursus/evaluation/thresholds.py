"""What happens when an alert is raised at or above a risk: curves, a table and net benefit.

Curves are read off fixed grids, so their size does not grow with the cohort and no point is one patient's.
"""

import numpy as np

from decursus.arrays import Flags, Floats
from decursus.evaluation.outcomes import Outcomes
from decursus.evaluation.privacy import MIN_PATIENTS, count_patients, is_few
from decursus.evaluation.proportions import proportion
from decursus.evaluation.results import (
    DecisionCurve,
    Estimate,
    Estimates,
    PrecisionCurve,
    RocCurve,
    Threshold,
)

GRID = np.arange(101) / 100
# The ROC curve bends near its origin, so that is where its grid is fine.
FALSE_ALERT_GRID = np.round(np.linspace(0, 1, 81) ** 2, 4)
TABLED = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7)


def alerts(outcomes: Outcomes, risks: Floats, thresholds: Floats) -> tuple[Floats, Floats]:
    """The weighted numbers of true and of false alerts at each threshold."""
    order = np.argsort(-risks)
    raised = np.searchsorted(-risks[order], -thresholds, side="right")
    true, false = (
        np.append(0, (outcomes.weights * (outcomes.labels == label))[order].cumsum()) for label in (1, 0)
    )
    return true[raised], false[raised]


def net_benefit(outcomes: Outcomes, risks: Floats, thresholds: Floats) -> Floats:
    true, false = alerts(outcomes, risks, thresholds)
    return (true - false * thresholds / (1 - thresholds)) / outcomes.weights.sum()


def roc_curve(outcomes: Outcomes, risks: Floats) -> RocCurve:
    true, false = alerts(outcomes, risks, np.append(np.inf, np.unique(risks)[::-1]))
    sensitivity = np.interp(FALSE_ALERT_GRID, false / false[-1], true / true[-1])
    return RocCurve(false_alert_rate=[0, *FALSE_ALERT_GRID], sensitivity=[0, *sensitivity])


def precision_curve(outcomes: Outcomes, risks: Floats) -> PrecisionCurve:
    """Precision at the highest threshold that reaches each sensitivity."""
    true, false = alerts(outcomes, risks, np.unique(risks)[::-1])
    first = np.searchsorted(true / true[-1], GRID[1:])
    return PrecisionCurve(
        sensitivity=GRID[1:].tolist(), precision=(true[first] / (true + false)[first]).tolist()
    )


def decision_curve(outcomes: Outcomes, risks: Floats) -> DecisionCurve:
    """Thresholds run up to a few times the event rate, beyond which nobody would wait to act."""
    rate = np.average(outcomes.events, weights=outcomes.weights)
    grid = np.arange(1, 81) / 80 * float(np.clip(np.ceil(40 * rate) / 10, 0.1, 0.8))
    return DecisionCurve(
        threshold=grid.tolist(),
        net_benefit=net_benefit(outcomes, risks, grid).tolist(),
        alert_all=net_benefit(outcomes, np.ones(len(risks)), grid).tolist(),
    )


def usual_threshold(outcomes: Outcomes) -> float:
    """Where the study chooses none: the first round one at or above the observed risk."""
    return next((one for one in TABLED if one >= (outcomes.risk.value or 0)), TABLED[-1])


def at_threshold(outcomes: Outcomes, risks: Floats, threshold: float) -> Estimates:
    """Sensitivity and PPV. Neither is given where it would describe few alerted patients."""
    alert, events, patients = risks >= threshold, outcomes.labels == 1, outcomes.patients
    if not outcomes.is_followed or is_few(patients[alert]):
        return {}
    return {
        "sensitivity": proportion(alert[events], patients[events], outcomes.weights[events]),
        "ppv": proportion(events[alert], patients[alert], outcomes.weights[alert]),
    }


def threshold_table(outcomes: Outcomes, risks: Floats) -> list[Threshold]:
    """One line for each round threshold that has enough patients on each side."""
    if not outcomes.is_followed:
        return []
    lines = []
    events, patients = outcomes.labels == 1, outcomes.patients

    def share(flags: Flags, among: Flags) -> Estimate:
        return proportion(flags[among], patients[among], outcomes.weights[among])

    for threshold, benefit in zip(TABLED, net_benefit(outcomes, risks, np.array(TABLED)), strict=True):
        alert = risks >= threshold
        if (
            min(count_patients(patients[side & ~outcomes.censored]) for side in (alert, ~alert))
            < MIN_PATIENTS
        ):
            continue
        alerted_patients = count_patients(patients[alert]) / count_patients(patients)
        lines.append(
            Threshold(
                threshold=threshold,
                alerts_per_100=100 * alert.mean(),
                patients_alerted_per_100=100 * alerted_patients,
                sensitivity=share(alert, among=events),
                specificity=share(~alert, among=~events),
                ppv=share(events, among=alert),
                npv=share(~events, among=~alert),
                net_benefit=benefit,
            )
        )
    return lines
