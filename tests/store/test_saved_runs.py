import json
import shutil
import tomllib
import warnings
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import decursus as dc
from decursus.notices import collecting

FROZEN = Path(__file__).parent / "fixtures" / "format-1"


@pytest.mark.parametrize("task", ["risk", "stay"])
def test_a_model_folder_alone_predicts_as_it_did(task, tmp_path):
    folder = Path(__file__).parent / "fixtures" / f"{task}-1"
    tables = {path.stem: path for path in folder.glob("*.csv")}
    expected = pl.read_csv(tables.pop("expected"))
    dc.load(folder).predict(**tables, out=tmp_path / "found.csv")
    assert_frame_equal(pl.read_csv(tmp_path / "found.csv"), expected, rel_tol=1e-4)


def frozen(name):
    """The run, and the new patients' tables that it takes."""
    tables = ["admissions"] if name == "stay" else ["measurements", "subjects"]
    return dc.load(FROZEN / name / "run"), {table: FROZEN / f"{table}.csv" for table in tables}


@pytest.mark.parametrize("name", ["concare", "gru", "censored", "stay"])
def test_a_released_run_opens_whole_and_predicts_as_it_did(name, tmp_path):
    run, tables = frozen(name)
    expected = pl.read_csv(FROZEN / name / "expected.csv")
    run.predict(**tables, out=tmp_path / "found.csv")
    found = pl.read_csv(tmp_path / "found.csv")
    assert_frame_equal(found.select(expected.columns), expected, rel_tol=1e-6, abs_tol=1e-6)
    saved = json.loads((FROZEN / name / "run" / "results.json").read_bytes())
    assert run.metrics == saved["metrics"]
    assert run.predictions.height == len((run.folder / "predictions.csv").read_bytes().splitlines()) - 1
    assert run.charts
    assert dc.load(run.save(tmp_path / "copy").folder).predict(**tables).equals(run.predict(**tables))


@pytest.mark.filterwarnings("ignore:`censored` lists `transferred`")
@pytest.mark.parametrize("name", ["concare", "gru", "stay"])
def test_a_released_run_explains_and_validates(name):
    run, tables = frozen(name)
    first = pl.read_csv(FROZEN / name / "expected.csv", infer_schema=False)["id"][0]
    assert first in run.explain(first, **tables).html
    found = dc.validate(run, FROZEN / name / "new.toml").results["metrics"]
    if name == "stay":  # format 1 took its other figures over the ended stays alone
        study = tomllib.loads((FROZEN / name / "new.toml").read_text())
        table = pl.read_csv(tables["admissions"])
        study["admissions"]["path"] = table.filter(
            ~pl.col("how_left").is_in(study["outcome"].pop("censored"))
        )
        found = dc.validate(run, study).results["metrics"] | {"c_index": found["c_index"]}
    for metric, expected in json.loads((FROZEN / name / "validated.json").read_bytes()).items():
        assert found[metric]["value"] == pytest.approx(expected["value"], abs=1e-5), metric


def warnings_at_predict(run):
    with collecting() as said, warnings.catch_warnings(action="ignore"):
        run.predict(FROZEN / "measurements.csv", FROZEN / "subjects.csv")
    return [text for text in said.warnings if "fitted again" in text]


@pytest.mark.parametrize(("name", "told"), [("censored", 1), ("gru", 0)])
def test_a_run_that_dropped_censored_patients_asks_to_be_fitted_again(name, told, tmp_path):
    run, _ = frozen(name)
    shutil.copytree(run.folder / "model", tmp_path / "bare" / "model")
    assert len(warnings_at_predict(run)) == told
    assert len(warnings_at_predict(dc.load(tmp_path / "bare"))) == told
    assert warnings_at_predict(dc.load(run.save(tmp_path / "copy").folder)) == warnings_at_predict(run)


def test_a_run_whose_flow_shows_nobody_censored_does_not(tmp_path):
    folder = shutil.copytree(FROZEN / "censored" / "run", tmp_path / "run")
    assert "88 censored" in warnings_at_predict(dc.load(folder))[0]
    results = json.loads((folder / "results.json").read_bytes())
    results["flow"] = [step for step in results["flow"] if "Censored" not in step["step"]]
    (folder / "results.json").write_text(json.dumps(results))
    assert not warnings_at_predict(dc.load(folder))
