"""From six raw tables, `init` and a few changed lines give three studies. SQL says what each should hold."""

import re

import duckdb
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import decursus as dc
from decursus.cohort.build import build_cohort
from decursus.errors import InputError
from decursus.simulate.separate_tables import HEART_FAILURE_STAYS, separate_tables
from decursus.stay.data.preparation import prepare
from decursus.study.load import load_study, read_keys

pytestmark = pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")

ADULTS = {"# include": 'include = { adults = "anchor_age >= 25" }'}
READMISSION = ADULTS | {
    "start": 'start = "dischtime"',
    "column": 'readmitted = "admittime"',
    "time = .dischtime": 'died_on = "dod"',
    "# within": 'within = "30 days"',
}
DOUBLING = ADULTS | {
    "column": 'variable = "creatinine"',
    "# when": 'when = "value >= 2 * first"',
    "# within": 'within = "48 hours"',
    "# at": 'at = "08:00"',
}


@pytest.fixture(scope="module")
def simulated(hospital, tmp_path_factory):
    return hospital.tables.export(tmp_path_factory.mktemp("simulated"))


@pytest.fixture(params=["simulated", "MIMIC-IV demo"])
def folder(request):
    if request.param == "simulated":
        return request.getfixturevalue("simulated")
    return request.getfixturevalue("public_data") / "mimic4-demo"


def drafted(folder, task, changes, tmp_path):
    """Each change replaces the one line that starts so."""
    study = dc.init(folder, task, out=tmp_path / "study.toml")
    text = study.read_text()
    assert len(changes) <= 5
    for opening, line in changes.items():
        text, count = re.subn(rf"(?m)^{opening}\b.*", line, text)
        assert count == 1
    study.write_text(text)
    return study


def from_sql(folder, query):
    with duckdb.connect() as database:
        for file in folder.glob("*.csv*"):
            database.read_csv(str(file)).create_view(file.name.partition(".")[0])
        database.sql("FROM admissions JOIN patients USING (subject_id) WHERE anchor_age >= 25").create_view(
            "adults"
        )
        return database.sql(query).pl()


def labels_of(study):
    data = build_cohort(load_study(study))
    cohort = data.cohort
    rows = np.flatnonzero(cohort.follow_up.is_followed)
    ids = pl.Series("id", cohort.ids[cohort.point_subjects[rows]].tolist())
    return pl.DataFrame([ids, data.point_clock(rows), pl.Series("label", cohort.labels[rows])]).sort(
        "id", "time"
    )


def test_length_of_stay_with_history_and_comorbidity(folder, tmp_path):
    data = prepare(load_study(drafted(folder, "stay", ADULTS, tmp_path)))
    stays = data.admissions.stays
    found = stays.columns.select("earlier stays", "diagnosis: heart failure (earlier)").with_columns(
        id=data.admissions.ids, days=stays.days, died=stays.died
    )
    expected = from_sql(
        folder,
        """
        SELECT count(DISTINCT e.hadm_id) AS "earlier stays",
            (count(*) FILTER (CASE icd_version
                WHEN 9 THEN regexp_matches(icd_code, '^(428|425[4-9]|39891|402[019]1|404[019][13])')
                ELSE regexp_matches(icd_code, '^(I50|I43|I42[05-9]|I099|I110|I13[02]|I255|P290)')
            END) > 0)::int AS "diagnosis: heart failure (earlier)",
            s.hadm_id::text AS id, epoch(s.dischtime - s.admittime) / 86400 AS days,
            s.hospital_expire_flag = 1 AS died
        FROM adults s LEFT JOIN admissions e ON e.subject_id = s.subject_id AND e.dischtime <= s.admittime
        LEFT JOIN diagnoses_icd d ON d.hadm_id = e.hadm_id GROUP BY id, days, died
        """,
    )
    assert_frame_equal(found.sort("id"), expected.sort("id"), check_dtypes=False)
    assert "diagnosis: Charlson index" in data.final.stays.columns


def test_readmission_within_30_days(folder, tmp_path):
    expected = from_sql(
        folder,
        """
        SELECT hadm_id::text AS id, dischtime AS time, EXISTS (
            FROM admissions n WHERE n.subject_id = s.subject_id
                AND n.admittime > s.dischtime AND n.admittime <= s.dischtime + INTERVAL 30 DAY
        )::int AS label
        FROM adults s
        WHERE hospital_expire_flag = 0 AND (dod IS NULL OR dod > dischtime::date) AND NOT EXISTS (
            FROM admissions o WHERE o.subject_id = s.subject_id
                AND o.admittime <= s.dischtime AND o.dischtime > s.dischtime
        ) ORDER BY id
        """,
    )
    study = drafted(folder, "risk", READMISSION, tmp_path)
    assert_frame_equal(labels_of(study), expected, check_dtypes=False)
    assert expected["label"].sum() > 40


def test_creatinine_doubling_each_morning(folder, tmp_path):
    expected = from_sql(
        folder,
        """
        WITH results AS (
            SELECT s.hadm_id, storetime, valuenum::decimal(9, 3) AS result,
                first(result) OVER earlier AS first, first(storetime) OVER earlier AS began
            FROM adults s JOIN labevents l ON l.subject_id = s.subject_id AND itemid = 50912
                AND valuenum IS NOT NULL AND storetime BETWEEN admittime AND dischtime
            WINDOW earlier AS (PARTITION BY s.hadm_id ORDER BY storetime, valuenum)
        ), doubled AS (
            SELECT hadm_id, min(storetime) AS doubled FROM results
            WHERE result >= 2 * first AND storetime > began GROUP BY ALL
        ), mornings AS (
            SELECT *, unnest(range(admittime::date + INTERVAL 8 HOUR, dischtime, INTERVAL 1 DAY)) AS time
            FROM adults
        )
        SELECT hadm_id::text AS id, time, coalesce(doubled <= time + INTERVAL 48 HOUR, false)::int AS label
        FROM mornings LEFT JOIN doubled USING (hadm_id)
        WHERE time >= admittime AND time < coalesce(doubled, dischtime) ORDER BY id, time
        """,
    )
    assert_frame_equal(labels_of(drafted(folder, "risk", DOUBLING, tmp_path)), expected, check_dtypes=False)
    assert expected["label"].sum() > 10


def test_the_drafted_stay_model_finds_the_planted_effect(tmp_path):
    """Heart failure is only ever coded at discharge, so it shows from a patient's second stay."""
    tables = separate_tables(3_000, seed=1)
    run = dc.fit(drafted(tables.export(tmp_path / "tables"), "stay", {}, tmp_path), jobs=1)
    predictions = run.predict(admissions=tables.admissions, join=tables.patients, codes=tables.diagnoses_icd)
    returning = tables.admissions.filter(~pl.col("subject_id").is_first_distinct())
    weak = tables.diagnoses_icd.filter(pl.col("icd_code").is_in(["42822", "I5022"]))["subject_id"]
    days = returning.with_columns(id=pl.col("hadm_id").cast(str)).join(predictions, on="id")
    is_weak = days["subject_id"].is_in(weak.implode())
    theirs, others = (days["expected_days"].filter(rows).mean() for rows in (is_weak, ~is_weak))
    assert theirs / others == pytest.approx(HEART_FAILURE_STAYS, rel=0.12)


def test_at_discharge_a_stays_own_codes_and_ending_are_known(simulated, tmp_path):
    changes = READMISSION | {"# include": "include = { home = \"discharge_location = 'HOME'\" }"}
    cohort = build_cohort(load_study(drafted(simulated, "risk", changes, tmp_path))).cohort
    assert {"diagnosis: heart failure", "diagnosis: L89", "days of this stay"} <= set(cohort.baseline_names)


def test_named_files_are_linked_too_whatever_they_are_called(hospital, tmp_path):
    tables = hospital.tables
    stays = tables.admissions.rename({"subject_id": "mrn", "hadm_id": "encounter_id"})
    drugs = stays.select("encounter_id", medication=pl.lit("Aspirin"), given_at="admittime", dose=100)
    files = {
        "a.parquet": tables.patients.rename({"subject_id": "patient_id"}),
        "b.parquet": tables.diagnoses_icd.select(encounter_id="hadm_id", dx="icd_code"),
        "c.parquet": stays,
        "d.parquet": pl.concat([drugs, drugs.with_columns(medication=pl.lit("Heparin"))]),
    }
    files["e.parquet"] = stays.select(
        "encounter_id", unit=pl.lit("ICU"), intime="admittime", outtime="dischtime"
    )[:99]
    for name, table in files.items():
        table.write_parquet(tmp_path / name)
    for task, section in (("stay", "admissions"), ("risk", "subjects")):
        study = dc.init([tmp_path / name for name in files], task, out=tmp_path / f"{task}.toml")
        keys = read_keys(study)
        assert keys[section]["path"].endswith("c.parquet") and "measurements" not in keys
        assert [join["on"] for join in keys[section]["join"]] == [{"mrn": "patient_id"}]
        assert [(one["name"], one["code"], one.get("time")) for one in keys["codes"]] == [
            ("diagnosis", "dx", None),
            ("drug", "medication", "given_at"),
        ]
        assert "diagnosis: heart failure (earlier)" in str(dc.check(study))


def test_the_measurements_that_a_stay_draft_offers_work(hospital, simulated, tmp_path):
    study = drafted(simulated, "stay", ADULTS, tmp_path)
    used, mark, offered = study.read_text().partition("# [measurements]")
    study.write_text(used + re.sub(r"(?m)^# ", "", mark + offered) + '[model]\nname = "logistic"\n')
    run, tables = dc.fit(study, out=tmp_path / "run", jobs=1), hospital.tables
    assert "diagnosis: Charlson index" in (tmp_path / "run/model/model.json").read_text()
    join = [tables.patients, tables.d_labitems]
    days = dc.load(tmp_path / "run").predict(
        tables.labevents, admissions=tables.admissions, join=join, codes=tables.diagnoses_icd
    )
    young = tables.admissions.join(tables.patients.filter(pl.col("anchor_age") < 25), on="subject_id")
    assert set(days.filter(pl.col("time").is_null())["id"]) == set(young["hadm_id"].cast(str))
    assert set(run.predictions["id"]) <= set(days.drop_nulls("expected_days")["id"])


def test_a_folder_without_tables_stops(tmp_path):
    (tmp_path / "README.txt").write_text("Nothing yet.")
    with pytest.raises(InputError, match="holds 0 tables"):
        dc.init(tmp_path, "stay", out=tmp_path / "study.toml")
