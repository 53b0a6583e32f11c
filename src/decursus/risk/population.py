"""Who is in a cohort, in figures that can be shared."""

from collections.abc import Sequence

import numpy as np

from decursus.arrays import Flags, Ints
from decursus.cohort.cohort import Cohort
from decursus.cohort.inputs import baseline_columns
from decursus.cohort.observed import observed
from decursus.cohort.reading.clock import HOUR
from decursus.cohort.risk_data import RiskData
from decursus.evaluation.characteristics import characteristics
from decursus.evaluation.outcomes import Outcomes
from decursus.evaluation.privacy import MIN_PATIENTS, count_patients
from decursus.evaluation.results import Characteristics
from decursus.results.overlap import Period, period_of
from decursus.risk.results import Counts, RiskCohort

_TERMS_OF_A_VARIABLE = 16  # as `logistic` has them: eight summaries, each with a line and a bend


def counts(cohort: Cohort, rows: Ints, outcomes: Outcomes | None = None) -> Counts:
    """`outcomes` are those of `rows`; by default, at the first horizon."""
    outcomes = observed(cohort, rows, cohort.horizons[0]).outcomes if outcomes is None else outcomes
    event, patients = outcomes.labels == 1, outcomes.patients
    return Counts(
        patients=count_patients(patients),
        subjects=len(np.unique(cohort.point_subjects[rows])),
        predictions=len(rows),
        events=int(event.sum()),
        censored=int(outcomes.censored.sum()),
        event_rate=outcomes.risk.value,
        patients_with_event=count_patients(patients[event]),
        patients_with_rarer_outcome=outcomes.patients_with_rarer_outcome,
    )


def whole_cohort(cohort: Cohort) -> RiskCohort:
    return RiskCohort.extending(
        counts(cohort, cohort.followed),
        variables=len(cohort.variables),
        baseline_columns=len(cohort.baseline_names),
    )


def regression_parameters(cohort: Cohort) -> int:
    """Those of a regression on each variable's summaries and the baseline. Trees and networks have more."""
    baseline = sum(1 if levels is None else max(len(levels) - 1, 1) for levels in cohort.baseline_levels)
    return len(cohort.variables) * _TERMS_OF_A_VARIABLE + baseline


def shareable_inputs(cohort: Cohort) -> Flags:
    """For each variable, then each baseline column: a code that few patients have is a small category."""
    measured = np.diff(cohort.offsets).reshape(len(cohort.ids), len(cohort.variables)) > 0
    common = [count_patients(cohort.patients[subjects]) >= MIN_PATIENTS for subjects in measured.T]
    return np.array(common + [True] * len(cohort.baseline_names))


def describe(cohort: Cohort, leading: Sequence[str] = ()) -> Characteristics:
    """Subjects by their baseline, and by the first value of each variable that a prediction saw."""
    rows = cohort.followed
    subjects, first = np.unique(cohort.point_subjects[rows], return_index=True)
    last_time = np.maximum.reduceat(cohort.point_times[rows], first)
    event = np.logical_or.reduceat(cohort.labels[rows] == 1, first)
    censored = np.logical_or.reduceat(np.isnan(cohort.labels[rows]), first) & ~event
    columns = baseline_columns(cohort, cohort.baseline[subjects])
    rank = {name: place for place, name in enumerate(leading)}
    variables = np.flatnonzero(shareable_inputs(cohort)[: len(cohort.variables)]).tolist()
    for variable in sorted(variables, key=lambda variable: rank.get(cohort.variables[variable], len(rank))):
        series = subjects * len(cohort.variables) + variable
        starts = np.minimum(cohort.offsets[series], len(cohort.values) - 1)
        seen = (cohort.offsets[series + 1] > cohort.offsets[series]) & (cohort.times[starts] <= last_time)
        columns[cohort.variables[variable]] = np.where(seen, cohort.values[starts], np.nan)
    groups = {"Event": event, "No event": ~event & ~censored, "Censored": censored}
    if 0 < count_patients(cohort.patients[subjects[censored]]) < MIN_PATIENTS:  # too few to show apart
        groups = {"Event": event, "No event seen": ~event}
    return characteristics(columns, cohort.patients[subjects], groups)


def period(data: RiskData, rows: Ints) -> Period | None:
    """From the first of these predictions' starts to the last prediction."""
    starts, cohort = data.sources.clock.starts, data.cohort
    if not starts.dated:
        return None
    began = starts.values[cohort.point_subjects[rows]]
    moments = np.concatenate([began, began + cohort.point_times[rows] * HOUR])
    return period_of(moments.astype("datetime64[ms]"), np.tile(cohort.patients_of(rows), 2))
