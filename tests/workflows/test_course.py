"""Stay studies with measurements, on simulated stays whose future is known."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import decursus as dc
from decursus.course.present import CoursesUnderWay
from decursus.errors import InputError
from decursus.simulate.courses import courses

SITE, NEW = courses(5000), courses(1200, seed=1, days=60)
SMALL = courses(400, seed=2)
PLAIN = {"name": "logistic", "members": 1}
NOW = datetime(2024, 2, 10, 9, 30)
NEW_DATA = {"admissions": NEW.admissions, "measurements": NEW.measurements}
OUTCOME = SITE.study()["outcome"]


def small_fit(admissions=SMALL.admissions, **sections):
    own = {"admissions": {"path": admissions, "id": "stay", "exclude": []}, "validation": {"test": 0}}
    return dc.fit(SMALL.study(model=PLAIN, **own | sections), jobs=1)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    study = SITE.study(
        model={"name": "trees"},
        outcome=OUTCOME | {"within": ["1 day", "7 days"]},
        validation={"test": 0.2, "subgroups": ["sex"]},
    )
    return dc.load(dc.fit(study, tmp_path_factory.mktemp("course") / "run", jobs=1).folder)


def test_predictions_follow_the_truth(run):
    predicted = run.predict(**NEW_DATA, now="2025-01-01")
    truth = NEW.truth(predicted)
    for name, slack in (("left_1_day", 0.05), ("death", 0.07), ("remaining_days", 0.4)):
        fifths = np.argsort(predicted[name].to_numpy())[: len(predicted) // 5 * 5].reshape(5, -1)
        assert predicted[name].to_numpy()[fifths].mean(1) == pytest.approx(
            truth[name].to_numpy()[fifths].mean(1), abs=slack
        )
        assert np.corrcoef(predicted[name], truth[name])[0, 1] > 0.85


def test_the_columns_agree_with_each_other(run):
    predicted = run.predict(**NEW_DATA, now=NOW)
    assert predicted.columns[:4] == ["id", "time", "days_so_far", "remaining_days"]
    for names in (("days_so_far", "low_days", "median_days", "high_days"), ("left_1_day", "left_7_days")):
        assert (np.diff(predicted.select(names).to_numpy()) >= 0).all()
    assert np.allclose(predicted["expected_days"], predicted["days_so_far"] + predicted["remaining_days"])
    assert predicted["time"].max() <= NOW


def at_now(run, data):
    return CoursesUnderWay(run.predictor, run.study_for(**data), NOW).ward.remaining.table(["1 day"])


def as_at(now):
    """The files as they would have been exported then."""
    admissions = NEW.admissions.filter(pl.col("came") <= now).with_columns(
        pl.when(pl.col("left") <= now).then(pl.col("left", "how"))
    )
    return {"admissions": admissions, "measurements": NEW.measurements.filter(pl.col("taken") <= now)}


def test_nothing_after_now_changes_a_prediction(run):
    assert_frame_equal(run.predict(**as_at(NOW), now=NOW), run.predict(**NEW_DATA, now=NOW), rel_tol=1e-9)
    then, later = (at_now(run, data) for data in (as_at(NOW), NEW_DATA))
    assert_frame_equal(then, later, rel_tol=1e-9)
    still_in = NEW.admissions.filter(pl.col("came") <= NOW, pl.col("left") > NOW)
    so_far = (NOW - still_in["came"]).dt.total_minutes() / 1440
    assert later["days_so_far"].to_numpy() == pytest.approx(so_far.to_numpy())


def test_the_report_shows_accuracy_by_day(run):
    held, days = run.predictions, {line["first_day"]: line for line in run.results["by_day"]}
    third = held.filter(days_so_far=3)
    assert days[3]["metrics"]["mae_days"]["value"] == pytest.approx(
        (third["median_days"] - third["days"]).abs().mean()
    )
    assert sum(line["predictions"] for line in days.values()) == held.height
    assert 0.75 < run.metrics["coverage"]["value"] < 0.86
    assert (
        run.metrics["mae_days"]["value"]
        < run.results["references"]["days_so_far"]["metrics"]["mae_days"]["value"]
    )
    assert set(run.results["chances"]) == {"left_1_day", "left_7_days", "death"}
    assert {line["name"] for line in run.results["importance"][:2]} == {"pulse", "lactate"}
    assert "By day of stay" in run.report.html and "error_by_day" in run.charts


def test_directions_are_the_planted_ones_and_a_shape_is_what_predict_gives(run):
    assert [line.direction for line in run.record.importance[:2]] == ["raises", "raises"]
    drivers = " ".join(run.report.summary.parts["What drives it"])
    assert "More days are left with higher values of" in drivers
    assert not any(noise in drivers for noise in ("sodium", "sex", "came"))
    assert 'data-chart="shapes"' in run.report.html
    shape, logs = next(line.shape for line in run.record.importance if line.name == "pulse"), []
    for point in (shape[0], shape[-1]):
        chart = SMALL.measurements.with_columns(pulse=pl.col("pulse") * 0 + point.value)
        predicted = run.predict(admissions=SMALL.admissions, measurements=chart, accept_shift="pulse")
        logs.append(predicted["remaining_days"].log().mean())
    assert np.log(shape[-1].ratio / shape[0].ratio) == pytest.approx(logs[1] - logs[0], rel=0.25)


def test_beds_are_tested_on_past_weeks():
    site = courses(1500, seed=3, days=240)
    run = dc.fit(site.study(model=PLAIN, validation={"folds": 2}), jobs=1)
    bed_days = (site.admissions["left"] - site.admissions["came"]).dt.total_minutes().sum() / 1440
    for report in (run.report, dc.validate(run, courses(1500, seed=4, days=240).study(), jobs=1)):
        beds = report.record.beds
        assert beds.mean_occupied == pytest.approx(bed_days / 240, rel=0.15)
        assert beds.ahead[-1].error < beds.ahead[-1].no_change_error
        assert np.mean([line.coverage for line in beds.ahead]) == pytest.approx(0.8, abs=0.15)
        assert "Forecasting beds" in report.html


def test_one_stay_is_explained_as_it_is_predicted(run):
    latest = run.predict(**NEW_DATA, now=NOW).sort("days_so_far").row(-1, named=True)
    explained = run.explain(latest["id"], now=NOW, **NEW_DATA)
    assert explained.days["remaining_days"] == pytest.approx(latest["remaining_days"])
    assert explained.variables["name"][0] in ("pulse", "lactate")
    assert explained.curve["still_in"][0] == 1 and "Expected days left" in explained.html


@pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")
def test_a_copy_is_recalibrated_to_a_slower_hospital(run, tmp_path):
    came = pl.col("came")
    slow = SMALL.admissions.with_columns(left=came + (pl.col("left") - came) * 2)
    records = SMALL.measurements.join(SMALL.admissions["stay", "came"], on="stay")
    records = records.with_columns(taken=came + (pl.col("taken") - came) * 2).drop("came")
    study = SMALL.study()
    study["admissions"]["path"], study["measurements"]["path"] = slow, records
    before = dc.validate(run, study, recalibrate=tmp_path / "copy", jobs=1)
    after = dc.validate(tmp_path / "copy", study, jobs=1)
    assert before.metrics["above_range"]["value"] > 0.2 > 0.14 > after.metrics["above_range"]["value"]
    assert "What has shifted" in before.html


def test_running_stays_count_as_far_as_they_were_followed():
    now = datetime(2024, 1, 25)
    site = courses(3000, seed=3, days=25)
    study = site.study(model=PLAIN | {"members": 4}, validation={"test": 0}, outcome=OUTCOME | {"as_of": now})
    study["admissions"]["path"] = site.admissions.filter(pl.col("came") < now).with_columns(
        pl.when(pl.col("left") <= now).then(pl.col("left", "how"))
    )
    study["measurements"]["path"] = site.measurements.filter(pl.col("taken") < now)
    predicted = dc.fit(study, jobs=1).predict(**NEW_DATA, now="2025-01-01")
    assert predicted["remaining_days"].mean() == pytest.approx(
        NEW.truth(predicted)["remaining_days"].mean(), rel=0.08
    )


def test_a_study_without_deaths_has_no_chance_of_death():
    run = small_fit(SMALL.admissions.drop("how"), outcome={"admitted": "came", "discharged": "left"})
    predicted = run.predict(**NEW_DATA, now=NOW)
    assert "death" not in predicted
    assert predicted["left_1_day"].mean() == pytest.approx(
        NEW.truth(predicted)["left_1_day"].mean(), abs=0.04
    )


def test_a_few_deaths_give_everyone_the_same_chance():
    few = SMALL.admissions.with_columns(
        how=pl.when(pl.col("stay") < 40).then("how").otherwise(pl.lit("home"))
    )
    death = small_fit(few).predict(**NEW_DATA, now=NOW)["death"]
    assert death.to_numpy() == pytest.approx((few["how"] == "died").mean(), rel=0.3)


def test_stays_in_whole_days_are_predicted_in_whole_days():
    dated = SMALL.admissions.with_columns(pl.col("left").dt.date())
    held = small_fit(dated, prediction={"at": "08:00"}, validation={"folds": 2}).predictions
    assert (held["median_days"] % 1 == 0).all() and (held["low_days"] > held["days_so_far"]).all()
    assert held["expected_days"].mean() == pytest.approx(held["days"].mean(), rel=0.05)
    left = held["days"] <= held["days_so_far"] + 1
    assert held["left_1_day"].mean() == pytest.approx(left.mean(), abs=0.02)


def test_a_model_for_one_time_allows_for_the_days_since():
    run = small_fit(prediction={"at": "48 hours"})
    table = at_now(run, NEW_DATA)
    early = table.filter(pl.col("days_so_far") < 2)["remaining_days"].to_numpy()
    assert np.ptp(early) < 0.5 < np.ptp(table["remaining_days"].to_numpy())
    assert table["days_so_far"].max() > 10 and (table["low_days"] > table["days_so_far"]).all()
    assert 2 < table["remaining_days"].mean() < 7


def test_what_gives_the_length_away_is_left_out():
    hours = (pl.col("left") - pl.col("came")).dt.total_hours()
    study = SMALL.study()
    study["admissions"]["path"] = SMALL.admissions.with_columns(bill=hours * 31.5)
    joined = SMALL.measurements.join(SMALL.admissions, on="stay")
    to_go = (pl.col("left") - pl.col("taken")).dt.total_hours()
    study["measurements"]["path"] = joined.with_columns(x=to_go).drop("age", "sex")
    tables = {table.title: [row[0] for row in table.rows] for table in dc.check(study).sections}
    assert tables["Variables, among training subjects"] == ["lactate", "pulse", "sodium"]
    assert "bill" in tables["Columns left out (`keep` overrides the leak checks)"]


def test_models_are_compared_on_the_days_left():
    study = SMALL.study(model={"members": 1})
    comparison = dc.compare(study, models=["logistic", "trees"], jobs=1)
    fitted = dc.fit(study | {"model": PLAIN}, jobs=1)
    assert comparison.models["logistic"]["metrics"]["mae_days"] == fitted.metrics["mae_days"]
    assert "Mean error" in comparison.markdown and comparison.html


def test_init_drafts_a_study_that_runs(tmp_path):
    SMALL.admissions.rename({"came": "admitted", "left": "discharged"}).write_csv(tmp_path / "stays.csv")
    SMALL.measurements.write_csv(tmp_path / "obs.csv")
    study = dc.init([tmp_path / "obs.csv", tmp_path / "stays.csv"], "stay", tmp_path / "study.toml")
    assert "Predicted every 24 hours" in str(dc.check(study))


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"measurements": []}, r"need a \[measurements\] section"),
        ({"prediction": {"at": "80 days"}}, "Too few stays last until a prediction"),
        ({"outcome": {"length": "age"}}, "`admitted` under"),
    ],
)
def test_a_study_that_cannot_work_says_why(sections, message):
    with pytest.raises(InputError, match=message):
        dc.check(SMALL.study(**sections))


def test_plain_times_are_not_taken_for_days():
    hours = SMALL.measurements.with_columns(taken=pl.int_range(pl.len()).over("stay") * 6)
    with pytest.raises(InputError, match="time_unit"):
        dc.check(SMALL.study(measurements={"path": hours, "id": "stay", "time": "taken"}))


@pytest.mark.parametrize("export", ["admitted and discharged", "in hospital"])
def test_an_export_that_lacks_some_stays_is_corrected(export):
    site, came, left = courses(5000, seed=4, days=70), pl.col("came"), pl.col("left")
    first, last = datetime(2024, 2, 1), datetime(2024, 3, 5)
    held = (came >= first) & (left < last) if export == "admitted and discharged" else left >= first
    admissions = site.admissions.filter(held)
    study = site.study(model={"name": "logistic"}, validation={"test": 0})
    study["admissions"]["path"] = admissions
    study["measurements"]["path"] = site.measurements.join(admissions, on="stay", how="semi")
    run = dc.fit(study, jobs=1)
    predicted = run.predict(**NEW_DATA, now="2025-01-01")
    assert run.results["export"]["kind"] == export
    truth = NEW.truth(predicted)["remaining_days"].mean()
    assert predicted["remaining_days"].mean() == pytest.approx(truth, rel=0.08)


def test_nobody_in_gives_no_rows(run):
    assert run.predict(**NEW_DATA, now="2023-01-01").is_empty()
    assert len(CoursesUnderWay(run.predictor, run.study_for(**NEW_DATA), "2023-01-01").ward.remaining) == 0


def test_a_stay_that_is_over_but_has_no_date_is_not_predicted(run):
    longest = run.predict(**NEW_DATA, now=NOW).sort("days_so_far")["id"][-1]
    undated = NEW.admissions.with_columns(pl.when(pl.col("stay") != int(longest)).then("left"))
    assert longest not in run.predict(NEW.measurements, admissions=undated, now=NOW)["id"]


def test_the_flow_counts_the_stays_that_ended_before_any_prediction():
    run = small_fit(prediction={"at": "every 3 days"})
    lasted = (SMALL.admissions["left"] - SMALL.admissions["came"]).dt.total_minutes() > 3 * 1440
    counted = [step["remaining"] for step in run.results["flow"] if step["unit"] == "admissions"]
    assert counted[0] == 400 and counted[-1] == lasted.sum() < 400
