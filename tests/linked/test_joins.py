"""`join`: tables of patients, and dictionaries of codes."""

import polars as pl
import pytest
import tomli_w
from polars.testing import assert_frame_equal

import decursus as dc
from decursus.cli import main
from decursus.cohort.build import build_cohort
from decursus.errors import InputError
from decursus.study.load import load_study

pytestmark = pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")
BOTH = pytest.mark.parametrize("task", ["stay", "risk"])


def with_labs(hospital, variable="label", **keys):
    tables = hospital.tables
    labs = {"path": tables.labevents, "id": "hadm_id", "time": "storetime", "variable": variable}
    labs |= {"value": "valuenum", "join": {"path": tables.d_labitems, "on": "itemid"}} | keys
    return {"measurements": labs} | hospital.study("risk") | {"prediction": {"at": "24 hours"}}


@BOTH
def test_a_join_that_would_repeat_rows_stops(hospital, task):
    with pytest.raises(InputError, match=r"row \d+, column `hadm_id`.* is also at .*would repeat rows"):
        dc.check(hospital.study(task, join=[{"path": hospital.tables.transfers, "on": "hadm_id"}]))


@BOTH
def test_keys_that_hardly_match_stop_a_fit(hospital, task):
    tables = hospital.tables
    renumbered = pl.when(pl.col("subject_id") % 10 > 0).then(pl.format("P{}", "subject_id"))
    people = tables.patients.with_columns(subject_id=renumbered.otherwise(pl.col("subject_id").cast(str)))
    with pytest.raises(InputError, match="only 70 of the latter's 700 keys match"):
        dc.check(hospital.study(task, join=[{"path": people, "on": "subject_id"}]))
    codes = {"path": tables.diagnoses_icd, "code": "icd_code", "known": "at discharge"}
    with pytest.raises(InputError, match="Only 0 of the 6 ids in the codes match"):
        dc.check(hospital.study(task, [codes | {"id": "seq_num"}]))
    with pytest.raises(InputError, match="the stays' own is `hadm_id`"):
        dc.check(hospital.study(task, [codes | {"id": "subject_id"}]))


@BOTH
def test_either_table_may_cover_a_small_part_of_the_other(hospital, task):
    people = hospital.tables.patients.rename({"subject_id": "mrn"})
    strangers = [people.with_columns(pl.col("mrn") + step) for step in range(5)]
    for other in (people.head(60), pl.concat(strangers)):
        checked = dc.check(hospital.study(task, join=[{"path": other, "on": {"subject_id": "mrn"}}]))
        assert "anchor_age" in str(checked)


def test_a_joined_table_is_read_by_its_own_settings(hospital, tmp_path):
    people = hospital.tables.patients.select(
        "subject_id", weight=pl.col("anchor_age") + 20.5, seen=pl.lit("x")
    )
    people.write_csv(tmp_path / "people.csv", separator=";", decimal_comma=True)
    join = {"path": tmp_path / "people.csv", "on": "subject_id", "decimal": ","}
    study = hospital.study("risk", join=[join], decimal=".")
    cohort = build_cohort(load_study(study)).cohort
    assert cohort.baseline[:, cohort.baseline_names.index("weight")].min() == 35.5
    study["outcome"]["time"] = "seen"
    with pytest.raises(InputError, match=r"people.csv, row \d+, column `seen`"):
        dc.check(study)


def test_a_dictionary_only_labels(hospital):
    def variables(*given, **keys):
        return set(build_cohort(load_study(with_labs(hospital, *given, **keys))).cohort.variables)

    assert variables() == {"Creatinine", "Urea Nitrogen", "Glucose (code 50931)", "Glucose (code 51478)"}
    assert variables("itemid", exclude=["glucose", "51006"]) == {"Creatinine (code 50912)"}
    partial = {"path": hospital.tables.d_labitems.tail(3), "on": "itemid"}
    assert variables(join=partial, exclude=["Glucose"]) == {"50912", "Urea Nitrogen"}


def test_sodium_is_a_code_and_a_label_names_the_outcome(hospital):
    tables, code = hospital.tables, pl.col("itemid").cast(str).replace("50912", "NA")
    items = {"path": tables.d_labitems.with_columns(code), "on": "itemid"}
    study = with_labs(hospital, "itemid", path=tables.labevents.with_columns(code), join=items)
    study["outcome"] = {"variable": "creatinine", "when": "value >= 2 * first", "time": "dischtime"}
    cohort = build_cohort(load_study(study)).cohort
    assert "Creatinine (code NA)" in cohort.variables and (cohort.labels == 1).sum() > 50
    study["outcome"]["variable"] = "glucose"
    with pytest.raises(InputError, match=r"could mean `Glucose \(code 50931"):
        dc.check(study)


def test_the_commands_take_joins_and_codes_in_the_studys_order(hospital, tmp_path, monkeypatch):
    tables = hospital.tables
    monkeypatch.chdir(tables.export(tmp_path))
    study = with_labs(hospital, path="labevents.csv", join={"path": "d_labitems.csv", "on": "itemid"})
    study["subjects"] |= {"path": "admissions.csv", "join": [{"path": "patients.csv", "on": "subject_id"}]}
    study["codes"][0]["path"] = "diagnoses_icd.csv"
    (tmp_path / "study.toml").write_text(tomli_w.dumps(study))
    run = dc.fit("study.toml", out="run", jobs=1)
    main_tables = "--measurements labevents.csv --subjects admissions.csv"
    linked = "--join d_labitems.csv --join patients.csv --codes diagnoses_icd.csv"
    for command in (
        f"predict run {main_tables} {linked} --out new.csv",
        f"validate run study.toml {linked} --out checked",
        f"explain run {main_tables} {linked} --id {run.predictions['id'][0]} --out one.html",
    ):
        with pytest.raises(SystemExit, match="0"):
            main(command.split())
    written = pl.read_csv("new.csv", schema_overrides={"id": pl.String})
    held_out = run.predictions.join(written, on="id")
    assert held_out["risk_right"].to_list() == pytest.approx(held_out["risk"].to_list(), abs=1e-6)

    def predicted(items):
        join = [items, tables.patients]
        return run.predict(tables.labevents, tables.admissions, join=join, codes=tables.diagnoses_icd)

    relabelled = tables.d_labitems.with_columns(pl.col("label").reverse())
    assert_frame_equal(predicted(relabelled), predicted(tables.d_labitems))
    with pytest.raises(InputError, match=r"--join once for each .* on `itemid`, then on `subject_id`"):
        run.predict(tables.labevents, tables.admissions, join=tables.patients, codes=tables.diagnoses_icd)


def test_the_training_files_are_never_read_again(hospital, run):
    with pytest.raises(InputError, match="--codes once for each"):
        run.predict(**hospital.new_data(run) | {"codes": None})


def test_new_keys_of_another_form_stop_a_prediction(hospital, run):
    people = hospital.tables.patients.with_columns(subject_id=pl.format("P{}", "subject_id"))
    with pytest.raises(InputError, match="only 0 of"):
        hospital.predict(run, join=people)
