"""A risk model beside existing scores, site by site and month by month, and its alerts on a ward."""

from functools import partial

import numpy as np

from decursus.arrays import Flags, Floats, Ints
from decursus.cohort.existing_scores import score_values
from decursus.cohort.observed import observed
from decursus.cohort.reading.clock import HOUR
from decursus.cohort.risk_data import RiskData
from decursus.cohort.watching import watched_until
from decursus.columns.sites import tell_of_absent
from decursus.evaluation.binary import risk_metrics, statistic
from decursus.evaluation.evidence.alerts import Watch
from decursus.evaluation.evidence.gather import NewSites, gather
from decursus.evaluation.evidence.held_out import Amounts, HeldOut
from decursus.evaluation.evidence.months import by_month
from decursus.evaluation.evidence.profile import Profiled
from decursus.evaluation.evidence.results import AlertBurden, Evidence
from decursus.evaluation.outcomes import Outcomes
from decursus.evaluation.privacy import MIN_PATIENTS
from decursus.notices import warn
from decursus.risk.case_mix import cohort_terms
from decursus.study.durations import hours_in
from decursus.study.schema import Alerts
from decursus.study.unused import tell_unused


def evidence(data: RiskData, rows: Ints, outcomes: Outcomes, risks: Floats) -> Evidence:
    """`rows` are the held-out ones that are scored. The outcomes and risks are theirs."""
    seed, subjects = data.study.validation.seed, data.cohort.point_subjects[rows]

    def amounts(places: Ints) -> Amounts | None:
        own = outcomes.take(places)
        if not own.is_followed:
            return None
        return Amounts(own.events, risks[places], own.weights, own.patients, places)

    held = HeldOut(
        patients=outcomes.patients,
        events=outcomes.labels == 1,
        is_binary=True,
        ranking="auroc",
        predicted=risks,
        metrics=lambda places: risk_metrics(outcomes.take(places), risks[places], seed),
        ranking_by=lambda places, numbers: statistic(outcomes.take(places), numbers),
        amounts=amounts,
        seed=seed,
    )
    profiled = None
    if column := data.sources.column("profile"):
        profiled = Profiled(
            column=column.origin.name,
            levels=column.as_written().to_numpy()[subjects],
            stays=subjects,
            predicted=risks,
            terms=partial(cohort_terms, data.cohort, rows),
            within_hours=horizon if np.isfinite(horizon := float(data.cohort.horizons[0])) else None,
        )
        _warn_if_most_events_come_later(subjects, held.events)
    scores = score_values(data.sources, subjects, data.cohort.point_times[rows])
    sites = None
    if column := data.sources.column("site"):
        sites = NewSites(column.origin.name, column.as_written().to_numpy()[subjects])
    tell_of_absent(data.study.validation, scores, profiled is not None, sites is not None)
    found = gather(held, data.splits, rows, scores, profiled, sites, outcomes)
    if not data.sources.clock.starts.dated:
        return found
    moments = data.sources.clock.starts.values[subjects] + data.cohort.point_times[rows] * HOUR
    return Evidence.extending(found, by_month(held, moments.astype("datetime64[ms]")))


def _warn_if_most_events_come_later(subjects: Ints, events: Flags) -> None:
    counted = events[np.unique(subjects, return_index=True)[1]].sum()
    if 2 * counted < len(np.unique(subjects[events])):
        warn(
            "The profile leaves out most events, as they came after the first prediction's horizon. To count "
            "them all, profile a study with one prediction, and a longer `within` or none."
        )


def alert_burden(data: RiskData, risks: Floats) -> AlertBurden | None:
    """Of all the held-out rows, where the study has [alerts] or predicts a subject more than once."""
    cohort, rows = data.cohort, data.splits.held_out
    subjects, settings = cohort.point_subjects[rows], data.study.alerts or Alerts()
    if len(np.unique(subjects)) == len(rows):
        if data.study.alerts is None:
            return None
        if settings.snooze:
            tell_unused("snooze", "alerts", "each subject is predicted once")
            settings = Alerts(threshold=settings.threshold)
    outcomes = observed(cohort, rows, cohort.horizons[0]).outcomes
    if not outcomes.is_followed or outcomes.patients_with_rarer_outcome < MIN_PATIENTS:
        return None
    snooze = hours_in(settings.snooze) if settings.snooze else 0
    follow_up = cohort.follow_up.take(rows)
    until = watched_until(data.sources, subjects, follow_up, cohort.horizons[0])
    return Watch(subjects, follow_up, outcomes, until).burden(risks, settings.threshold, snooze)
