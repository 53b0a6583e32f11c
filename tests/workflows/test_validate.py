import json

import numpy as np
import polars as pl
import pytest
import small_studies
from sklearn.metrics import roc_auc_score

import decursus as dc
from decursus.cli import main
from decursus.simulate.admissions import planted_stays
from decursus.simulate.measurements import hospital

QUICK = {"model": {"name": "logistic"}, "validation": {"test": 0.3}}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return dc.fit(hospital(1200).study(**QUICK), tmp_path_factory.mktemp("validate") / "run")


def elsewhere(seed=1):
    """A hospital where half of those who would have died go home."""
    other = hospital(1500, seed)
    spared = np.random.default_rng(seed).random(other.stays.height) < 0.5
    study = other.study(validation={})
    study["subjects"]["path"] = other.stays.with_columns(
        status=pl.when(pl.Series(spared)).then(pl.lit("went home")).otherwise("status")
    )
    return study


def stays(seed, slower=1):
    table = planted_stays(1500, true=3, null=2, effect=0.4, seed=seed).with_columns(pl.col("days") * slower)
    return {"task": "stay", "admissions": {"path": table, "exclude": ["left"]}, "outcome": {"length": "days"}}


def test_every_row_is_scored_at_the_runs_own_time(run, tmp_path):
    other = hospital(600, seed=2)
    report = dc.validate(run.folder, other.study(prediction={"at": "2 days"}), tmp_path / "out")
    still_in = other.stays.filter(pl.col("last_seen") > pl.col("admitted") + pl.duration(hours=48))
    scored = still_in.join(run.predict(other.measurements, other.stays), left_on="stay", right_on="id")
    assert report.results["tested"]["predictions"] == still_in.height
    expected = roc_auc_score(scored["status"] == "died", scored["risk"])
    assert report.metrics["auroc"]["value"] == pytest.approx(expected)
    assert json.loads((tmp_path / "out" / "results.json").read_text()) == report.results
    assert (tmp_path / "out" / "report.html").read_text(encoding="utf-8") == report.html
    assert not any(line["shifted"] for line in report.results["drift"])


def test_a_variable_in_other_units_is_named(run):
    study = hospital(400, seed=3).study()
    factor = pl.when(pl.col("test") == "creatinine").then(88).otherwise(1)
    study["measurements"]["path"] = study["measurements"]["path"].with_columns(pl.col("result") * factor)
    with pytest.raises(dc.InputError, match="creatinine"):
        dc.validate(run, study)
    report = dc.validate(run, study, accept_shift=["creatinine"])
    assert [line["name"] for line in report.results["drift"] if line["shifted"]] == ["creatinine"]


@pytest.mark.filterwarnings("ignore::decursus.DataWarning")
def test_a_recalibrated_copy_fits_the_new_cohort_and_leaves_the_run_alone(run, tmp_path):
    before = dc.validate(run, elsewhere(), recalibrate=tmp_path / "copy").metrics
    after = dc.validate(tmp_path / "copy", elsewhere()).metrics
    assert before["calibration_intercept"]["high"] < -0.3
    assert after["calibration_intercept"]["value"] == pytest.approx(0, abs=1e-4)
    assert after["calibration_slope"]["value"] == pytest.approx(1, abs=1e-4)
    assert after["auroc"]["value"] == pytest.approx(before["auroc"]["value"])
    assert dc.validate(run, elsewhere()).metrics == before


def test_a_recalibrated_stay_model_fits_a_slower_hospital(tmp_path):
    run = dc.fit(stays(0))
    before = dc.validate(run, stays(1, slower=3), recalibrate=tmp_path / "copy").metrics
    after = dc.validate(tmp_path / "copy", stays(2, slower=3)).metrics
    assert before["above_range"]["value"] > 0.3
    assert after["above_range"]["value"] < 0.13 and after["below_range"]["value"] < 0.13
    assert after["mae_days"]["value"] < before["mae_days"]["value"]
    assert after["c_index"]["value"] == pytest.approx(before["c_index"]["value"], abs=0.03)


def test_the_training_data_is_not_passed_off_as_new(run):
    with pytest.warns(dc.DataWarning, match="same figures"):
        dc.validate(run, hospital(1200).study())


@pytest.mark.parametrize("option", ["out", "recalibrate"])
def test_no_output_may_replace_the_run(run, option):
    with pytest.raises(dc.InputError, match="its own folder"):
        dc.validate(run, elsewhere(), force=True, **{option: run.folder})
    assert dc.load(run.folder).metrics == run.metrics


def test_a_cohort_of_one_outcome_is_refused_and_leaves_nothing(run, tmp_path):
    study = hospital(100).study()
    study["subjects"]["path"] = study["subjects"]["path"].with_columns(status=pl.lit("died"))
    with pytest.raises(dc.InputError, match="0 without"):
        dc.validate(run, study, tmp_path / "out", recalibrate=tmp_path / "copy")
    assert list(tmp_path.iterdir()) == []


def test_the_command(run, tmp_path, capsys):
    study = hospital(400, seed=4).export(tmp_path)
    with pytest.raises(SystemExit, match="0"):
        main(["validate", str(run.folder), str(study), "--out", str(tmp_path / "out")])
    assert "where it was developed" in " ".join(capsys.readouterr().out.split())


@pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")
@pytest.mark.parametrize("kind", ["risk", "stay", "days left"])
def test_the_shifts_spell_levels_as_the_table_does(kind):
    log, stays = small_studies.ward(200)
    stays = stays.with_columns(
        route=pl.Series(["Emergency (A&E)"] * 150 + ["GP"] * 50), days=pl.col("ended") / 24
    )
    study = small_studies.study(log, stays, subjects={"baseline": ["age", "route"]})
    if kind != "risk":
        admissions = {"path": stays, "id": "id", "columns": ["age", "route"]}
        more = {"selection": {"force": ["route"]}}
        if kind == "days left":
            more = {key: study[key] for key in ("measurements", "prediction", "model")}
            more["measurements"] = more["measurements"] | {"path": log.with_columns(pl.col("hour") / 24)}
            more["time_unit"] = "days"
        study = {"task": "stay", "admissions": admissions, "outcome": {"length": "days"}} | more
    found = dc.validate(dc.fit(study, jobs=1), study, jobs=1)
    assert "route: Emergency (A&amp;E)" in found.html.partition('id="shifts"')[2]
