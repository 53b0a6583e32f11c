import json
import shutil
import tomllib
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score
from small_studies import files, study, ward

import decursus as dc
from decursus.notices import collecting
from decursus.risk import fitting as risk_fit
from decursus.simulate.measurements import hospital

LABS, STAYS = ward()
FOLDS = {"test": None, "folds": 3}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ward")
    return dc.fit(files(folder, LABS, STAYS, validation=FOLDS), folder / "run")


def test_the_folder_holds_what_the_run_returned(run):
    names = {str(path.relative_to(run.folder)) for path in run.folder.rglob("[!.]*.*")}
    assert names == {
        "report.html",
        "results.json",
        "predictions.csv",
        "study.toml",
        "model/manifest.json",
        "model/model.json",
        "model/arrays.safetensors",
    }
    loaded = dc.load(run.folder)
    assert loaded.results == run.results and loaded.predictions.equals(run.predictions)
    assert run.predictions.columns == ["id", "time", "risk", "outcome", "fold"]
    assert run.metrics["auroc"]["value"] == pytest.approx(roc_auc_score(*run.predictions["outcome", "risk"]))
    assert {"version", "seed", "fingerprint", "torch"} <= run.results["provenance"].keys()
    assert "s001" not in (run.folder / "results.json").read_text()
    assert "AUROC" in repr(loaded) and loaded._repr_html_().startswith("<iframe")


def test_the_saved_study_has_its_defaults_and_fits_the_same_on_one_core(run):
    assert tomllib.loads((run.folder / "study.toml").read_text())["validation"]["seed"] == 0
    assert dc.fit(run.folder / "study.toml", jobs=1).predictions.equals(run.predictions)


def test_the_tested_model_is_the_one_saved_and_never_saw_the_test_patients():
    stays, validation = (
        STAYS.with_columns(late=pl.int_range(120) >= 90),
        {"test": None, "column": "late", "held_out": [True]},
    )
    run = dc.fit(study(LABS, stays, validation=validation))
    risks = run.predict(LABS, stays)["risk"]
    np.testing.assert_allclose(risks[90:], run.predictions["risk"], atol=1e-7)
    labs = LABS.with_columns(pl.col("value") * pl.when(pl.col("id") >= "s090").then(3).otherwise(1))
    stays = stays.with_columns(
        pl.when(pl.col("late")).then(pl.col(name).reverse()).otherwise(name) for name in ("status", "age")
    )
    assert dc.fit(study(labs, stays, validation=validation)).predict(LABS, STAYS)["risk"].equals(risks)


def test_an_interrupted_fit_goes_on_from_its_finished_jobs(run, tmp_path, monkeypatch):
    fit_part, calls = risk_fit._fit_part, []

    def stopping_at_the_third(*arguments):
        calls.append(arguments)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return fit_part(*arguments)

    monkeypatch.setattr(risk_fit, "_fit_part", stopping_at_the_third)
    for name, labs, jobs_left in (("same", LABS, 2), ("changed", LABS[1:], 4)):
        calls.clear()
        with pytest.raises(KeyboardInterrupt):
            dc.fit(study(LABS, STAYS, validation=FOLDS), tmp_path / name, jobs=1)
        with pytest.raises(dc.InputError, match="has not finished"):
            dc.load(tmp_path / name)
        resumed = dc.fit(study(labs, STAYS, validation=FOLDS), tmp_path / name, jobs=1)
        assert len(calls) == 3 + jobs_left
        assert resumed.predictions.equals(run.predictions) == (name == "same")


@pytest.mark.parametrize("name", ["manifest.json", "model.json", "arrays.safetensors"])
@pytest.mark.parametrize("damage", ["cut", "changed", "gone"])
def test_a_damaged_model_gets_a_clear_message(run, tmp_path, name, damage):
    path = shutil.copytree(run.folder / "model", tmp_path / "model") / name
    content = bytearray(path.read_bytes())
    content[-12] ^= 1
    path.unlink() if damage == "gone" else path.write_bytes(content[: 40 if damage == "cut" else None])
    with pytest.raises(dc.InputError, match="is damaged"):
        dc.load(tmp_path)


def test_the_model_folder_is_enough_unless_it_is_from_a_newer_version(run, tmp_path):
    manifest = shutil.copytree(run.folder / "model", tmp_path / "model") / "manifest.json"
    assert dc.load(tmp_path).predict(LABS, STAYS).equals(run.predict(LABS, STAYS))
    manifest.write_text(json.dumps({"format": 99, "decursus": "7.0"}))
    with pytest.raises(dc.InputError, match=r"decursus 7\.0.*Upgrade"):
        dc.load(tmp_path)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({}, "--measurements"),
        ({"measurements": LABS}, "--subjects"),
        ({"measurements": [LABS, LABS], "subjects": STAYS}, "once for each"),
        ({"admissions": STAYS}, "risk run.*not --admissions"),
        ({"data": "folder"}, "standard layout"),
        ({"measurements": LABS, "subjects": STAYS.drop("age")}, "`age`"),
        ({"measurements": LABS, "subjects": STAYS, "out": "risks.txt"}, r"\.csv or \.parquet"),
        ({"measurements": LABS, "subjects": STAYS, "now": "teatime"}, "Cannot read --now"),
        (
            {"measurements": "labs.csv", "subjects": STAYS, "out": "labs.csv", "force": True},
            "data to be scored",
        ),
        ({"study": {"task": "stay"}}, "this is a risk run"),
    ],
)
def test_predict_says_which_data_it_needs(run, data, message):
    with pytest.raises(dc.InputError, match=message):
        run.predict(**data)


def test_another_study_gives_the_tables_but_not_the_prediction_time(run):
    labs = LABS.select(stay="id", day=pl.col("hour") / 24, item="test", result="value")
    other = {
        "time_unit": "days",
        "measurements": {"path": labs, "id": "stay", "time": "day", "variable": "item", "value": "result"},
        "subjects": {"path": STAYS.select("age", "sex", stay="id"), "id": "stay"},
        "prediction": {"at": "1 hour"},
    }
    assert run.predict(study=other)["risk"].equals(run.predict(LABS, STAYS)["risk"])


def test_a_saved_query_is_never_run(tmp_path):
    path = files(tmp_path, LABS, STAYS, measurements={"query": "select * from data where hour < 40"})
    run = dc.fit(path)
    with pytest.raises(dc.InputError, match=r"never run from a saved model.*--study"):
        run.predict(LABS, STAYS)
    assert run.predict(study=path).height == 120


def test_a_new_level_is_counted_and_taken_as_missing(run):
    with collecting() as said:
        unknown = run.predict(LABS, STAYS.with_columns(pl.col("sex").replace("f", "x")))
    assert f"{(STAYS['sex'] == 'f').sum()} subjects have a level" in said.notices[0]
    assert unknown.equals(run.predict(LABS, STAYS.with_columns(pl.col("sex").replace("f", None))))


def test_now_leaves_empty_the_risks_that_are_not_yet_due():
    site = hospital(200)
    run = dc.fit(site.study(model={"name": "logistic"}, validation={"test": 0}))
    stays = site.stays.drop("status", "last_seen", "mrn")
    everyone = run.predict(site.measurements, stays)
    now = everyone["time"].sort()[100]
    with collecting() as said:
        so_far = run.predict(site.measurements.filter(pl.col("charted") <= now), stays, now=str(now))
    assert so_far["risk"].is_null().to_list() == (everyone["time"] > now).to_list()
    np.testing.assert_allclose(
        so_far["risk"].drop_nulls(), everyone.filter(pl.col("time") <= now)["risk"], atol=1e-6
    )
    assert any("risk is empty" in text for text in said.notices) and not said.warnings
    assert run.predict(site.measurements, stays, now=datetime(2000, 1, 1))["risk"].null_count() == len(stays)
    assert run.predictions.is_empty() and not run.metrics


def test_scoring_in_blocks_gives_the_same_risks(monkeypatch):
    run = dc.fit(study(LABS, STAYS, prediction={"at": "every visit"}))
    at_once = run.predict(LABS, STAYS)
    monkeypatch.setattr("decursus.learners.ensemble._ROWS_A_JOB", 100)
    assert at_once.height == LABS.n_unique(["id", "hour"])
    np.testing.assert_allclose(run.predict(LABS, STAYS)["risk"], at_once["risk"], atol=1e-6)
