"""Risks under censoring, against worked cases and a simulated clinic's known truth."""

from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest
from scipy.special import logit
from sklearn.metrics import roc_auc_score

import decursus as dc
from decursus.follow_up import CENSORED, COMPETING, EVENT, FollowUp
from decursus.learners.ensemble import make_model
from decursus.learners.intervals import Intervals
from decursus.running.jobs import Runner
from decursus.simulate.clinic import clinic
from decursus.study.schema import ModelSettings
from decursus.survival_curves import aalen_johansen

SMALL = {"hidden": 8, "members": 1, "epochs": 3}
LOGISTIC = {"name": "logistic"}
pytestmark = pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")


def test_who_is_asked_what_in_each_interval():
    exits, causes = np.array([11, 14, 13, 30, 12.0]), np.array([EVENT, COMPETING, CENSORED, EVENT, CENSORED])
    intervals = Intervals(np.array([2, 6.0]), np.array([6.0]), causes=2)
    event, competing = intervals.trials(FollowUp(np.full(5, 10.0), exits, causes)).by_cause()
    assert event.at_risk.tolist() == [[1, 0], [1, 1], [1, 0.25], [1, 1], [1, 0]]
    assert event.events.tolist() == [[1, 0], [0, 0], [0, 0], [0, 0], [0, 0]]
    assert competing.at_risk.tolist() == [[0, 0], [1, 1], [1, 0.25], [1, 1], [1, 0]]
    assert competing.events.tolist() == [[0, 0], [0, 1], [0, 0], [0, 0], [0, 0]]


def test_hazards_add_up_to_curves_and_an_open_interval_ends_everyone():
    intervals = Intervals(np.array([1, np.inf]), np.array([np.inf]), causes=2)
    curves = intervals.curves(logit([[[0.2, 0.5], [0.25, 0.1]]]))
    np.testing.assert_allclose(curves[0], [[0.2, 0.4], [0.2 + 0.4 * 0.25, 0.4 + 0.4 * 0.75]])


def test_with_no_inputs_the_curve_is_aalen_johansens():
    follow_up = dc.Cohort.from_study(clinic(8_000, censored=0.6, competing=True).study()).follow_up
    follow_up = FollowUp(0 * follow_up.entry, follow_up.duration, follow_up.cause)
    intervals = Intervals.fitted(follow_up, (5 * 8766.0,))
    curves = intervals.curves(intervals.trials(follow_up).usual_logits()[None])[0]
    for curve, cause in zip(curves.T, (EVENT, COMPETING), strict=True):
        np.testing.assert_allclose(
            curve, aalen_johansen(follow_up, cause=cause).at(intervals.ends), atol=0.004
        )


@pytest.fixture(scope="module")
def heavily_censored():
    site = clinic(12_000, censored=0.6, tied=True, competing=True)
    return site, dc.Cohort.from_study(site.study(["5 years", "2 years"]))


@pytest.mark.parametrize(
    "settings",
    [
        {"hidden": 8, "epochs": 1},
        {"name": "trees"},
        LOGISTIC,
        SMALL | {"recipe": "paper", "learning_rate": 0.01},
    ],
    ids=["default", "trees", "logistic", "paper"],
)
def test_mean_risk_is_true_at_each_horizon(heavily_censored, settings):
    site, cohort = heavily_censored
    model = make_model(ModelSettings(**settings)).fit(cohort, cohort.followed, 0, Runner(1))
    risks, old = model.risks(cohort, np.arange(len(cohort))), site.patients["age"].to_numpy() > 60
    for own, years in zip(risks.T, (5, 2), strict=True):
        assert own.mean() == pytest.approx(site.true_risk(years).mean(), abs=0.015)
        assert own[old].mean() == pytest.approx(site.true_risk(years)[old].mean(), abs=0.03)


def test_a_split_in_time_keeps_the_latest_patients_without_inflating_risk():
    site = clinic(10_000, censored=0.1)
    run = dc.fit(site.study(model=LOGISTIC, validation={"after": date(2008, 1, 1)}), jobs=1)
    truth = site.true_risk()[run.predictions["id"].cast(int).to_numpy() - 1]
    assert run.predictions["risk"].mean() == pytest.approx(truth.mean(), abs=0.015)
    assert run.predictions.filter(pl.col("outcome").is_null())["end"].unique().to_list() == ["censored"]


def test_with_no_horizon_the_risk_is_that_of_the_event_before_a_competing_end():
    site = clinic(8_000, censored=0.1, competing=True)
    run = dc.fit(site.study(None, model=LOGISTIC, validation={"test": 0.2}), jobs=1)
    truth = site.true_risk(np.inf)[run.predictions["id"].cast(int).to_numpy() - 1]
    assert run.predictions["risk"].mean() == pytest.approx(truth.mean(), abs=0.02)


def test_several_horizons_get_a_column_each_and_never_fall(tmp_path):
    site = clinic(600)
    study = site.study(["2 years", "26 weeks", "5 years"], model=LOGISTIC, validation={"test": 0.3})
    dc.fit(study, tmp_path / "run", jobs=1)
    found = dc.load(tmp_path / "run").predict(site.measurements, site.patients, now="2030-01-01")
    assert found.columns == ["id", "time", "risk", "risk_2_years", "risk_26_weeks", "risk_5_years"]
    assert found["risk"].equals(found["risk_2_years"])
    assert (np.diff(found["risk_26_weeks", "risk_2_years", "risk_5_years"].to_numpy()) > 0).all()


def test_the_estimator_gives_a_whole_curve_that_ends_in_its_risk():
    cohort = dc.Cohort.from_study(clinic(400, competing=True).study())
    model = dc.ConCare(**SMALL, jobs=1).fit(cohort)
    curves = model.predict_curves(cohort)
    assert curves.hours[-1] == 5 * 8766 and len(curves.hours) > 5
    np.testing.assert_allclose(curves.event[:, -1], model.predict_proba(cohort)[:, 1])
    assert (np.diff(curves.event) > 0).all() and (curves.event + curves.competing < 1).all()


@pytest.mark.parametrize("settings", [{"name": "trees"}, SMALL | {"name": "concare-net", "epochs": 6}])
def test_a_value_that_was_carried_forward_is_seen_as_not_measured(settings):
    """The sick miss their last test, and the export repeats the one before. No value says anything."""
    random, count = np.random.default_rng(0), 600
    sick, values = random.random(count) < 0.3, random.normal(50, 10, (count, 4)).round(1)
    values[sick, -1] = values[sick, -2]
    visits = pl.DataFrame(
        {"id": np.arange(count).repeat(4), "day": np.tile(range(4), count), "test": values.ravel()}
    )
    visits = visits.with_columns(sick=sick.repeat(4))
    cohort = dc.Cohort.from_frames(visits, id="id", time="day", time_unit="days", at="3 days", outcome="sick")
    model = make_model(ModelSettings(**settings)).fit(cohort, np.arange(450), 0, Runner(1))
    assert roc_auc_score(sick[450:], model.logits(cohort, np.arange(450, count))) > 0.9


def test_ten_year_risk_in_pbcseq_is_near_aalen_johansens(public_data):
    study = {
        "task": "risk",
        "time_unit": "days",
        "measurements": {"path": public_data / "pbcseq.csv", "id": "id", "time": "day"},
        "subjects": {"baseline": ["age", "sex", "trt"]},
        "outcome": {"column": "status", "event": [2], "no_event": [1], "censored": [0], "time": "futime"}
        | {"within": "10 years"},
        "prediction": {"at": "0 days"},
    }
    cohort = dc.Cohort.from_study(study)
    risks = dc.ConCare(jobs=1).fit(cohort).predict_proba(cohort)[:, 1]
    assert risks.mean() == pytest.approx(aalen_johansen(cohort.follow_up).at(87_660), abs=0.03)


def test_a_competing_end_with_no_date_is_no_event_and_gets_no_invented_time():
    site = clinic(600, competing=True)
    undated = site.patients.with_columns(
        last_seen=pl.when(pl.col("status") != "transplant").then("last_seen")
    )
    study = replace(site, patients=undated).study(model=LOGISTIC, validation={"test": 0.3})
    ended = dc.fit(study, jobs=1).predictions.filter(end="no event")
    assert ended.select("outcome", "hours_followed").unique().rows() == [(0, None)]
