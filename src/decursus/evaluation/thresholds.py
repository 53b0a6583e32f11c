"""What happens when an alert is raised at or above a risk: curves, a table and net benefit.

Curves are read off fixed grids, so their size does not grow with the cohort and no point is one patient's.
"""

from typing import Any

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.evaluation.privacy import MIN_PATIENTS, count_patients
from decursus.evaluation.proportions import proportion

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


def roc_curve(labels: Floats, risks: Floats) -> dict[str, Floats]:
    true, false = alerts(labels, risks, np.append(np.inf, np.unique(risks)[::-1]))
    sensitivity = np.interp(FALSE_ALERT_GRID, false / false[-1], true / true[-1])
    return {"false_alert_rate": np.append(0, FALSE_ALERT_GRID), "sensitivity": np.append(0, sensitivity)}


def precision_curve(labels: Floats, risks: Floats) -> dict[str, Floats]:
    """Precision at the highest threshold that reaches each sensitivity."""
    true, false = alerts(labels, risks, np.unique(risks)[::-1])
    first = np.searchsorted(true / true[-1], GRID[1:])
    return {"sensitivity": GRID[1:], "precision": (true / (true + false))[first]}


def decision_thresholds(labels: Floats) -> Floats:
    """Up to a few times the event rate, beyond which nobody would wait to act."""
    return np.arange(1, 81) / 80 * float(np.clip(np.ceil(40 * labels.mean()) / 10, 0.1, 0.8))


def threshold_table(labels: Floats, risks: Floats, patients: Ints) -> list[dict[str, Any]]:
    """One line for each round threshold that has enough patients on each side."""
    lines = []
    events = labels == 1
    for threshold, benefit in zip(TABLED, net_benefit(labels, risks, np.array(TABLED)), strict=True):
        alert = risks >= threshold
        if min(count_patients(patients[alert]), count_patients(patients[~alert])) < MIN_PATIENTS:
            continue
        alerted_patients = count_patients(patients[alert]) / count_patients(patients)
        lines.append(
            {
                "threshold": threshold,
                "alerts_per_100": 100 * alert.mean(),
                "patients_alerted_per_100": 100 * alerted_patients,
                "sensitivity": proportion(alert[events], patients[events]),
                "specificity": proportion(~alert[~events], patients[~events]),
                "ppv": proportion(events[alert], patients[alert]),
                "npv": proportion(~events[~alert], patients[~alert]),
                "net_benefit": benefit,
            }
        )
    return lines
