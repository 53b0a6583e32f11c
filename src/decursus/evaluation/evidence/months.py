"""Performance month by month, which shows a model going stale."""

import numpy as np

from decursus.arrays import Array, Flags, Ints
from decursus.evaluation.bootstrap import FEWEST_RESAMPLES, intervals
from decursus.evaluation.evidence.held_out import HeldOut
from decursus.evaluation.evidence.results import Evidence
from decursus.evaluation.privacy import MIN_PATIENTS, count_patients, shared_range
from decursus.evaluation.results import Estimates
from decursus.evaluation.subgroups import measure_groups

_FEWEST_PERIODS, _MOST_PERIODS = 3, 36
_FEWEST_EVENTS = 2 * MIN_PATIENTS


def by_month(held: HeldOut, dates: Array) -> Evidence:
    """`dates` are numpy's. A row without one is left out."""
    months = dates.astype("datetime64[M]")
    first, last = shared_range(np.where(np.isnat(months), np.nan, months.astype(float)), held.patients)
    if not first < last:
        return Evidence()
    # The few earliest and latest patients join the nearest month, since their own would give them away.
    periods = _periods(held, months.clip(*np.array([first, last], np.int64).astype(months.dtype)))
    if len(periods) < _FEWEST_PERIODS:
        return Evidence()

    def measure(rows: Ints) -> Estimates:
        statistic = held.ranking_by(rows, held.predicted[rows])
        ranking = intervals(statistic, held.patients[rows], held.seed, FEWEST_RESAMPLES)[held.ranking]
        return {held.ranking: ranking} | held.calibration(rows)

    return Evidence(months=measure_groups("month", periods, held.patients, held.sides, measure))


def _periods(held: HeldOut, months: Array) -> dict[str, Flags]:
    """Runs of months with enough patients of each outcome. A short last run joins the one before."""
    order = np.argsort(months, kind="stable")[: (~np.isnat(months)).sum()]
    distinct, starts = np.unique(months[order], return_index=True)
    edges, step = np.append(starts, len(order)), _months_in_a_step(len(distinct))
    cuts = [0]
    for end in [*range(step, len(distinct), step), len(distinct)]:
        rows = order[edges[cuts[-1]] : edges[end]]
        if all(count_patients(held.patients[rows[side[rows]]]) >= _FEWEST_EVENTS for side in held.sides):
            cuts.append(end)
    cuts[-1] = len(distinct)
    spans = zip(distinct[cuts[:-1]], distinct[np.array(cuts[1:], int) - 1], strict=True)
    return {
        str(first) if first == last else f"{first} to {last}": (months >= first) & (months <= last)
        for first, last in spans
    }


def _months_in_a_step(months: int) -> int:
    """Months, quarters, half years or whole years."""
    needed = -(-months // _MOST_PERIODS)
    return next((step for step in (1, 3, 6) if step >= needed), 12 * -(-needed // 12))
