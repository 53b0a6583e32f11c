"""What happens when an alert is raised at or above a risk: curves, a table and net benefit.

Curves are read off fixed grids, so their size does not grow with the cohort and no point is one patient's.
"""

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.evaluation.privacy import MIN_PATIENTS, count_patients
from decursus.evaluation.proportions import proportion
from decursus.evaluation.results import DecisionCurve, PrecisionCurve, RocCurve, Threshold

GRID = np.arange(101) / 100
# The ROC curve bends near its origin, so that is where its grid is fine.
FALSE_ALERT_GRID = np.round(np.linspace(0, 1, 81) ** 2, 4)
TABLED = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7)


def alerts(labels: Floats, risks: Floats, thresholds: Floats) -> tuple[Floats, Floats]:
    """The numbers of true and of false alerts at each threshold."""
    with_event, without = np.sort(risks[labels == 1]), np.sort(risks[labels == 0])
    true, false = (len(part) - np.searchsorted(part, thresholds) for part in (with_event, without))
    return true.astype(np.float64), false.astype(np.float64)


def net_benefit(labels: Floats, risks: Floats, thresholds: Floats) -> Floats:
    true, false = alerts(labels, risks, thresholds)
    return (true - false * thresholds / (1 - thresholds)) / len(labels)


def roc_curve(labels: Floats, risks: Floats) -> RocCurve:
    true, false = alerts(labels, risks, np.append(np.inf, np.unique(risks)[::-1]))
    sensitivity = np.interp(FALSE_ALERT_GRID, false / false[-1], true / true[-1])
    return RocCurve(false_alert_rate=[0, *FALSE_ALERT_GRID], sensitivity=[0, *sensitivity])


def precision_curve(labels: Floats, risks: Floats) -> PrecisionCurve:
    """Precision at the highest threshold that reaches each sensitivity."""
    true, false = alerts(labels, risks, np.unique(risks)[::-1])
    first = np.searchsorted(true / true[-1], GRID[1:])
    return PrecisionCurve(sensitivity=GRID[1:].tolist(), precision=(true / (true + false))[first].tolist())


def decision_curve(labels: Floats, risks: Floats) -> DecisionCurve:
    """Thresholds run up to a few times the event rate, beyond which nobody would wait to act."""
    grid = np.arange(1, 81) / 80 * float(np.clip(np.ceil(40 * labels.mean()) / 10, 0.1, 0.8))
    return DecisionCurve(
        threshold=grid.tolist(),
        net_benefit=net_benefit(labels, risks, grid).tolist(),
        alert_all=net_benefit(labels, np.ones(len(labels)), grid).tolist(),
    )


def threshold_table(labels: Floats, risks: Floats, patients: Ints) -> list[Threshold]:
    """One line for each round threshold that has enough patients on each side."""
    lines = []
    events = labels == 1
    for threshold, benefit in zip(TABLED, net_benefit(labels, risks, np.array(TABLED)), strict=True):
        alert = risks >= threshold
        if min(count_patients(patients[alert]), count_patients(patients[~alert])) < MIN_PATIENTS:
            continue
        alerted_patients = count_patients(patients[alert]) / count_patients(patients)
        lines.append(
            Threshold(
                threshold=threshold,
                alerts_per_100=100 * alert.mean(),
                patients_alerted_per_100=100 * alerted_patients,
                sensitivity=proportion(alert[events], patients[events]),
                specificity=proportion(~alert[~events], patients[~events]),
                ppv=proportion(events[alert], patients[alert]),
                npv=proportion(~events[~alert], patients[~alert]),
                net_benefit=benefit,
            )
        )
    return lines
