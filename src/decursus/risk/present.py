"""The risk of each patient who is in, with its trend and its reasons."""

from dataclasses import replace

import numpy as np
import polars as pl

from decursus.arrays import Floats, Ints
from decursus.cohort.completeness import require_whole_feed, tell_of_unmeasured
from decursus.cohort.discharges import discharge_column, starts_at_discharge
from decursus.cohort.now import no_longer_at_risk
from decursus.cohort.present import known_ends
from decursus.cohort.risk_data import RiskData
from decursus.errors import InputError
from decursus.learners.correction import log_odds
from decursus.notices import notice
from decursus.results.present import RISK_LINE, Present
from decursus.risk.explain.reasons import main_reasons
from decursus.risk.in_now import InNow, recorded_course
from decursus.risk.predictor import RiskPredictor
from decursus.study.now import Now
from decursus.study.schema import RiskStudy

_MOST_POINTS = 60  # of each patient's course
_TREND_HOURS = 24


def present_risks(predictor: RiskPredictor, study: RiskStudy, now: Now, by: str | None) -> Present:
    data = predictor.data(study, now=now, at_now=True)
    discharged = discharge_column(data.sources)
    if starts_at_discharge(study, discharged):
        raise InputError(
            "The risk run predicts from the discharge, so it has no risk for a patient who is in. Use "
            "`predict` for those who have left, and give `today` a run that predicts during the stay."
        )
    if discharged is None and known_ends(data.sources) is None:
        notice("The risk run's data does not say when stays ended, so everyone in it counts as still in.")
    patients, cohort = InNow.of(data, now), data.cohort
    patients = replace(patients, seen=np.where(no_longer_at_risk(data)[patients.rows], -1, patients.seen))
    seen = patients.seen[has_risk := patients.seen >= 0]
    require_whole_feed(data.sources, cohort, data.vocabulary, seen)
    tell_of_unmeasured(cohort, seen)

    owners = np.searchsorted(patients.rows, np.arange(len(cohort)))
    steps_back = patients.seen[owners] - np.arange(len(cohort))
    scored = np.flatnonzero((steps_back >= 0) & (steps_back < _MOST_POINTS))
    risks = np.full((len(cohort), len(predictor.model.intervals.horizons)), np.nan)
    risks[scored] = predictor.model.risks(cohort, scored, predictor.runner)

    rows = np.where(has_risk, patients.seen, patients.rows)
    age = cohort.point_times[patients.rows] - cohort.point_times[rows]
    is_current = has_risk & (patients.has_seen_all | (age == 0))
    table = data.table(rows, risks[rows]).select(
        "id",
        pl.exclude("id", "time"),
        risk_time=pl.when(pl.Series(has_risk)).then("time"),
        risk_is_current=pl.Series(is_current & (age < predictor.model.intervals.horizons[0])),
        risk_has_lapsed=pl.Series(age >= predictor.model.intervals.horizons[0]),
        at_risk=pl.Series(~no_longer_at_risk(data)[patients.rows]),
        risk_change=pl.Series(_changes(data, risks[:, 0], scored, rows), nan_to_null=True),
    )
    reasons = main_reasons(predictor.model, data, seen, log_odds(risks[seen, 0]), predictor.runner)
    course = pl.concat(
        [patients.line(RISK_LINE, scored, risks[scored, 0]), recorded_course(patients, reasons)]
    )
    if study.alerts and study.alerts.threshold:
        table = table.with_columns(
            alert=(pl.col("risk") >= study.alerts.threshold) & ~pl.col("risk_has_lapsed")
        )
    table = table.drop("at_risk") if data.sources.defined_ends is None else table
    everyone = patients.everyone(by)
    table = everyone.filter("is_in").drop("is_in").join(table.join(patients.silence(), "id"), "id", "left")
    return Present(patients.now, table, everyone.filter(~pl.col("is_in"))["id"], reasons, course)


def _changes(data: RiskData, risks: Floats, scored: Ints, rows: Ints) -> Floats:
    """Since a day before, or the first prediction if that is later. Between visits, since the last one."""
    cohort, subjects = data.cohort, data.cohort.point_subjects
    hours = 1e-9 if data.sources.every_visit else _TREND_HOURS
    latest = np.zeros(len(cohort.ids))
    latest[subjects[rows]] = cohort.point_times[rows]
    before = np.full(len(cohort.ids), len(cohort) - 1)
    np.minimum.at(before, subjects[scored], scored)
    early = scored[cohort.point_times[scored] <= latest[subjects[scored]] - hours]
    np.maximum.at(before, subjects[early], early)
    before = before[subjects[rows]]
    return np.where(before < rows, risks[rows] - risks[before], np.nan)
