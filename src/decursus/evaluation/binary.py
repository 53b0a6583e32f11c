"""How well risks rank and match a yes-or-no outcome."""

import numpy as np

from decursus.arrays import Flags, Floats, Ints
from decursus.evaluation.bootstrap import Statistic, measure
from decursus.evaluation.calibration import calibration_metrics
from decursus.evaluation.results import Estimates
from decursus.running.compiling import njit

NAMES = ("auroc", "auprc", "min_se_ppv", "brier")


def statistic(labels: Floats, risks: Floats) -> Statistic:
    """AUROC, average precision, min(Se, P+) and the Brier score, as a function of the rows' weights."""
    order = np.argsort(-risks, kind="stable")
    ranked, events = risks[order].astype(np.float64), labels[order].astype(np.float64)
    ends_tie = np.append(ranked[1:] != ranked[:-1], True)
    errors = (ranked - events) ** 2
    return lambda weights: dict(zip(NAMES, _sweep(weights, order, events, errors, ends_tie), strict=True))


def risk_metrics(
    labels: Floats, risks: Floats, patients: Ints, seed: int, folds: Ints | None = None
) -> Estimates:
    ranking = measure(lambda rows: statistic(labels[rows], risks[rows]), patients, seed, folds)
    return ranking | calibration_metrics(labels, risks, patients, folds)


@njit(cache=True, nogil=True, error_model="numpy")
def _sweep(
    weights: Floats, order: Ints, events: Floats, errors: Floats, ends_tie: Flags
) -> tuple[float, float, float, float]:
    """Lowers the threshold past one group of tied risks at a time."""
    ranked, positives = np.empty(len(order)), 0.0
    for place in range(len(order)):
        ranked[place] = weights[order[place]]
        positives += ranked[place] * events[place]
    caught = false_alerts = caught_before = false_before = 0.0
    area = precision_sum = balance = squared = 0.0
    for place in range(len(order)):
        weight = ranked[place]
        caught += weight * events[place]
        false_alerts += weight * (1.0 - events[place])
        squared += weight * errors[place]
        if ends_tie[place]:
            area += (false_alerts - false_before) * (caught + caught_before)
            if caught > caught_before:
                precision = caught / (caught + false_alerts)
                precision_sum += (caught - caught_before) * precision
                balance = max(balance, min(precision, caught / positives))
            caught_before, false_before = caught, false_alerts
    brier = squared / (caught + false_alerts)
    if positives == 0 or false_alerts == 0:
        return np.nan, np.nan, np.nan, brier
    return area / (2 * positives * false_alerts), precision_sum / positives, balance, brier
