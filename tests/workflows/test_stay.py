import json
from datetime import date

import numpy as np
import polars as pl
import pytest

import decursus as dc
from decursus.simulate import admissions as simulated
from decursus.simulate.admissions import hospital_admissions, planted_stays

pytestmark = pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")

PREDICTED = ["expected_days", "median_days", "low_days", "high_days"]


def study_of(table, outcome=None, admissions=(), **sections):
    outcome = outcome or {"length": "days"} | ({"status": "left", "censored": [0]} if "left" in table else {})
    admissions = {"path": table, "exclude": [], **dict(admissions)}
    return {"task": "stay", "admissions": admissions, "outcome": outcome, **sections}


def hospital_study(table, **sections):
    outcome = {
        "admitted": "admitted",
        "discharged": "discharged",
        "as_of": simulated.EXPORTED,
        "status": "how_left",
        "died": ["death"],
        "censored": ["inpatient"],
    }
    return study_of(table, outcome, {"id": "admission", "patient": "mrn", "exclude": ["bill_*"]}, **sections)


def figures(metrics):
    return {name: estimate["value"] for name, estimate in metrics.items()}


@pytest.fixture(scope="module")
def hospital():
    return hospital_admissions()


@pytest.fixture(scope="module")
def run(hospital, tmp_path_factory):
    sections = {
        "selection": {"compare": {"book": ["Age", "sex"]}},
        "validation": {"subgroups": ["sex", "age"]},
    }
    return dc.fit(hospital_study(hospital, **sections), out=tmp_path_factory.mktemp("stay") / "run")


def test_finds_the_simulated_drivers_and_leaves_out_the_leaks(run):
    results = run.results
    assert set(results["selected"]) == set(simulated.DRIVERS)
    assert {*simulated.LEAKS, "bill_total", "discharged", "hospital"} <= set(results["left_out"])
    assert [other["column"] for other in results["stand_ins"]["frailty"]] == ["barthel"]
    assert [tree["name"] for tree in results["phylograms"]] == ["B2C", "W2C", "B4C", "W4C", "B8C", "W8C"]
    assert len(results["lists"]) == 21


def test_metrics_follow_from_the_predictions(run):
    table, found = run.predictions, figures(run.results["metrics"])
    days, expected, ended = (
        table["days"].to_numpy(),
        table["expected_days"].to_numpy(),
        (table["outcome"] != "censored").to_numpy(),
    )
    shorter = ended[:, None] & ((days[:, None] < days) | ((days[:, None] == days) & ~ended))
    assert found["c_index"] == pytest.approx((np.sign(expected - expected[:, None])[shorter].mean() + 1) / 2)
    median, low, high = (table[name].to_numpy() for name in PREDICTED[1:])
    # Efron's redistribution: each censored stay hands its weight on to those that lasted longer.
    weights = np.ones(len(days))
    for row in sorted(np.flatnonzero(~ended), key=days.__getitem__):
        if ended[later := days > days[row]].any():
            weights[later] *= 1 + weights[row] / weights[later].sum()
            weights[row] = 0
    assert found["mae_days"] == pytest.approx(np.average(np.abs(median - days), weights=weights))
    assert found["coverage"] == pytest.approx(np.average((low <= days) & (days <= high), weights=weights))
    assert found["interval_score"] == pytest.approx(
        np.average(high - low + 10 * np.abs(days - days.clip(low, high)), weights=weights)
    )


def test_beats_the_median_stay_and_is_calibrated(run):
    ours, simple = (
        figures(run.results["metrics"]),
        figures(run.results["references"]["median_stay"]["metrics"]),
    )
    assert simple["c_index"] == 0.5 < 0.62 < run.results["metrics"]["c_index"]["low"]
    assert ours["mae_days"] < simple["mae_days"]
    assert ours["interval_score"] < simple["interval_score"]
    assert 0.76 < ours["coverage"] < 0.85
    assert len(run.results["curves"]) == 3
    for curve in run.results["curves"]:
        np.testing.assert_allclose(curve["predicted"], curve["observed"], atol=0.08)
    for tenth in run.results["calibration"]:
        assert tenth["predicted_days"] == pytest.approx(tenth["observed_days"], rel=0.25)


def test_the_front_is_no_worse_than_any_point_and_places_the_expert(run):
    points = run.results["front"]
    front = [point for point in points if point["on_front"]]
    assert all(any(f["size"] <= p["size"] and f["aic"] <= p["aic"] + 1e-5 for f in front) for p in points)
    assert [sum(point[mark] for point in points) for mark in ("elbow", "chosen")] == [1, 1]
    assert [point["columns"] for point in points if point["expert"] == "book"] == [["age", "sex"]]


def test_a_saved_model_repeats_its_predictions_in_input_order_without_an_outcome(run, hospital):
    held = run.predictions.reverse()
    new = held.select(admission="id").join(hospital, on="admission", maintain_order="left")
    new = new.select("admission", *reversed(run.results["selected"])).rename(str.upper)
    predicted = dc.load(run.folder).predict(admissions=new)
    assert predicted.columns == ["id", *PREDICTED]
    assert predicted["id"].to_list() == held["id"].to_list()
    np.testing.assert_allclose(predicted[PREDICTED], held[PREDICTED], rtol=1e-6)
    assert run.predict(admissions=new.drop("ADMISSION").head(3))["id"].to_list() == [1, 2, 3]


def test_new_levels_are_counted(run, hospital, caplog):
    new = hospital.head(40).with_columns(ward=pl.Series(["Burns"] * 7 + ["Surgery"] * 33))
    with caplog.at_level("INFO", "decursus"):
        assert run.predict(admissions=new)["expected_days"].is_finite().all()
    assert any("`ward`" in message and " 7 " in message for message in caplog.messages)


def test_changed_units_and_lost_columns_are_named(run, hospital):
    with pytest.raises(dc.InputError, match=r"`albumin`.*units"):
        run.predict(admissions=hospital.head(100).with_columns(pl.col("albumin") / 10))
    with pytest.warns(dc.DataWarning, match="Nobody has `age`"):
        run.predict(admissions=hospital.head(100).with_columns(age=None))
    with pytest.raises(dc.InputError, match="`ward`"):
        run.predict(admissions=hospital.head(100).drop("ward"))


def test_a_saved_model_is_measured_on_another_cohort(run):
    other = hospital_study(hospital_admissions(1500, seed=1))
    results = dc.validate(run, other).results
    assert results["cohort"]["stays"] == 1500
    assert figures(results["metrics"])["c_index"] == pytest.approx(figures(run.metrics)["c_index"], abs=0.03)
    assert not any(line["shifted"] for line in results["drift"])


def test_check_shows_the_outcome_values_and_what_is_left_out(hospital):
    lines = str(dc.check(hospital_study(hospital.head(1500)))).splitlines()
    for words in (
        ("death", "died"),
        ("transferred", "discharged alive"),
        ("bed_days", "equals"),
        ("albumin", "number"),
    ):
        assert any(all(word in line for word in words) for line in lines)


def test_results_name_no_patient_and_no_small_group(hospital):
    table = hospital.head(1200).with_row_index()
    regulars = pl.col("index") < 120
    table = table.with_columns(
        mrn=pl.when(regulars).then(pl.format("P-regular-{}", pl.col("index") % 8)).otherwise("mrn"),
        ward=pl.when(regulars).then(pl.lit("Secret unit")).otherwise("ward"),
    ).drop("index")
    found = dc.fit(hospital_study(table, selection={"force": ["ward"]}, validation={"subgroups": ["ward"]}))
    text = json.dumps(found.results).lower()
    assert not [word for word in ("secret unit", "p-regular", "a0000", "p000", "wb-") if word in text]


@pytest.mark.parametrize("recipe", ["tuned", "paper"])
def test_rows_and_columns_reordered_give_the_same_trees_and_selection(recipe):
    table = planted_stays(600, true=3, null=4, effect=0.5).select(pl.all().round(1))
    reordered = table.sample(fraction=1, shuffle=True, seed=1).select(reversed(table.columns))
    settings = {"selection": {"recipe": recipe}, "validation": {"folds": 2}}
    one, other = (
        dc.fit(study_of(t, **settings), jobs=jobs).results for t, jobs in ((table, 1), (reordered, 2))
    )
    for key in ("phylograms", "lists", "selected", "metrics", "fingerprint"):
        assert one.get(key) == other.get(key)


def test_folds_score_everyone_by_a_selection_that_never_saw_them():
    table = planted_stays(200, true=0, null=25)
    found = dc.fit(study_of(table, selection={"recipe": "paper"}, validation={"folds": 4}))
    assert found.predictions["id"].cast(int).to_list() == list(range(1, 201))
    assert found.predictions["fold"].n_unique() == 4
    assert found.metrics["c_index"]["fold_mean"] < 0.55


def test_the_paper_recipe_chooses_the_elbow_within_the_settings():
    selection = {"recipe": "paper", "criterion": "bic", "force": ["null_00"], "max_columns": 4}
    results = dc.fit(study_of(planted_stays(1500, true=5, null=3, effect=0.4), selection=selection)).results
    assert [point["columns"] for point in results["front"] if point["elbow"]] == [results["selected"]]
    assert all(line["model"][0] == "null_00" and len(line["model"]) <= 4 for line in results["lists"])


def test_outcomes_after_the_split_date_cannot_change_the_model(hospital):
    table, cutoff = hospital.head(1500).drop(*simulated.LEAKS), date(2021, 8, 1)
    later = pl.col("discharged") + pl.duration(days=20 * (pl.col("discharged") > cutoff).cast(int))
    one, other = (
        dc.fit(hospital_study(t, validation={"after": cutoff})).predictions
        for t in (table, table.with_columns(discharged=later))
    )
    np.testing.assert_allclose(one[PREDICTED], other[PREDICTED], rtol=1e-6)
    assert (one["days"] < other["days"]).all()


def test_a_held_out_site_is_a_level_absent_from_training(hospital):
    table = hospital.head(1200)
    found = dc.fit(hospital_study(table, validation={"column": "ward", "held_out": ["surgery"]}))
    assert set(found.predictions["id"]) == set(table.filter(ward="Surgery")["admission"])
    assert found.predictions["expected_days"].is_finite().all()


def test_a_noise_column_with_gaps_is_not_chosen_and_no_row_is_dropped():
    table = planted_stays(1500, true=2, null=2, effect=0.5)
    table = table.with_columns(null_00=pl.when(pl.col("null_01") > -0.385).then("null_00")).drop("null_01")
    selection = {"compare": {"without": ["true_00"], "with": ["true_00", "null_00"]}}
    results = dc.fit(study_of(table, selection=selection)).results
    assert sorted(results["selected"]) == ["true_00", "true_01"]
    scores = {point["expert"]: point["aic"] for point in results["front"]}
    assert -8 < scores["with"] - scores["without"] <= 4


def test_a_death_on_day_two_is_not_a_fast_discharge():
    random = np.random.default_rng(0)
    coma = random.random(1500) < 0.3
    days = np.ceil(random.exponential(np.where(coma, 14, 9)))
    died = (random.random(1500) < np.where(coma, 0.8, 0.03)) & (days > 2)
    table = pl.DataFrame(
        {"coma": coma.astype(int), "days": np.where(died, 2, days), "end": np.where(died, "death", "home")}
    )
    found = dc.fit(study_of(table, {"length": "days", "status": "end", "died": ["death"]}))
    (line,) = found.results["hazard_ratios"]
    assert line["high"] < 1
    assert line["days"] < 0
    awake, comatose = found.predict(admissions=pl.DataFrame({"coma": [0, 1]}))["expected_days"]
    assert comatose < awake


@pytest.mark.parametrize("recipe", ["tuned", "paper"])
@pytest.mark.parametrize("validation", [{}, {"test": 0}])
def test_six_separable_stays_give_finite_predictions(recipe, validation):
    table = pl.DataFrame({"days": range(1, 7), "x": [1, 1, 1, 0, 0, 0]})
    found = dc.fit(study_of(table, selection={"recipe": recipe, "force": ["x"]}, validation=validation))
    predicted = found.predict(admissions=table)
    assert np.isfinite(predicted[PREDICTED].to_numpy()).all()
    assert predicted["expected_days"][0] < predicted["expected_days"][5]


@pytest.mark.parametrize("recipe", ["tuned", "paper"])
def test_with_no_usable_column_everyone_gets_the_same_prediction(recipe):
    days = np.random.default_rng(0).poisson(1, 600)
    table = pl.DataFrame({"days": days, "copy": days})
    with pytest.warns(dc.DataWarning, match="same prediction"):
        found = dc.fit(study_of(table, selection={"recipe": recipe}))
    assert (found.results["selected"], list(found.results["left_out"])) == ([], ["days", "copy"])
    assert found.predict(admissions=table)["expected_days"].to_list() == [pytest.approx(1, abs=0.1)] * 600


def test_a_forced_column_may_be_constant_within_a_fold():
    table = planted_stays(150, true=1, null=0).with_columns(rare=pl.Series([1] + [0] * 149))
    found = dc.fit(study_of(table, selection={"recipe": "paper", "force": ["rare"]}, validation={"folds": 3}))
    assert found.results["selected"][0] == "rare"
    assert found.predictions["expected_days"].is_finite().all()


def test_codes_and_flags_saved_another_way_get_the_same_predictions():
    draw = np.random.default_rng(0)
    ward, urgent = draw.choice(["01", "02", "10"], 500), draw.random(500) < 0.4
    days = draw.poisson(3 + 4 * (ward == "02") + 3 * urgent)
    table = pl.DataFrame({"ward": ward, "urgent": urgent, "days": days})
    run = dc.fit(study_of(table))
    assert set(run.results["selected"]) == {"ward", "urgent"}
    assert run.predict(admissions=table.cast(pl.Int64)).equals(run.predict(admissions=table))


def test_pooling_the_folds_does_not_put_a_model_below_chance():
    draw = np.random.default_rng(0)
    results = dc.fit(study_of(pl.DataFrame({"same": [1] * 30, "days": draw.poisson(4, 30)}))).results
    c_index = results["metrics"]["c_index"]
    assert c_index["value"] == c_index["fold_mean"] == 0.5  # admissions that are alike tie exactly
    assert any("within its fold" in text for text in results["notices"])


def test_a_ranking_too_good_for_admission_is_questioned():
    a, b, c = np.random.default_rng(0).normal(size=(3, 500))
    results = dc.fit(
        study_of(pl.DataFrame({"a": a, "b": b, "c": c, "days": (20 + 2 * (a + b + c)).round()}))
    ).results
    assert any("seldom possible at admission" in text for text in results["warnings"])


def test_a_study_that_names_no_deaths_does_not_report_that_nobody_died(tmp_path):
    dc.fit(study_of(planted_stays(100, true=1, null=1)), out=tmp_path / "run")
    page = (tmp_path / "run" / "report.html").read_text(encoding="utf-8")
    assert "Deaths were not told apart from discharges" in page
    assert "0 ended in death" not in page and "0 deaths" not in page


def test_levels_are_shown_as_the_data_mostly_writes_them():
    random = np.random.default_rng(0)
    ward = random.choice(["ICU", "icu", "Day Unit", "DAY  UNIT"], 800, p=[0.4, 0.1, 0.4, 0.1])
    days = np.ceil(random.exponential(np.where(np.char.lower(ward) == "icu", 12, 4)))
    table = pl.DataFrame({"ward": ward, "days": days})
    study = study_of(table, validation={"subgroups": ["ward"]})
    run, written = dc.fit(study), {"ICU", "Day Unit"}
    assert set(run.results["hazard_ratios"][0]["term"].split(" vs ")) == written
    assert {point["label"] for point in run.results["effects"][0]["points"]} == written
    for results in (run.results, dc.validate(run, study).results):
        assert {line["level"] for line in results["subgroups"]} == written
        assert {line["level"] for line in results["characteristics"]["columns"][0]["levels"]} == written
    assert all(level in str(dc.check(study)) for level in written)
    in_lower_case = table["ward"].index_of("icu") + 1
    assert run.explain(in_lower_case, admissions=table).effects["value"].to_list() == ["ICU"]
    assert run.predict(admissions=table)["expected_days"].n_unique() == 2


def test_a_discharge_date_that_is_the_only_date_is_not_used():
    random = np.random.default_rng(0)
    days = random.integers(1, 7, 600)
    mondays = np.datetime64("2022-01-03") + 7 * random.integers(0, 100, 600)
    table = pl.DataFrame({"closed": mondays + days, "age": random.normal(60, 9, 600), "days": days})
    results = dc.fit(study_of(table)).results
    assert results["selected"] == []
    assert "may be later than admission" in results["left_out"]["closed"]


def test_returning_patients_whom_the_study_does_not_name_stay_on_one_side(hospital):
    study = hospital_study(hospital.head(1_500))
    del study["admissions"]["patient"]
    run = dc.fit(study)
    tested = hospital.head(1_500).with_columns(
        tested=pl.col("admission").is_in(run.predictions["id"].to_list())
    )
    known = tested.filter(pl.col("discharged").is_not_null()).group_by("mrn").agg("tested")
    assert run.study.admissions.patient == "mrn" and known["tested"].list.len().max() > 1
    assert known["tested"].list.n_unique().max() == 1 and tested["tested"].any()
    assert run.predict(admissions=hospital.tail(5).drop("mrn")).height == 5
    assert dc.validate(run, study).results["cohort"] == run.results["cohort"]
    study["admissions"]["path"] = hospital.head(1_500).with_columns(pl.col("mrn").shift(2))
    assert dc.validate(run, study).results["cohort"]["patients"] < run.results["cohort"]["patients"] + 5
