"""How well the rest of each stay was predicted: overall, by day of stay, and in each subgroup."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from decursus.arrays import Flags, Floats, Ints
from decursus.cohort.existing_scores import score_values
from decursus.cohort.observed import observed
from decursus.course.data import CourseData
from decursus.course.model import with_any_end
from decursus.course.results import ChanceScores, CourseCohort, CoursePerformance, DayScores
from decursus.evaluation import binary
from decursus.evaluation.bootstrap import intervals
from decursus.evaluation.calibration import calibration_groups
from decursus.evaluation.evidence.results import Evidence
from decursus.evaluation.outcomes import Outcomes
from decursus.evaluation.privacy import MIN_PATIENTS, count_patients
from decursus.evaluation.results import Estimate
from decursus.risk.case_mix import cohort_terms
from decursus.stay.data.stays import Stays
from decursus.stay.evaluate import describe_cohort, export_found, metrics, scores_of
from decursus.stay.evidence import PredictedStays, evidence
from decursus.stay.remaining import left_column
from decursus.stay.results import StayReference
from decursus.study.durations import hours_in

_DAYS = (0, 1, 2, 3, 4, 5, 6, 7, 8, 11, 15, 22, 31, 61, 91, 181, 366)  # where a row of `by_day` may start
_FEWEST_ON_A_DAY = 2 * MIN_PATIENTS


class _Chance(NamedTuple):
    places: Ints  # among the held-out rows
    outcomes: Outcomes
    predicted: Floats


def days_left(table: pl.DataFrame) -> Floats:
    """[row, expected | low | median | high], as the stay's own metrics take them."""
    days = table.select("expected_days", "low_days", "median_days", "high_days").to_numpy()
    return (days - table["days_so_far"].to_numpy()[:, None]).round(9)


def performance(data: CourseData, predicted: pl.DataFrame, usual: pl.DataFrame) -> CoursePerformance:
    """Both tables have the held-out rows, in order. `usual` knows only the days so far."""
    rows, seed = data.splits.held_out, data.study.validation.seed
    rest, folds = data.rest_of_stays(rows), data.splits.averaged_fold[rows]
    subgroups = {name: values[data.stay_of_row[rows]] for name, values in data.subgroups.items()}
    own, plain = days_left(predicted), days_left(usual)
    # One rank a day, or the folds' slightly different curves would count as a ranking.
    plain[:, 0] = usual.select(pl.col("remaining_days").mean().over("days_so_far")).to_series().to_numpy()

    scored = partial(scores_of, rest, subgroups, seed, folds)
    chances = dict(_chances(data, rest, predicted))
    return CoursePerformance.extending(
        scored(own),
        _evidence(data, rest, own),
        references={"days_so_far": StayReference.extending(scored(plain), label="The days so far alone")},
        chances={
            name: ChanceScores(
                metrics=binary.risk_metrics(one.outcomes, one.predicted, seed, folds[one.places]),
                calibration=calibration_groups(one.outcomes, one.predicted),
            )
            for name, one in chances.items()
        },
        by_day=list(_by_day(data.days_so_far[rows], rest, own, plain, chances, seed)),
    )


def _evidence(data: CourseData, rest: Stays, days: Floats) -> Evidence:
    rows, seed, cohort = data.splits.held_out, data.study.validation.seed, data.cohort
    predicted = PredictedStays(
        stays=rest,
        ranks=days[:, 0],
        expected=days[:, 0],
        terms=partial(cohort_terms, cohort, rows),
        metrics=lambda stays, places: metrics(stays, days[places], seed),
        horizon=np.inf,
        expected_by=lambda places, day: days[places, 0] if np.isinf(day) else None,
        seed=seed,
    )
    scores = score_values(data.measured.sources, cohort.point_subjects[rows], cohort.point_times[rows])
    return evidence(predicted, data.admissions, data.stay_of_row[rows], data.splits, rows, scores)


def _chances(data: CourseData, rest: Stays, predicted: pl.DataFrame) -> Iterator[tuple[str, _Chance]]:
    rows, follow_up = data.splits.held_out, data.cohort.follow_up
    exits = follow_up.exit.copy()
    exits[rows] = follow_up.entry[rows] + 24 * rest.days
    cohort = replace(data.cohort, follow_up=replace(follow_up, exit=exits))
    asked = {left_column(one): (with_any_end(cohort), hours_in(one)) for one in data.study.outcome.horizons}
    if "death" in predicted:
        asked["death"] = cohort, np.inf
    # A row that stands for others, which the export could not hold, is repeated in proportion.
    weights = rest.weights / rest.weights.min()
    places = np.repeat(np.arange(len(rows)), np.diff(np.rint(weights.cumsum()), prepend=0).astype(int))
    for name, (own, horizon) in asked.items():
        outcomes = observed(own, rows[places], horizon).outcomes
        kept = outcomes.comparable_rows()
        if _has_enough(outcomes := outcomes.take(kept)):
            yield name, _Chance(places[kept], outcomes, predicted[name].to_numpy()[places[kept]])


def _has_enough(outcomes: Outcomes) -> bool:
    return len(outcomes) > 0 and outcomes.patients_with_rarer_outcome >= MIN_PATIENTS


def _by_day(
    so_far: Floats, rest: Stays, own: Floats, usual: Floats, chances: dict[str, _Chance], seed: int
) -> Iterator[DayScores]:
    """Day 1 starts 24 hours after admission. A day with too few patients joins the next."""
    first = int(so_far.min())
    for following in (*(day for day in _DAYS if day > first), np.inf):
        chosen = (so_far >= first) & (so_far < following)
        is_last = count_patients(rest.patients[so_far >= following]) < _FEWEST_ON_A_DAY
        chosen |= (so_far >= following) & is_last
        if (patients := count_patients(rest.patients[chosen])) >= _FEWEST_ON_A_DAY:
            places = np.flatnonzero(chosen)
            yield DayScores(
                first_day=first,
                next_day=None
                if is_last and so_far.max() >= first + 1
                else int(min(following, so_far.max() + 1)),
                predictions=len(places),
                patients=patients,
                metrics=metrics(rest.take(places), own[places], seed),
                usual=metrics(rest.take(places), usual[places], seed),
                auroc=dict(_aurocs(chances, chosen, seed)),
            )
            first = int(min(following, so_far.max()))
        if is_last:
            return


def _aurocs(chances: dict[str, _Chance], chosen: Flags, seed: int) -> Iterator[tuple[str, Estimate]]:
    for name, chance in chances.items():
        own = chosen[chance.places]
        if _has_enough(outcomes := chance.outcomes.take(own)):
            statistic = binary.statistic(outcomes, chance.predicted[own])
            yield name, intervals(statistic, outcomes.patients, seed)["auroc"]


def described(data: CourseData) -> dict[str, Any]:
    """The fields of the results that say whose stays these were: those that lasted to a prediction."""
    admissions, cohort = data.admissions, data.cohort
    stays = admissions.stays.select(cohort.baseline_names).take(np.unique(data.stay_of_row[cohort.followed]))
    clustered = data.study.admissions.patient is not None
    found = describe_cohort(stays, cohort.baseline_names, clustered, admissions.spelling)
    sizes = {"variables": len(cohort.variables), "baseline_columns": len(cohort.baseline_names)}
    return {
        "cohort": CourseCohort.extending(found.cohort, predictions=len(cohort.followed), **sizes),
        "characteristics": found.characteristics,
        "export": export_found(admissions),
        "flow": data.measured.flow,
        "changed_cells": data.measured.changed_cells,
    }


def patients_who_left(data: CourseData, rows: Ints) -> int:
    return count_patients(data.cohort.patients_of(rows[data.cohort.follow_up.ended[rows]]))
