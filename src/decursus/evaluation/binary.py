"""How well risks rank and match a yes-or-no outcome."""

from collections.abc import Sequence

import numpy as np

from decursus.arrays import Flags, Floats, Ints
from decursus.evaluation.bootstrap import Statistic, estimate, measure
from decursus.evaluation.calibration import CALIBRATION_NAMES, calibration_metrics
from decursus.evaluation.outcomes import Outcomes
from decursus.evaluation.results import Estimates
from decursus.follow_up import FollowUp
from decursus.running.compiling import njit

NAMES = ("auroc", "auprc", "min_se_ppv", "brier")


def statistic(outcomes: Outcomes, risks: Floats, rows: Ints | slice = slice(None)) -> Statistic:
    """AUROC, average precision, min(Se, P+) and the Brier score, given how often each of `rows` is drawn."""
    if not outcomes.is_followed:
        return lambda drawn: dict.fromkeys(NAMES, np.nan)
    order = np.argsort(-risks[rows], kind="stable")
    ranked, events = risks[rows][order].astype(np.float64), outcomes.events[rows][order]
    ends_tie = np.append(ranked[1:] != ranked[:-1], True)
    # The Brier score divides by the number of rows, which Cox's weights add up to only roughly.
    scale = outcomes.weights.mean() if outcomes.method == "cox" else 1.0
    errors, weights = (ranked - events) ** 2 * scale, outcomes.weights[rows]
    return lambda drawn: dict(
        zip(
            NAMES, _sweep(drawn * weights, order, events, errors, ends_tie, np.empty(len(order))), strict=True
        )
    )


def risk_metrics(outcomes: Outcomes, risks: Floats, seed: int, folds: Ints | None = None) -> Estimates:
    if not outcomes.is_followed:
        return dict.fromkeys((*NAMES, *CALIBRATION_NAMES), estimate(np.nan))
    ranking = measure(lambda rows: statistic(outcomes, risks, rows), outcomes.patients, seed, folds)
    return ranking | calibration_metrics(outcomes, risks, folds)


def integrated_brier(follow_up: FollowUp, risks: Floats, horizons: Sequence[float]) -> float:
    """The mean Brier score from the first horizon to the last, by trapezoids. `risks` is [row, horizon].

    Censoring is taken to be the same for all, as other packages take it, so that scores can be compared.
    """
    rows = np.arange(len(follow_up))
    scores = [
        statistic(Outcomes.of(follow_up, horizon, rows), own)(np.ones(len(rows)))["brier"]
        for horizon, own in zip(horizons, risks.T, strict=True)
    ]
    return float(np.trapezoid(scores, horizons) / (horizons[-1] - horizons[0]))


@njit(cache=True, nogil=True, error_model="numpy", vectorise=False, unroll=False, _nrt=False)
def _sweep(
    weights: Floats, order: Ints, events: Floats, errors: Floats, ends_tie: Flags, ranked: Floats
) -> tuple[float, float, float, float]:
    """Lowers the threshold past one group of tied risks at a time."""
    positives = 0.0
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
