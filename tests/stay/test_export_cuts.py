from datetime import date, datetime, timedelta
from typing import get_args

import numpy as np
import polars as pl
import pytest

import decursus as dc
from decursus.simulate.admissions import FIRST_DAY, exported, steady_hospital
from decursus.stay.data.long_stays import days_beyond
from decursus.stay.data.preparation import prepare
from decursus.stay.data.stays import Stays
from decursus.study.load import load_study
from decursus.study.schema import ExportKind

KINDS = get_args(ExportKind)
DATED = {"admitted": "admitted", "discharged": "discharged"}
DAYS = (pl.col("discharged") - pl.col("admitted")).dt.total_minutes() / 1440


def study_of(table, period=None, validation=(("test", 0),), **admissions):
    outcome = DATED | ({"as_of": (FIRST_DAY + timedelta(period)).date()} if period else {})
    admissions = {"path": table, "exclude": [], **admissions}
    return {"task": "stay", "admissions": admissions, "outcome": outcome, "validation": dict(validation)}


def prepared(*arguments, **options):
    return prepare(load_study(study_of(*arguments, **options)))


def after(hospital, period):
    later = hospital.filter(pl.col("admitted") >= FIRST_DAY + timedelta(period)).with_columns(days=DAYS)
    return later.gather_every(1 + len(later) // 10_000)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("mean", "period", "whole_days"), [(4, 24, True), (36, 216, False)])
def test_every_kind_of_export_predicts_the_next_year(kind, mean, period, whole_days):
    hospital = steady_hospital(mean, period, 5_000, whole_days=whole_days)
    run = dc.fit(study_of(exported(hospital, kind, period), period), jobs=1)
    later = after(hospital, period)
    found = run.predict(admissions=later)
    assert found["expected_days"].mean() == pytest.approx(later["days"].mean(), rel=0.05)
    covered = later["days"].is_between(found["low_days"], found["high_days"]).mean()
    assert 0.77 <= covered <= (1 if whole_days else 0.84)
    assert run.results["export"]["kind"] == kind
    assert run.report.html.count(run.results["export"]["description"]) == 2  # the opening and the methods


@pytest.mark.parametrize(("kind", "tolerance"), [("admitted", 0.05), ("admitted and discharged", 0.1)])
def test_a_heavy_tail_beyond_the_period_counts_in_the_mean(kind, tolerance):
    hospital = steady_hospital(36, 216, 12_000, spread=1.2, seed=5)
    run = dc.fit(study_of(exported(hospital, kind, 216), 216, {"test": 0.25}), jobs=1)
    expected = run.predict(admissions=after(hospital, 216))["expected_days"]
    assert expected.mean() == pytest.approx(36, rel=tolerance)
    assert run.results["extrapolates"] and "were extrapolated" in run.report.html
    groups = pl.DataFrame(run.results["calibration"])  # neither side counts the days that nobody saw
    assert groups["predicted_days"].mean() == pytest.approx(groups["observed_days"].mean(), rel=0.1)


@pytest.mark.parametrize(("growth", "whole_days"), [(1 / 25, False), (1 / 60, True), (-1 / 40, False)])
def test_ended_stays_give_the_true_mean_while_admissions_rise_or_fall(growth, whole_days):
    hospital = steady_hospital(12, 100, 20_000, whole_days=whole_days).with_columns(days=DAYS)
    hospital = hospital.filter(pl.col("admitted").is_between(FIRST_DAY, FIRST_DAY + timedelta(100), "left"))
    rate = np.exp(growth * (hospital["admitted"] - FIRST_DAY).dt.total_days().to_numpy())
    admitted = hospital.filter(np.random.default_rng(0).random(len(hospital)) < rate / rate.max())
    table = exported(admitted.drop("days"), "admitted and discharged", 100)
    expected = dc.fit(study_of(table), jobs=1).predict(admissions=admitted)["expected_days"]
    assert expected.mean() == pytest.approx(admitted["days"].mean(), rel=0.05)


@pytest.mark.parametrize("shape", [0.7, 1])
def test_a_lighter_tail_is_not_drawn_out(shape):
    random = np.random.default_rng(0)
    days, followed = random.weibull(shape, 20_000), random.uniform(0, 5, 20_000)
    ended, patients = days < followed, np.arange(20_000)
    cut = Stays.of(pl.DataFrame(), np.minimum(days, followed), ended, ended & False, patients)
    assert days_beyond(cut, 4) == pytest.approx(np.maximum(days - 4, 0).mean(), abs=0.025 * days.mean())
    assert days_beyond(Stays.of(pl.DataFrame(), days, days > 0, days < 0, patients), 4) == 0


@pytest.fixture(scope="module")
def year():
    return steady_hospital(36, 365, 4_000, seed=1)


@pytest.fixture(scope="module")
def model(year):
    return dc.fit(study_of(exported(year, "admitted", 365), 365), jobs=1)


@pytest.mark.parametrize("kind", KINDS)
def test_validation_on_any_export_gives_the_figures_of_all_admissions(model, kind):
    other = steady_hospital(36, 216, 5_000, seed=2)
    everyone = other.filter(pl.col("admitted") >= FIRST_DAY).with_columns(days=DAYS)
    guesses = model.predict(admissions=everyone)
    found = dc.validate(model, study_of(exported(other, kind, 216), 216), jobs=1).results
    error = (guesses["median_days"] - everyone["days"]).abs().mean()
    assert found["metrics"]["mae_days"]["value"] == pytest.approx(error, rel=0.08)
    above = (everyone["days"] > guesses["high_days"]).mean()
    assert found["metrics"]["above_range"]["value"] == pytest.approx(above, abs=0.015)
    assert found["cohort"]["median_days"] == pytest.approx(everyone["days"].median(), rel=0.04)
    observed = np.mean([group["observed_days"] for group in found["calibration"]])
    assert observed == pytest.approx(36, rel=0.06)


def test_calibration_on_recent_admissions_goes_only_as_far_as_they_were_followed(model):
    recent = exported(steady_hospital(36, 45, 4_000, seed=4), "admitted", 45)
    groups = pl.DataFrame(dc.validate(model, study_of(recent, 45), jobs=1).results["calibration"])
    assert 35 < groups["until_day"].max() < 45
    assert groups["observed_days"].mean() == pytest.approx(groups["predicted_days"].mean(), rel=0.04)


def test_a_comparison_allows_for_the_cut_as_a_fit_does(year):
    study = study_of(exported(year, "in hospital", 120), 120, {"test": 0.5})
    compared = dc.compare(study, models=["tuned", "trees"], jobs=1).results["models"]
    fitted = dc.fit(study, jobs=1).metrics
    assert compared["tuned"]["metrics"]["mae_days"]["value"] == pytest.approx(fitted["mae_days"]["value"])
    assert compared["trees"]["metrics"]["coverage"]["value"] == pytest.approx(0.8, abs=0.06)


@pytest.mark.parametrize("kind", KINDS)
def test_both_sides_of_a_split_in_time_have_the_true_mean(kind):
    table = exported(steady_hospital(36, 365, 20_000, seed=3), kind, 365)
    data = prepared(table, 365, {"after": date(2021, 9, 1)})
    for stays in (data.final.stays, data.admissions.stays.take(data.splits.held_out)):
        truth = steady_hospital(36, 365, 20_000).select(DAYS.clip(0, 120).mean()).item()
        assert stays.still_in().area(120) == pytest.approx(truth, rel=0.035)
    known_until = data.admissions.starts[data.splits.final] + data.known.days[data.splits.final]
    assert known_until.max() <= (date(2021, 9, 1) - date(1970, 1, 1)).days + 1e-6


def test_check_says_how_the_export_was_cut_and_the_study_can_state_it(year):
    table = exported(year, "discharged", 365)
    assert '"discharged"`, as the dates show' in str(dc.check(study_of(table)))
    assert "ended from January 2021 to December 2021" in prepared(table).admissions.export.description
    assert '"admitted"`, as the study states' in str(dc.check(study_of(table, export="admitted")))


def test_numbered_days_are_corrected_only_where_the_study_says_how(year):
    numbered = (
        exported(year, "in hospital", 365)
        .drop_nulls()
        .select("age", (pl.col("admitted", "discharged") - FIRST_DAY).dt.total_minutes() / 1440)
    )
    assert prepared(numbered).admissions.export.kind is None
    stays = prepared(numbered, export="in hospital").admissions.stays
    assert np.count_nonzero(stays.follow_up.entry) == pytest.approx((numbered["admitted"] < 0).sum(), abs=3)


def test_a_length_beside_an_admission_date_shows_the_cut_too(year):
    table = exported(year, "admitted and discharged", 365).select("age", admission_date="admitted", days=DAYS)
    data = prepare(load_study(study_of(table) | {"outcome": {"length": "days"}}))
    assert data.admissions.export.kind == "admitted and discharged"
    assert "admission_date" not in data.final.stays.columns


def test_a_period_that_cannot_show_the_longest_stays_stops(year):
    with pytest.raises(dc.InputError, match=r"period is too short.*`export`"):
        dc.check(study_of(exported(year, "admitted and discharged", 90)))
    for study in (
        study_of(exported(year, "admitted", 60), 60),
        study_of(year[-5_000:], None, {"after": date(2021, 12, 15)}),
    ):
        with pytest.raises(dc.InputError, match=r"period is too short.*mean stay cannot be told"):
            dc.check(study)
    assert prepared(exported(year, "in hospital", 60), 60).admissions.export.kind == "in hospital"
    fixed = year.with_columns(discharged=pl.col("admitted") + pl.duration(days=pl.col("age") / 4 + 5))
    assert prepared(exported(fixed, "admitted and discharged", 90)).final.stays.weights.max() < 2


@pytest.mark.parametrize("kind", KINDS)
def test_a_few_stray_dates_do_not_hide_the_cut(year, kind):
    years = pl.int_range(pl.len()).replace_strict({5: -20, 900: -9, 1500: -1, 2000: 1, 2500: 7}, default=0)
    table = exported(year, kind, 365).with_columns(
        pl.col("admitted", "discharged") + pl.duration(days=365 * years)
    )
    table = table.filter(pl.col("discharged").is_not_null() | (years == 0))
    export = prepared(table, 365 if table["discharged"].has_nulls() else None).admissions.export
    assert export.kind == kind
    assert "January 2021" in export.description


def test_shifted_dates_very_short_stays_and_a_real_trend_are_not_taken_for_a_cut(year):
    random, admitted = np.random.default_rng(0), year.filter(pl.col("admitted") >= FIRST_DAY)
    shift = pl.duration(days=pl.Series(random.integers(0, 36_500, len(admitted))))
    day, hour = pl.col("admitted").dt.truncate("1d"), pl.Series(random.uniform(8, 14, len(admitted)))
    closing = pl.duration(minutes=(hour + random.random(len(admitted)) * (18 - hour)) * 60)
    shorter = DAYS * (1 - pl.int_range(pl.len()) / pl.len() / 2)
    for table in (
        admitted.with_columns(pl.col("admitted", "discharged") + shift),
        admitted.with_columns(admitted=day + pl.duration(minutes=hour * 60), discharged=day + closing),
        admitted.with_columns(discharged=pl.col("admitted") + pl.duration(minutes=shorter * 1440)),
    ):
        admissions = prepared(table).admissions
        assert admissions.export.kind in (None, "admitted")
        assert (admissions.stays.admissions == 1).all()


def test_no_column_stands_in_for_the_date_in_an_export_of_discharges(year):
    random, admitted = np.random.default_rng(0), pl.col("admitted")
    hospital = year.with_columns(
        year=admitted.dt.year(),
        month=admitted.dt.to_string("%B"),
        register=pl.int_range(pl.len()) // 7,
        referred=admitted - pl.duration(days=pl.Series(random.integers(0, 60, len(year)))),
        born=admitted - pl.duration(days=pl.col("age") * 365),
        migrated=pl.when(pl.col("age") > 60).then(datetime(2000, 1, 1)),
        weekend=admitted.dt.weekday() > 5,
        holiday=admitted.dt.day() == 13,
    )
    table = exported(hospital, "discharged", 365)
    assert set(prepared(table).final.stays.columns.columns) == {
        *("age", "ward", "years since born", "weekend", "holiday"),
        *("admitted (weekday)", "admitted (hour)", "years since referred"),
    }
    assert "register" in prepared(table, keep=["register"]).final.stays.columns
    assert "year" in prepared(exported(hospital, "admitted", 500), 500).final.stays.columns
    with pytest.raises(dc.InputError, match="`trend` cannot be learnt"):
        dc.check(study_of(table, trend=True))


def test_the_admission_date_gives_its_weekday_and_month_and_a_trend_only_when_asked():
    hospital = steady_hospital(5, 1_095, 3_000, whole_days=True).filter(pl.col("admitted") >= FIRST_DAY)
    factor = pl.when(pl.col("admitted").dt.weekday() == 5).then(2).otherwise(1) * (
        1 + pl.int_range(pl.len()) / 2_000
    )
    table = hospital.with_columns(discharged=pl.col("admitted") + pl.duration(days=(DAYS * factor).round()))
    assert "admitted (month)" in prepared(table).final.stays.columns
    monday, friday = datetime(2021, 3, 1), datetime(2021, 3, 5)
    new = pl.DataFrame(
        {"age": 66, "ward": "Surgery", "admitted": [monday, friday, monday + timedelta(weeks=157)]}
    )

    study = study_of(table) | {"selection": {"force": ["admitted"]}}
    early, on_friday, late = dc.fit(study, jobs=1).predict(admissions=new)["expected_days"]
    assert late == early
    assert on_friday > 1.5 * early
    early, _, late = dc.fit(study_of(table, trend=True), jobs=1).predict(admissions=new)["expected_days"]
    assert late > 1.5 * early
