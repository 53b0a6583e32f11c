"""SPSS, Stata and SAS files. pandas writes the Stata files that pyreadstat does not."""

from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import small_studies

import decursus as dc
from decursus.study.schema import Table
from decursus.tables.read import read_table

WARDS = {1: "Surgery", 2: "Cardiology", 3: "Geriatrics", 7: "Stroke unit"}
ENDINGS = {0: "Went home", 1: "Died"}
VALUE_LABELS = {"ward": WARDS, "ending": ENDINGS}


@pytest.fixture(scope="module")
def coded():
    random, stays = np.random.default_rng(0), 400
    ward, age = random.choice(list(WARDS), stays), random.integers(30, 90, stays)
    days = np.ceil(random.exponential(4 * np.exp(0.9 * (ward == 2) + (age - 60) / 40)))
    admitted = pd.Timestamp("2022-01-01") + pd.to_timedelta(random.integers(0, 700, stays), unit="D")
    return pd.DataFrame(
        {
            "stay": np.arange(stays) + 1,
            "admitted": admitted.date,
            "left": (admitted + pd.to_timedelta(days, unit="D")).date,
            "age": np.where(random.random(stays) < 0.1, np.nan, age),
            "ward": ward,
            "ending": (random.random(stays) < 0.1).astype(int),
        }
    )


def worded(coded):
    return coded.assign(ward=coded["ward"].map(WARDS), ending=coded["ending"].map(ENDINGS))


@pytest.fixture(scope="module")
def files(coded, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kinds")
    with_codes = coded.fillna({"age": 97})
    worded(coded).to_csv(folder / "words.csv", index=False)
    coded.to_csv(folder / "codes.csv", index=False)
    with_codes.to_csv(folder / "exported from spss.csv", index=False)
    pyreadstat.write_sav(
        with_codes, folder / "a.sav", variable_value_labels=VALUE_LABELS, missing_ranges={"age": [97]}
    )
    factors = worded(coded).astype({"ward": "category", "ending": "category"})  # numbered anew, from 0
    factors = factors.astype({"admitted": "datetime64[s]", "left": "datetime64[s]"})
    factors.to_stata(folder / "a.dta", write_index=False, convert_dates={"admitted": "td", "left": "tc"})
    pyreadstat.write_xport(worded(coded), folder / "words.xpt")
    pyreadstat.write_xport(coded, folder / "codes.xpt")
    return folder


def stay_study(path, died="Died", **settings):
    return {
        "task": "stay",
        "admissions": {"path": path, "id": "stay", "columns": ["age", "ward"], **settings},
        "outcome": {"admitted": "admitted", "discharged": "left", "status": "ending", "died": [died]},
        "selection": {"force": ["age", "ward"]},
        "validation": {"test": 0},
    }


def days(run, path):
    return run.predict(admissions=path)["expected_days"].to_numpy()


def test_every_kind_of_file_gives_the_same_predictions(files):
    kinds = [files / name for name in ("words.csv", "a.sav", "a.dta", "words.xpt")]
    runs = [dc.fit(stay_study(path), jobs=1) for path in kinds]
    expected = days(runs[0], kinds[0])
    assert expected.std() > 1
    for run in runs:
        for path in kinds:
            np.testing.assert_allclose(days(run, path), expected, rtol=1e-9)


def test_a_saved_run_recalls_the_labels_and_missing_codes_that_bare_files_lack(files, tmp_path):
    dc.fit(stay_study(files / "a.sav", died=1), tmp_path / "run", jobs=1)
    run = dc.load(tmp_path / "run")
    for name in ("codes.xpt", "exported from spss.csv"):
        np.testing.assert_allclose(days(run, files / name), days(run, files / "words.csv"), rtol=1e-9)


@pytest.mark.parametrize("categorical", [[], ["ward"]])
def test_a_run_fitted_on_bare_codes_reads_codes_from_a_labelled_file(files, categorical):
    run = dc.fit(stay_study(files / "codes.csv", died=1, categorical=categorical), jobs=1)
    np.testing.assert_allclose(days(run, files / "a.sav"), days(run, files / "codes.csv"), rtol=1e-9)


@pytest.mark.parametrize("event", [2, "2", "Died", "died"])
@pytest.mark.parametrize("in_letters", [False, True])
def test_an_outcome_is_listed_by_its_code_or_its_label(tmp_path, event, in_letters):
    measurements, stays = small_studies.ward()
    codes = {"died": "D", "home": "H"} if in_letters else {"died": 2, "home": 1}
    labels = {code: word.title() for word, code in codes.items()}
    coded = stays.with_columns(pl.col("status").replace_strict(codes)).to_pandas()
    pyreadstat.write_sav(coded, tmp_path / "stays.sav", variable_value_labels={"status": labels})
    listed = codes["died"] if in_letters and event in (2, "2") else event
    data = small_studies.build(measurements, tmp_path / "stays.sav", outcome={"event": [listed]})
    assert data.cohort.labels.tolist() == (stays["status"] == "died").to_list()


def test_a_long_tables_variables_take_their_labels(tmp_path):
    measurements, stays = small_studies.ward()
    coded = measurements.with_columns(pl.col("test").replace_strict({"Heart Rate": 1, "creatinine": 2}))
    labels = {"test": {1: "Heart Rate", 2: "creatinine"}}
    pyreadstat.write_dta(coded.to_pandas(), tmp_path / "labs.dta", variable_value_labels=labels)
    run = dc.fit(small_studies.study(tmp_path / "labs.dta", stays), jobs=1)
    expected = dc.fit(small_studies.study(measurements, stays), jobs=1).predict(measurements, stays)
    for labs in (measurements, coded, tmp_path / "labs.dta"):
        assert run.predict(labs, stays).equals(expected)


def saved(path, columns, write=pyreadstat.write_sav, query=None, **about):
    write(pd.DataFrame(columns), path, **about)
    return read_table(Table(path=path, query=query))


def test_amounts_with_a_few_labels_stay_amounts(tmp_path):
    columns = {"pain": [*range(11)] * 10, "falls": [0] * 107 + [1, 2, 5], "dose": [1, 2] * 55}
    labels = {"pain": {0: "None", 10: "Worst"}, "falls": {0: "None"}, "dose": {1: "2.5", 2: "40"}}
    rows = saved(tmp_path / "a.sav", columns, variable_value_labels=labels)
    assert rows.predictor("pain").to_list() == columns["pain"]
    assert rows.predictor("falls").to_list() == columns["falls"]
    assert rows.predictor("dose").to_list() == [2.5, 40] * 55


def test_codes_that_share_a_label_stay_distinct(tmp_path):
    labels = {"x": {1: "Ward", 8: "Other", 9: "other"}}
    rows = saved(tmp_path / "a.sav", {"x": [1, 8, 9]}, variable_value_labels=labels)
    assert rows.predictor("x").to_list() == ["ward", "other (8)", "other (9)"]


def test_declared_missing_values_are_blank(tmp_path):
    missing = {"x": [{"lo": 90, "hi": float("inf")}, -1], "word": ["ZZ"]}
    rows = saved(tmp_path / "a.sav", {"x": [5, 95, -1], "word": ["a", "ZZ", ""]}, missing_ranges=missing)
    assert rows.predictor("x").to_list() == [5, None, None]
    assert rows.predictor("word").to_list() == ["a", None, None]
    rows = saved(
        tmp_path / "a.dta", {"x": [5.5, "a"]}, pyreadstat.write_dta, missing_user_values={"x": ["a"]}
    )
    assert rows.predictor("x").to_list() == [5.5, None]


@pytest.mark.parametrize(
    ("name", "write", "display", "stored", "meant"),
    [
        ("a.sav", pyreadstat.write_sav, "EDATE10", 13_166_064_000, datetime(2000, 1, 1)),
        ("a.dta", pyreadstat.write_dta, "%tdDD/NN/CCYY", 14_610, datetime(2000, 1, 1)),
        ("a.dta", pyreadstat.write_dta, "%tc", 1_262_304_060_000, datetime(2000, 1, 1, 0, 1)),
        ("a.xpt", pyreadstat.write_xport, "DDMMYY10", 14_610, datetime(2000, 1, 1)),
        ("a.xpt", pyreadstat.write_xport, "DATE9", -1, datetime(1959, 12, 31)),
        ("a.xpt", pyreadstat.write_xport, "DATETIME20", 1_262_304_060, datetime(2000, 1, 1, 0, 1)),
        ("a.xpt", pyreadstat.write_xport, "TIME8", 5_400, 1.5),
    ],
)
def test_a_display_format_makes_a_number_a_time(tmp_path, name, write, display, stored, meant):
    rows = saved(tmp_path / name, {"x": [float(stored), None]}, write, variable_format={"x": display})
    assert rows.times("x").to_list() == [meant, None]


def test_statas_short_floats_and_labelled_ids_read_as_they_were_typed(tmp_path):
    frame = pd.DataFrame({"x": np.float32([1.1, 36.6]), "mrn": pd.Categorical(["B7", "A9"])})
    frame.to_stata(tmp_path / "a.dta", write_index=False)
    rows = read_table(Table(path=tmp_path / "a.dta"))
    assert rows.numbers("x").to_list() == [1.1, 36.6]
    assert rows.ids("mrn").to_list() == ["B7", "A9"]


def test_a_query_sees_codes_and_passes_their_labels_on(tmp_path):
    query = "SELECT ward, 1 - ending AS ending, day FROM data WHERE ward = 2"
    columns = {"ward": [1, 2], "ending": [0, 1], "day": [date(2020, 1, 1)] * 2}
    rows = saved(tmp_path / "a.sav", columns, query=query, variable_value_labels=VALUE_LABELS)
    assert [rows.predictor(name).item() for name in columns] == ["cardiology", 0, datetime(2020, 1, 1)]


def test_files_that_code_a_column_differently_are_not_stacked(tmp_path):
    saved(tmp_path / "a.sav", {"sex": [1]}, variable_value_labels={"sex": {1: "Male"}})
    saved(tmp_path / "b.sav", {"sex": [1]}, variable_value_labels={"sex": {1: "Female"}})
    with pytest.raises(dc.InputError, match="`1` is `Male` in one and `Female` in another"):
        read_table(Table(path=tmp_path / "*.sav"))


@pytest.mark.parametrize("suffix", ["sav", "dta", "sas7bdat", "xpt"])
def test_another_kind_of_file_under_the_name_is_refused(read, suffix):
    with pytest.raises(dc.InputError, match=f"a.{suffix} is not a readable"):
        read("id,age\n1,2\n" * 100, name=f"a.{suffix}")


def test_init_drafts_a_labelled_file(files, tmp_path):
    assert 'died = ["Died"]' in dc.init(files / "a.sav", "stay", tmp_path / "study.toml").read_text()


@pytest.mark.parametrize("condition", ["ward <> 'Stroke unit'", "ward < 7"])
def test_a_condition_may_name_a_label_or_a_code(files, coded, condition):
    run = dc.fit(stay_study(files / "a.sav", include={"no strokes": condition}), jobs=1)
    for name in ("a.sav", "codes.csv", "words.csv"):
        assert np.isnan(days(run, files / name)).tolist() == (coded["ward"] == 7).tolist()


def test_diagnoses_that_stata_has_numbered_are_read_as_their_labels(files, coded, tmp_path):
    diagnoses = coded[["stay"]].assign(icd=pd.Categorical(np.where(coded["ward"] == 2, "I50.9", "J18.9")))
    diagnoses.to_stata(tmp_path / "codes.dta", write_index=False)
    codes = {"path": tmp_path / "codes.dta", "id": "stay", "code": "icd", "known": "at admission"}
    assert "icd: I50" in str(dc.check(stay_study(files / "a.sav") | {"codes": codes}))
