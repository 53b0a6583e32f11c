"""A risk study's export that holds patients who are still in."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest

from decursus.cohort.build import build_cohort
from decursus.follow_up import CENSORED, UNKNOWN
from decursus.study.load import load_study

pytestmark = pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")


def export(days, still_in=None, lost=0.0, end="discharge_date", status="how_left"):
    """The follow-up that is read, and for each stay whether it was running and for how many days."""
    random = np.random.default_rng(0)
    came, length = random.random(1_000) * days, random.exponential(7, 1_000) + 0.01
    running = came + length > days
    blank = pl.Series(running | (random.random(1_000) < lost))
    dates = [
        datetime(2023, 1, 1) + pl.duration(seconds=pl.lit(pl.Series(one * 86_400)))
        for one in (came, came + length)
    ]
    stays = pl.select(
        dates[0].alias("admitted"),
        pl.when(~blank).then(dates[1]).alias(end),
        pl.when(~blank)
        .then(pl.Series(random.choice(["dead", "alive"], 1_000)))
        .otherwise(pl.lit(still_in))
        .alias(status),
        id=pl.int_range(1_000, 2_000),
        age=pl.Series(random.integers(20, 90, 1_000)),
    )
    outcome = {"column": status, "event": ["dead"], "no_event": ["alive"], "time": end, "within": "7 days"}
    outcome |= {"censored": [still_in]} if still_in == "inpatient" else {}
    subjects = {"path": stays, "id": "id", "start": "admitted", "baseline": ["age"]}
    cohort = build_cohort(load_study({"task": "risk", "subjects": subjects, "outcome": outcome})).cohort
    return cohort, running, days - came


@pytest.mark.parametrize("still_in", [None, "inpatient", "alive"])
def test_they_are_censored_at_the_end_of_the_export(still_in):
    cohort, running, followed = export(45, still_in)
    censored = cohort.follow_up.cause == CENSORED
    assert np.sort(cohort.follow_up.exit[censored]) / 24 == pytest.approx(np.sort(followed[running]), abs=0.2)


def test_old_blanks_are_lost_dates():
    cohort, running, _ = export(1_000, lost=0.2)
    assert running.sum() <= (cohort.follow_up.cause == CENSORED).sum() < 25
    assert cohort.follow_up.exit[cohort.follow_up.cause == CENSORED].max() < 24 * 70


def test_another_blank_time_is_no_sign_of_a_running_stay():
    cohort, running, _ = export(45, end="last_seen")
    assert (cohort.follow_up.cause != UNKNOWN).sum() == (~running).sum()
