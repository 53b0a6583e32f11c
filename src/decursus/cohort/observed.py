"""What was observed of a cohort's rows by a horizon, allowing for whatever makes censoring likelier."""

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from decursus.arrays import Array, Floats, Ints
from decursus.cohort.cohort import Cohort
from decursus.evaluation.outcomes import Outcomes
from decursus.evaluation.privacy import MIN_PATIENTS, count_patients
from decursus.evaluation.proportions import Z95
from decursus.evaluation.results import Estimate

if TYPE_CHECKING:
    from decursus.evaluation.censoring import Columns

_MOST_VARIABLES = 40
_MOST_TOO_LATE = 0.1  # a smaller share can pass for the predictions just before them


class Observed(NamedTuple):
    outcomes: Outcomes
    censoring_depends_on: list[str]  # in words


def observed(cohort: Cohort, rows: Ints, horizon: float) -> Observed:
    """`rows` are among those that were followed."""
    outcomes = Outcomes.of(cohort.follow_up.take(rows), horizon, cohort.patients_of(rows))
    if not outcomes.censored.any():
        return Observed(outcomes, [])
    from decursus.evaluation.censoring import allowing_for  # here, so that predicting loads no Cox fit

    columns = _baseline_and_time(cohort, rows)
    simple = Observed(*allowing_for(columns, outcomes))
    fuller = Observed(*allowing_for(columns | _latest_values(cohort, rows), outcomes))
    # Measurements are many and drift with laboratory methods, so they are worth their noise only if it shows.
    return fuller if _differ(simple.outcomes.risk, fuller.outcomes.risk) else simple


def early_enough(cohort: Cohort, rows: Ints, horizon: float) -> Ints:
    """The places in `rows`, without those whose horizon lies past anyone's follow-up, if they are many.

    If everyone is followed for five years at most, nothing shows the three-year risk from the fourth year.
    """
    follow_up = cohort.follow_up.take(rows)
    late = follow_up.entry + horizon > np.nan_to_num(follow_up.exit).max() + 1e-6
    if not _MOST_TOO_LATE < late.mean() < 1:
        return np.arange(len(rows))
    theirs = Outcomes.of(follow_up.take(late), horizon, cohort.patients_of(rows[late]))
    return np.arange(len(rows)) if theirs.is_followed else np.flatnonzero(~late)


def _differ(first: Estimate, second: Estimate) -> bool:
    """By more than the first's standard error."""
    if first.value is None or second.value is None or first.low is None or first.high is None:
        return False
    return abs(first.value - second.value) > (first.high - first.low) / 2 / Z95


def _baseline_and_time(cohort: Cohort, rows: Ints) -> "Columns":
    """The time is that of the prediction, from the subject's start.

    The calendar date is not offered. With one export date it fixes how long each row is followed, so nobody
    would be left to stand in for the latest patients. A case mix that drifts shows in the other columns.
    """
    names = enumerate(cohort.baseline_names)
    columns: Columns = {name: partial(_baseline, cohort, rows, place) for place, name in names}
    return columns | {"the time of the prediction": partial(np.take, cohort.point_times, rows)}


def _latest_values(cohort: Cohort, rows: Ints) -> "Columns":
    """Of the commonest variables."""
    columns: Columns = {}
    subjects = np.unique(cohort.point_subjects[rows])
    measured = np.diff(cohort.offsets).reshape(len(cohort.ids), len(cohort.variables))[subjects] > 0
    for variable in np.argsort(-measured.sum(axis=0), kind="stable")[:_MOST_VARIABLES]:
        if count_patients(cohort.patients[subjects[measured[:, variable]]]) >= MIN_PATIENTS:
            columns[f"the latest {cohort.variables[variable]}"] = partial(_latest, cohort, rows, variable)
    return columns


def _baseline(cohort: Cohort, rows: Ints, column: int) -> Array:
    values = cohort.baseline[cohort.point_subjects[rows], column]
    return (
        values if cohort.baseline_levels[column] is None else np.nan_to_num(values, nan=-1).astype(np.int64)
    )


def _latest(cohort: Cohort, rows: Ints, variable: int) -> Floats:
    """NaN where there is no record yet. Every row's series is searched at once, by halving."""
    series, now = cohort.point_subjects[rows] * len(cohort.variables) + variable, cohort.point_times[rows]
    low, high = cohort.offsets[series], cohort.offsets[series + 1]
    while len(searching := np.flatnonzero(low < high)):
        middle = (low[searching] + high[searching]) // 2
        seen = cohort.times[middle] <= now[searching]
        low[searching[seen]], high[searching[~seen]] = middle[seen] + 1, middle[~seen]
    return np.where(low > cohort.offsets[series], cohort.values[low - 1], np.nan)
