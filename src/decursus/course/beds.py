"""Tests the bed forecast on past weeks, in a hospital of only the held-out stays."""

from collections.abc import Sequence

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.course.data import CourseData
from decursus.course.model import CourseModel
from decursus.running.jobs import Runner
from decursus.stay.beds.past_weeks import Forecaster, on_past_weeks
from decursus.stay.beds.results import BedsTest
from decursus.stay.data.census import Census
from decursus.stay.remaining import Remaining


def beds_of_held_out(data: CourseData, models: Sequence[CourseModel], runner: Runner) -> BedsTest | None:
    """Each stay is forecast from its latest prediction by then, or else from the days so far alone."""
    fold_of_stay = np.zeros(len(data.stays), int) if data.of_stays is None else data.of_stays.splits.fold
    cohorts, rows = data.measured.fold_cohorts or [data.cohort], data.splits.held_out
    made = data.admissions.starts[data.stay_of_row[rows]] + data.cohort.point_times[rows] / 24

    def remaining(stays: Ints, census: Census) -> Remaining:
        so_far: Floats = census.days_so_far[census.is_in]
        latest, due = np.full(len(data.stays), -1), rows[made <= census.clock]
        np.maximum.at(latest, data.stay_of_row[due], due)
        latest, parts, places = latest[stays], [], []
        for fold, (model, cohort) in enumerate(zip(models, cohorts, strict=True)):
            unseen, seen = (
                np.flatnonzero((fold_of_stay[stays] == fold) & one) for one in (latest < 0, latest >= 0)
            )
            seen = seen[np.argsort(latest[seen])]
            rates = model.rates(cohort, latest[seen], runner)
            parts += [
                rates.remaining(so_far[seen], data.days_so_far[latest[seen]], False),
                model.usual.remaining(so_far[unseen], 0, False),
            ]
            places += [seen, unseen]
        return Remaining.joined(parts).take(np.argsort(np.concatenate(places)))

    return on_past_weeks(data.admissions, fold_of_stay >= 0, lambda _: Forecaster(data.whole_days, remaining))
