"""Predictions on a schedule, for as long as the stay lasts."""

from datetime import datetime, timedelta

import polars as pl
import pytest
from small_studies import build, changed, study, ward

import decursus as dc
from decursus.cohort.build import read_for_model
from decursus.errors import InputError
from decursus.study.load import load_study

LABS, STAYS = ward()
STAYS = changed(STAYS, "s001", ended=72.0)
FIRST = datetime(2024, 3, 29, 10)


def hours_of(cohort, subject):
    return cohort.point_times[cohort.point_subjects == list(cohort.ids).index(subject)].tolist()


def dated(zone=None):
    """Everyone comes at 10:00 on the Friday before Europe's clocks go forward."""
    start = pl.lit(FIRST).dt.replace_time_zone(zone)
    labs = LABS.with_columns(hour=start + pl.duration(hours="hour"))
    return labs, STAYS.with_columns(came=start, ended=start + pl.duration(hours="ended"))


@pytest.mark.parametrize(
    ("prediction", "hours"),
    [
        ({"at": "every 24 hours"}, [24, 48]),
        ({"at": "Every day"}, [24, 48]),
        ({"at": "every 6 hours", "until": "1 day"}, [6, 12, 18, 24]),
        ({"at": ["2 days", "12 hours", "4 days"]}, [12, 48]),
    ],
)
def test_a_schedule_stops_when_the_stay_ends(prediction, hours):
    assert hours_of(build(LABS, STAYS, prediction=prediction).cohort, "s001") == hours


def test_until_also_ends_visits():
    cohort = build(LABS, STAYS, prediction={"at": "every visit", "until": "12 hours"}).cohort
    assert cohort.point_times.max() == 12


@pytest.mark.parametrize(("zone", "hours"), [(None, [22, 46, 70]), ("Europe/Berlin", [22, 45, 69])])
def test_a_time_of_day_is_local(zone, hours):
    cohort = build(*dated(zone), subjects={"start": "came"}, prediction={"at": "08:00"}).cohort
    assert hours_of(cohort, "s001") == hours


def test_a_time_that_the_clocks_skip_comes_an_hour_later():
    changes = {"subjects": {"start": "came"}, "prediction": {"at": "02:30"}}
    assert hours_of(build(*dated("Europe/Berlin"), **changes).cohort, "s001") == [16.5, 40.5, 63.5]


@pytest.mark.parametrize("time", [None, "ended"])
def test_without_everyones_end_nobody_is_predicted_past_their_records(time):
    stays = STAYS.with_columns(ended=pl.when(pl.col("status") == "died").then("ended"))
    cohort = build(LABS, stays, outcome={"time": time}, prediction={"at": "every 6 hours"}).cohort
    for subject, last in LABS.group_by("id").agg(pl.col("hour").max()).iter_rows():
        assert hours_of(cohort, subject) == list(range(6, int(last), 6))


@pytest.mark.parametrize(
    ("prediction", "message"),
    [
        ({"at": "every 0.001 minutes"}, "at least one minute"),
        ({"at": ["08:00", "2 days"]}, "either times after the start"),
        ({"at": []}, "either times after the start"),
        ({"at": "25:00"}, "every 6 hours"),
        ({"at": "3 days", "until": "1 day"}, "`until` comes before"),
        ({"at": "08:00"}, "needs the date"),
        ({"at": "every minute"}, "the most is 10,000,000"),
    ],
)
def test_a_schedule_that_cannot_work_says_why(prediction, message):
    with pytest.raises(InputError, match=message):
        build(LABS, changed(STAYS, "s002", ended=1e6), prediction=prediction)


@pytest.fixture(scope="module")
def run():
    changes = {"subjects": {"start": "came"}, "prediction": {"at": "08:00"}, "validation": {"test": 0.3}}
    return dc.fit(study(*dated(), **changes, model={"members": 1}), jobs=1)


def test_predictions_run_to_now_and_ignore_what_came_later(run):
    labs, stays = dated()
    now = FIRST + timedelta(hours=94)
    whole = run.predict(measurements=labs, subjects=stays, now=now)
    assert whole.filter(id="s001").height == 3
    assert whole["time"].max() == now and whole["risk"].null_count() == 0
    then = stays.with_columns(ended=pl.when(pl.col("ended") <= now).then("ended")).drop("status")
    assert run.predict(measurements=labs, subjects=then, now=now).equals(whole)
    early = FIRST + timedelta(hours=30)
    seen = run.predict(measurements=labs.filter(pl.col("hour") <= early), subjects=stays, now=early)
    assert seen["risk"].to_list() == pytest.approx(whole.filter(pl.col("time") <= early)["risk"].to_list())


def test_explain_and_validate_follow_the_schedule(run):
    labs, stays = dated()
    explained = run.explain("s001", measurements=labs, subjects=stays, now=FIRST + timedelta(hours=50))
    assert explained.risks["hours"].to_list() == [22, 46]
    checked = dc.validate(
        run, study(labs, stays, subjects={"start": "came"}, prediction={"at": "08:00"}), jobs=1
    )
    assert checked.results["cohort"]["predictions"] == run.results["cohort"]["predictions"]


def test_only_those_who_are_in_are_predicted_at_now():
    labs, changes = LABS, {"prediction": {"at": "every 24 hours"}}
    vocabulary = build(labs, STAYS, **changes).vocabulary
    new = read_for_model(load_study(study(labs, STAYS, **changes)), vocabulary, False, now=72, at_now=True)
    assert hours_of(new.cohort, "s001") == []
    assert hours_of(new.cohort, STAYS.filter(pl.col("ended") > 72)["id"][0]) == [24, 48, 72]
