"""Whether there were enough patients to train on, by Riley's criteria, and enough events to test on.

Riley et al. 2019 (Stat Med 38:1276) give the criteria, and the R squared that a C-index implies.
Riley, Van Calster and Collins 2021 (40:859) give the one that an AUROC implies.
"""

from math import ceil
from typing import NamedTuple

import numpy as np
from scipy.special import log_expit, logit, ndtri, xlogy

from decursus.evaluation.proportions import Z95
from decursus.evaluation.results import (
    EnoughEvents,
    Estimates,
    RileyCriteria,
    TestedEvents,
    TrainingEvents,
)

EVENTS_TO_TEST = 100  # Collins, Ogundimu and Altman 2016
_SHRINKAGE, _OPTIMISM, _MARGIN = 0.9, 0.05, 0.05
_ASSUMED = 0.15  # of the largest possible R squared, where nothing shows how good the model is


class TrainingSample(NamedTuple):
    patients: int
    events: int  # patients with the rarer outcome, or with a discharge
    parameters: int  # all that were on offer, chosen or not
    metrics: Estimates  # held out
    is_timed: bool = False


def enough_events(training: TrainingSample | None, tested_events: int | None) -> EnoughEvents:
    """Each is None where nothing was trained, or tested."""
    verdict = EnoughEvents(training=_to_train(training)) if training else EnoughEvents()
    if tested_events is not None:
        enough = tested_events >= EVENTS_TO_TEST
        testing = TestedEvents(events=tested_events, wanted=EVENTS_TO_TEST, enough=enough)
        verdict = EnoughEvents.extending(verdict, testing=testing)
    return verdict


def patients_needed(parameters: int, r_squared: float, rate: float, is_timed: bool) -> list[int]:
    """For little overfitting, for little optimism in R squared, and for a precise overall risk.

    >>> patients_needed(24, 0.288, 0.174, is_timed=False)
    [623, 662, 221]
    """

    def for_shrinkage(shrinkage: float) -> float:
        return parameters / ((shrinkage - 1) * np.log1p(-r_squared / shrinkage))

    steady = r_squared / (r_squared + _OPTIMISM * largest_r_squared(rate, is_timed))
    risk = 0.5 if is_timed else rate  # the hardest to pin down, of all that a curve passes through
    sizes = for_shrinkage(_SHRINKAGE), for_shrinkage(steady), (Z95 / _MARGIN) ** 2 * risk * (1 - risk)
    return [ceil(size) for size in sizes]


def largest_r_squared(rate: float, is_timed: bool) -> float:
    null = xlogy(rate, rate) + (-rate if is_timed else xlogy(1 - rate, 1 - rate))
    return float(-np.expm1(2 * null))


def r_squared_of_auroc(auroc: float, rate: float) -> float:
    """Cox and Snell's, where the log odds are normal and equally spread with and without the event."""
    gap, (nodes, weights) = np.sqrt(2) * ndtri(auroc), np.polynomial.hermite_e.hermegauss(40)
    with_event, without = (logit(rate) + gap * nodes + side * gap**2 / 2 for side in (1, -1))
    fit = np.average(rate * log_expit(with_event) + (1 - rate) * log_expit(-without), weights=weights)
    return float(-np.expm1(2 * (xlogy(rate, rate) + xlogy(1 - rate, 1 - rate) - fit)))


def r_squared_of_c_index(c_index: float, rate: float) -> float:
    """Cox and Snell's, by way of Royston's D."""
    separation = 5.5 * (c_index - 0.5) + 10.26 * (c_index - 0.5) ** 3
    return float(1 - (1 + np.pi / 8 * separation**2) ** -rate)


def _to_train(sample: TrainingSample) -> TrainingEvents:
    rate, parameters = max(sample.events, 1) / sample.patients, max(sample.parameters, 1)
    ranking = sample.metrics.get("c_index" if sample.is_timed else "auroc")
    largest = largest_r_squared(rate, sample.is_timed)
    r_squared, is_assumed = _ASSUMED * largest, True
    if ranking and ranking.value and (ranking.low or 0) > 0.5:
        implied = r_squared_of_c_index if sample.is_timed else r_squared_of_auroc
        r_squared, is_assumed = min(implied(min(ranking.value, 0.99), rate), 0.9 * largest), False
    sizes = patients_needed(parameters, r_squared, rate, sample.is_timed)
    return TrainingEvents(
        events=sample.events,
        parameters=parameters,
        events_per_parameter=sample.events / parameters,
        wanted=max(sizes) * rate / parameters,
        enough=sample.patients >= max(sizes),
        riley=RileyCriteria(
            patients=sample.patients,
            needed=max(sizes),
            **dict(zip(("for_shrinkage", "for_optimism", "for_overall_risk"), sizes, strict=True)),
            r_squared=r_squared,
            is_assumed=is_assumed,
        ),
    )
