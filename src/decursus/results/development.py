"""A validation beside the run that it validates."""

from math import hypot
from typing import TypedDict

from decursus.evaluation.results import Estimate, Estimates
from decursus.notices import warn
from decursus.records import Record
from decursus.results.common import External, Findings, Results
from decursus.results.overlap import Period, are_apart, spanning


class _Developed(TypedDict):
    """The fields of a task's own kind of `Development`."""

    title: str
    simulated: bool
    metrics: Estimates
    period: Period | None
    cohort: Record


class BesideDevelopment(TypedDict):
    """The fields that `External` adds."""

    development: _Developed
    unseen: bool


def beside_development(run: Results, found: Findings) -> BesideDevelopment:
    # A recalibrated copy learned from its own cohort too.
    period = spanning([run.period, run.development.period]) if isinstance(run, External) else run.period
    unseen = are_apart(period, found.period)
    if not unseen:
        _warn_of_overlap(run, found)
    development = _Developed(
        title=run.title,
        simulated=run.simulated,
        metrics=run.metrics,
        period=period,
        cohort=run.given()["cohort"],
    )
    return BesideDevelopment(development=development, unseen=unseen)


def _warn_of_overlap(run: Results, found: Findings) -> None:
    """Another hospital may well share the period, so a warning needs more than the dates."""
    then, now = run.characteristics, found.characteristics
    ranking = next(iter(found.metrics), "")  # AUROC or the C-index
    if then.groups == now.groups and all(column in then.columns for column in now.columns):
        sign = "This cohort has the same figures as the one that the model was fitted on"
    elif _is_clearly_above(found.metrics.get(ranking), run.metrics.get(ranking)):
        sign = "The model does clearly better here than where it was developed"
    else:
        return
    warn(f"{sign}. If it learned from these patients, the metrics are too good: use the run's own report.")


def _is_clearly_above(now: Estimate | None, then: Estimate | None) -> bool:
    if not (now and now.value and now.low and then and then.value and then.high):
        return False
    return now.value - then.value > hypot(now.value - now.low, then.high - then.value)
