"""History, codes and joined columns count only from when they were known."""

from collections import Counter
from datetime import datetime

import duckdb
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import decursus as dc
from decursus.cohort.build import build_cohort
from decursus.errors import DataWarning, InputError
from decursus.notices import collecting
from decursus.stay.data.preparation import prepare
from decursus.study.load import load_study

pytestmark = pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")


def inputs(study):
    """What a fit would learn from, by id."""
    study = load_study(study)
    if study.task == "stay":
        data = prepare(study)
        columns = data.admissions.stays.columns.select(data.final.stays.columns.columns)
        return columns.with_columns(id=data.admissions.ids).sort("id")
    cohort = build_cohort(study).cohort
    columns = pl.DataFrame(cohort.baseline, list(cohort.baseline_names), orient="row").fill_nan(None)
    return columns.with_columns(id=pl.Series(cohort.ids.tolist())).sort("id")


@pytest.mark.parametrize("task", ["stay", "risk"])
def test_history_and_codes_equal_those_from_sql(hospital, task):
    with duckdb.connect() as database:
        database.register("stays", hospital.tables.admissions.to_arrow())
        database.register("codes", hospital.tables.diagnoses_icd.to_arrow())
        expected = database.sql("""
            SELECT s.hadm_id::text AS id, count(DISTINCT e.hadm_id) AS "earlier stays",
                epoch(s.admittime - max(e.dischtime)) / 86400 AS "days since last stay",
                epoch(max(e.dischtime) - max(e.admittime)) / 86400 AS "days of last stay",
                count(*) FILTER (icd_code LIKE 'I50%') > 0 AS "icd_code: I50 (earlier)",
                count(*) FILTER (icd_code LIKE '428%') > 0 AS "icd_code: ICD-9 428 (earlier)",
                (count(*) FILTER (icd_code IN ('42822', 'I5022')) > 0)::int
                    + (count(*) FILTER (icd_code IN ('25000', 'E119')) > 0)::int
                    + 2 * (count(*) FILTER (icd_code IN ('5853', 'N183')) > 0)::int
                    AS "icd_code: Charlson index",
                count(DISTINCT icd_version || left(icd_code, 3)) AS "icd_code: Count of codes (earlier)"
            FROM stays s LEFT JOIN stays e ON e.subject_id = s.subject_id AND e.dischtime <= s.admittime
            LEFT JOIN codes c ON c.hadm_id = e.hadm_id GROUP BY s.hadm_id, s.admittime ORDER BY 1
        """).pl()
    found = inputs(hospital.study(task))
    assert_frame_equal(found.select(expected.columns), expected.cast({pl.Boolean: int}), check_dtypes=False)
    assert "dod" not in found and {"gender", "anchor_age"} <= set(found.columns)


def test_this_stays_discharge_codes_change_no_prediction(hospital, run):
    stays, codes = hospital.tables.admissions, hospital.tables.diagnoses_icd
    last = stays.filter(pl.col("admittime") == pl.col("admittime").max().over("subject_id"))
    planted = last.select("subject_id", "hadm_id", seq_num=9, icd_code=pl.lit("I5022"), icd_version=10)
    others = codes.join(last, on="hadm_id", how="anti")
    before = hospital.predict(run)
    assert_frame_equal(
        hospital.predict(run, codes=pl.concat([others, planted], how="vertical_relaxed")), before
    )
    assert not hospital.predict(run, codes=codes.clear()).equals(before)


def test_later_stays_change_no_prediction(hospital, run):
    """The export of an earlier day: later stays are not in it, and running ones have no end and no codes."""
    day, tables = datetime(2016, 6, 1), hospital.tables
    stays = tables.admissions.filter(pl.col("admittime") < day)
    stays = stays.with_columns(pl.when(pl.col("dischtime") < day).then("dischtime"))
    codes = tables.diagnoses_icd.join(stays.drop_nulls("dischtime"), on="hadm_id", how="semi")
    then = hospital.predict(run, admissions=stays, codes=codes)
    assert stays["dischtime"].has_nulls()
    assert_frame_equal(then, hospital.predict(run).join(then, on="id", how="semi"))


def test_a_date_of_death_changes_no_prediction(hospital, run):
    people = hospital.tables.patients
    for changed in (people.drop("dod"), people.with_columns(dod=pl.date(2013, 1, 1))):
        assert_frame_equal(hospital.predict(run, join=changed), hospital.predict(run))


@pytest.mark.parametrize("task", ["stay", "risk"])
def test_other_words_for_a_later_death_are_left_out_too(hospital, task):
    dead = pl.col("dod").is_not_null()
    people = hospital.tables.patients.with_columns(
        deceased=dead.cast(int),
        age_at_death=pl.when(dead).then(pl.col("anchor_age") + 3),
        vital_status=pl.when(dead).then(pl.lit("Dead")).otherwise(pl.lit("Alive")),
        last_contact=pl.date(2030, 1, 1) + pl.duration(days="anchor_age"),
    )
    found = inputs(hospital.study(task, join=[{"path": people, "on": "subject_id"}]))
    assert set(found.columns) & set(people.columns) == {"gender", "anchor_age"}


def test_a_stay_of_one_date_is_not_its_own_earlier_stay(hospital):
    stays = hospital.tables.admissions.with_columns(pl.col("admittime").dt.date()).unique(
        "subject_id", keep="first"
    )
    is_brief = pl.col("hadm_id") % 3 == 0
    ended = pl.when(is_brief).then("admittime").otherwise(pl.col("dischtime").dt.date())
    data = prepare(load_study(hospital.study("stay", path=stays.with_columns(dischtime=ended))))
    added = data.admissions.added
    assert added.column("earlier stays").max() == 0
    assert added.column("icd_code: Charlson index").max() == 0


@pytest.mark.parametrize("tie", [{"id": "hadm_id"}, {"patient": "subject_id"}])
def test_a_timed_code_counts_from_its_time(hospital, tie):
    stays = hospital.tables.admissions.filter(pl.col("dischtime") - pl.col("admittime") > pl.duration(days=2))
    hours = pl.col("hadm_id") % 40
    drugs = stays.select(
        "subject_id",
        "hadm_id",
        drug=pl.lit("Furosemide"),
        given=pl.col("admittime") + pl.duration(hours=hours),
    )
    study = hospital.study("risk", [{"path": drugs, "code": "drug", "time": "given", **tie}], path=stays)
    found = inputs(study | {"prediction": {"at": "24 hours"}})
    expected = stays.sort("hadm_id").select(
        own=(hours <= 24) & ((pl.col("admittime") + pl.duration(hours=hours)).dt.time() != pl.time(0)),
        earlier=pl.col("admittime") > pl.col("admittime").min().over("subject_id"),
    )
    assert (found["drug: furosemide"] == expected["own"]).all()
    assert (found["drug: furosemide (earlier)"] == expected["earlier"]).all()
    assert "drug: Charlson index" not in found


@pytest.mark.parametrize("task", ["stay", "risk"])
def test_flags_are_chosen_on_training_patients_and_none_is_rare(hospital, task, tmp_path):
    stays = hospital.tables.admissions.with_columns(site=pl.col("subject_id") % 4 == 0)
    few = stays.filter(~pl.col("site"))["subject_id"].unique(maintain_order=True)[:9].implode()
    code = pl.when("site").then(pl.lit("Q900")).when(pl.col("subject_id").is_in(few)).then(pl.lit("B200"))
    codes = stays.select(
        "hadm_id", code=code.otherwise(pl.when(pl.col("hadm_id") % 2 == 0).then(pl.lit("J189")))
    )
    study = hospital.study(
        task, [{"path": codes, "id": "hadm_id", "code": "code", "known": "at admission"}], path=stays
    )
    study["validation"] = {"column": "site", "held_out": [True]}
    assert {name for name in inputs(study).columns if name.startswith("code: ")} == {
        "code: Charlson index",
        "code: Count of codes",
        "code: Count of codes (earlier)",
        "code: J18",
        "code: J18 (earlier)",
    }
    if task == "risk":
        dc.fit(study, out=tmp_path / "run", jobs=1)
        shared = (tmp_path / "run/model/model.json").read_text() + (tmp_path / "run/results.json").read_text()
        assert "J18" in shared and not any(word in shared for word in ("Q90", "B20", "HIV"))


def test_a_file_of_newcomers_only_is_pointed_out(hospital, run):
    firsts = hospital.tables.admissions.unique("subject_id", keep="first")
    with pytest.warns(DataWarning, match="add their patients' earlier stays"):
        hospital.predict(run, admissions=firsts)


def test_the_methods_say_when_codes_counted(run):
    assert "Codes counted only once they were known (icd_code, at discharge)" in run.report.html


def test_history_needs_a_patient(hospital):
    stays = hospital.tables.admissions.drop("subject_id")
    with pytest.raises(InputError, match="`history` needs `patient`"):
        dc.check(hospital.study("stay", path=stays, patient=None, join=[]))


@pytest.mark.parametrize("task", ["stay", "risk"])
def test_codes_without_a_flag_are_counted_from_when_they_are_known(task):
    random = np.random.default_rng(0)
    stays = pl.DataFrame(
        {"id": range(600), "days": random.exponential(5, 600), "died": random.random(600) < 0.3}
    ).with_columns(admitted=datetime(2023, 1, 1, 9) + pl.duration(days="id"))
    names = [f"I{number}.{last}" for number in range(20, 60) for last in (0, 1)]
    codes = pl.DataFrame(
        {
            "id": random.integers(0, 600, 4000),
            "icd": random.choice(names, 4000),
            "late": random.random(4000) < 0.3,
        }
    ).join(stays.select("id", "admitted"), on="id")
    codes = codes.with_columns(at=pl.col("admitted") + pl.duration(hours=2 * pl.col("late").cast(int) - 1))
    listed = {"path": codes, "name": "dx", "id": "id", "code": "icd", "time": "at", "max_flags": 5}
    table = {"path": stays, "id": "id", "exclude": []}
    keys = {
        "stay": {"admissions": table, "outcome": {"length": "days", "admitted": "admitted"}},
        "risk": {"subjects": table | {"start": "admitted"}, "outcome": {"column": "died"}},
    }
    with collecting() as said:
        found = inputs({"task": task, "codes": [listed]} | keys[task])
    known = {(str(id), icd[:3]) for id, icd, late in codes["id", "icd", "late"].rows() if not late}
    counts = Counter(id for id, _ in known)
    assert found["dx: Count of codes"].to_list() == [counts[id] for id in found["id"]]
    assert sum("max_flags" in text for text in said.notices) == 1
