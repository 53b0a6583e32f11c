"""OMOP CDM: against the plain export of one simulated hospital, on worked cases, and on the public sample."""

import shutil
import sqlite3
import zipfile
from contextlib import closing
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from postgres_server import PASSWORD, running_postgres

import decursus as dc
from decursus.cohort.build import build_cohort
from decursus.simulate.measurements import hospital
from decursus.simulate.omop import as_omop, write_omop
from decursus.study.load import load_study
from decursus.tables.omop import cdm, files
from decursus.tables.read import read_table
from decursus.tasks.catalogue import task_of

pytestmark = pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")
QUICK = {"model": {"name": "logistic"}, "validation": {"test": 0.3}}


def omop(path, task="risk", **sections):
    return {"task": task, **sections, "data": {"format": "omop", "path": path, **sections.get("data", {})}}


def both_forms(folder, seed):
    """The CDM's folder, and the hospital's own stays and measurements under the CDM's ids."""
    site = hospital(400, seed, density=0.3)
    tables = as_omop(site)
    number = pl.col("stay", "mrn").str.replace_all(r"\D", "").cast(pl.Int64)
    stays = site.stays.with_columns(number).join(
        tables["visit_occurrence"], left_on="stay", right_on="visit_occurrence_id", how="semi"
    )
    year = pl.col("admitted").dt.year()
    stays = stays.with_columns(age=pl.col("age") + year - year.min().over("mrn"))
    labs = site.measurements.with_columns(pl.col("stay").str.replace_all(r"\D", "").cast(pl.Int64))
    return write_omop(tables, folder), stays, labs.join(stays, on="stay", how="semi")


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return both_forms(tmp_path_factory.mktemp("old"), 0)


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    return both_forms(tmp_path_factory.mktemp("new"), 1)


def assert_same(first, second, column):
    first, second = (frame.sort(pl.col("^(id|time)$")) for frame in (first, second))
    assert first["id"].to_list() == second["id"].to_list() and first[column].std() > 0
    np.testing.assert_allclose(first[column].to_numpy(), second[column].to_numpy(), rtol=1e-6)


def test_risks_equal_those_from_the_plain_export(old, new, tmp_path):
    folder, stays, labs = old
    plain = hospital(5).study(**QUICK)
    plain["measurements"]["path"] = labs
    plain["subjects"] |= {"path": stays, "baseline": ["age", "sex"], "discharged": "last_seen"}
    plain["codes"] = {"path": stays.filter(diabetes="yes"), "id": "stay", "code": "diabetes"}
    plain["codes"] |= {"known": "at admission", "name": "condition"}
    expected = dc.fit(plain, jobs=1)
    dc.fit(omop(folder, prediction={"at": "48 hours"}, **QUICK), tmp_path / "run", jobs=1)
    run = dc.load(tmp_path / "run")
    assert_same(run.predictions, expected.predictions, "risk")
    diagnoses = new[1].filter(diabetes="yes")
    assert_same(run.predict(data=new[0]), expected.predict(new[2], new[1], codes=diagnoses), "risk")
    assert "Diabetes" in run.report.html and str(folder) not in run.report.html
    validated = dc.validate(run, omop(new[0]), jobs=1)
    assert validated.metrics["auroc"]["value"] > 0.7
    assert validated.results["study"]["prediction"]["at"] == "48 hours"
    for given in ({}, {"subjects": stays}):
        with pytest.raises(dc.InputError, match="Give such a folder or archive with --data"):
            run.predict(**given)


@pytest.mark.parametrize("with_measurements", [False, True])
def test_stays_equal_those_from_the_plain_export(old, new, with_measurements):
    folder, stays, labs = old
    course = {"measurements": {}, "prediction": {"at": "48 hours"}, **QUICK} if with_measurements else {}
    sections = {"validation": {"test": 0.3}, **(course or {"selection": {"force": ["age", "sex"]}})}
    plain = sections | {
        "task": "stay",
        "admissions": {"path": stays, "id": "stay", "patient": "mrn", "columns": ["age", "sex", "admitted"]},
        "outcome": {"admitted": "admitted", "discharged": "last_seen", "status": "status", "died": ["died"]},
    }
    if with_measurements:
        plain["measurements"] = hospital(5).study()["measurements"] | {"path": labs}
    run, expected = dc.fit(omop(folder, "stay", codes=[], **sections), jobs=1), dc.fit(plain, jobs=1)
    assert_same(run.predictions, expected.predictions, "expected_days")
    given = {"admissions": new[1], "measurements": new[2] if with_measurements else None}
    for now in (None, "2023-01-10 08:00") if with_measurements else [None]:
        assert_same(run.predict(data=new[0], now=now), expected.predict(**given, now=now), "expected_days")


def fingerprint(study):
    study = load_study(study)
    return task_of(study).prepare(study).fingerprint


def test_every_way_of_storing_the_tables_gives_one_cohort(old, tmp_path, monkeypatch):
    expected = fingerprint(omop(old[0]))
    monkeypatch.setattr(files, "_PIECE_BYTES", 2**16)
    monkeypatch.setattr(cdm, "_PIECE_CELLS", 1000)
    tables = as_omop(hospital(400, 0, density=0.3))
    with closing(sqlite3.connect(tmp_path / "cdm.db")) as database:
        for name, table in tables.items():
            table = table.sample(fraction=1, shuffle=True, seed=0)
            (tmp_path / "parts" / name).mkdir(parents=True)
            for at, part in enumerate(table.iter_slices(table.height // 2 + 1)):
                part.write_parquet(tmp_path / "parts" / name / f"part-{at}.parquet")
            (tmp_path / "tabs").mkdir(exist_ok=True)
            table.rename(str.upper).write_csv(tmp_path / "tabs" / f"{name.upper()}.tsv", separator="\t")
            table.cast({pl.Date: pl.String}).to_pandas().to_sql(name, database)
    archive = shutil.make_archive(tmp_path / "cdm", "gztar", tmp_path, "tabs")
    for path in (tmp_path / "parts", tmp_path / "tabs", archive):
        assert fingerprint(omop(path)) == expected
    in_database = {"format": "omop", "url": f"sqlite:///{tmp_path / 'cdm.db'}"}
    assert fingerprint({"task": "risk", "data": in_database}) == expected
    with pytest.raises(dc.InputError, match=r"holds the table .* twice"):
        dc.check(omop(tmp_path))


@pytest.mark.parametrize("task", ["risk", "stay"])
def test_init_drafts_a_study_that_passes_check(old, tmp_path, task):
    study = dc.init(old[0], task, tmp_path / "study.toml")
    assert "diagnosis: Charlson index" in str(dc.check(study))


def at(day, hour=0):
    return datetime(2020, 3, 1) + timedelta(days=day, hours=hour)


def visit(id, person, start, end, **more):
    ends = {"visit_start_datetime": start, "visit_end_datetime": end}
    dates = {key.removesuffix("time"): time and time.date() for key, time in ends.items()}
    return {"visit_occurrence_id": id, "person_id": person, "visit_concept_id": 9201} | ends | dates | more


def view(folder, section, visits, settings=None, **tables):
    """The rows that a section reads from these tables, which are lists of dicts."""
    born = {"gender_concept_id": 8532, "year_of_birth": 1960, "month_of_birth": 3, "day_of_birth": 5}
    persons = [{"person_id": one, **born} for one in {row["person_id"] for row in visits}]
    tables |= {"visit_occurrence": visits, "person": persons}
    write_omop({name: pl.DataFrame(rows) for name, rows in tables.items()}, folder)
    table = getattr(load_study(omop(folder, **{section: settings or {}})), section)
    rows = read_table(table[0] if isinstance(table, list) else table)
    return pl.DataFrame([rows.raw(name) for name in rows.columns])


@pytest.mark.parametrize("destination", ["discharged_to_concept_id", "discharge_to_concept_id"])
def test_how_each_visit_ended(tmp_path, destination):
    visits = [
        visit(1, 1, at(0, 9), at(3, 15)),  # dies on the day of discharge
        visit(2, 2, at(4, 9), at(5, 15)),  # dies a week after it
        visit(3, 3, at(0, 9), at(3, 8)),  # moves on to the next, and dies there that day
        visit(4, 3, at(3, 9), at(3, 20)),
        visit(5, 4, at(0, 9), at(2, 9), **{destination: 4216643}),
        visit(6, 5, at(0, 9), at(9, 6), visit_type_concept_id=32220),
        visit(7, 6, at(0, 9), at(3, 9), **{destination: 8536}),  # goes home, and dies that night
        visit(8, 7, at(0, 9), at(0, 12), visit_concept_id=9202),
    ]
    deaths = [
        {"person_id": person, "death_date": time.date(), "death_datetime": time}
        for person, time in ((1, at(3)), (2, at(12)), (3, at(3)), (6, at(3, 23)))
    ]
    periods = [
        {"person_id": person, "observation_period_start_date": at(-9), "observation_period_end_date": end}
        for person, end in ((2, at(10)), (6, at(10)))
    ]
    found = view(tmp_path, "subjects", visits, death=deaths, observation_period=periods)
    left = "discharged alive"
    assert found["status"].to_list() == ["died", left, left, "died", "died", "still in", left]
    assert found["age"].to_list() == [59, 60, 59, 59, 59, 59, 59]
    assert found["discharged"].is_null().arg_true().to_list() == [5]
    assert found["died_on"][:2].to_list() == [at(3, 15), at(12)]
    assert found["vital_status", "followed_until"][[1, 6]].rows() == [("alive", at(10)), ("died", at(3, 23))]


def test_a_condition_counts_from_when_it_was_known(tmp_path):
    visits = [
        visit(1, 1, at(0, 9), at(3, 15)),
        visit(2, 1, at(-9, 9), at(-9, 10), visit_concept_id=9202),
        visit(3, 1, at(20, 9), at(21, 9), visit_type_concept_id=32220),
    ]
    cases = {  # visit, date, status
        11: (1, at(0), None),
        12: (1, at(0), 32901),
        13: (2, at(-9), None),
        14: (None, at(0), None),
        15: (None, at(-30), None),
        16: (3, at(20), None),
    }
    keys = ("visit_occurrence_id", "condition_start_date", "condition_status_concept_id")
    conditions = [
        {"person_id": 1, "condition_concept_id": id} | dict(zip(keys, case, strict=True))
        for id, case in cases.items()
    ]
    found = view(tmp_path, "codes", visits, condition_occurrence=conditions)
    assert sorted(found["condition_concept_id", "visit_occurrence_id", "known_from"].rows()) == [
        ("11", "1", at(3, 15)),
        ("12", "1", at(0, 9)),
        ("13", None, at(-9, 10)),
        ("14", "1", at(3, 15)),
        ("15", None, at(-30)),
    ]


def measured(concept, time, value=1.5, **more):
    keys = {"person_id": 1, "measurement_concept_id": concept, "value_as_number": value}
    return keys | {"measurement_date": time.date(), "measurement_datetime": time} | more


def test_measurements_are_named_apart_and_placed_in_their_stay(tmp_path):
    names = {
        1: "Glucose",
        2: "Glucose",
        3: "Culture",
        4: "Positive",
        5: "milligram per deciliter",
        6: "Daily",
    }
    concepts = [
        {"concept_id": id, "concept_name": name, "concept_code": "mg/dL"} for id, name in names.items()
    ]
    measurements = [
        measured(1, at(0, 8), visit_occurrence_id=1, unit_concept_id=5, unit_source_value="mg%"),
        measured(2, at(1, 8), unit_concept_id=0, unit_source_value="mmol/L"),
        measured(3, at(1, 9), None, value_as_concept_id=4),
        measured(0, at(1, 10), measurement_source_value="NA"),
        measured(0, at(1), measurement_source_value="K", measurement_datetime=None),
        measured(9, at(1), measurement_datetime=None, measurement_time="07:30:00"),
        measured(1, at(40, 8)),
        *[measured(6, at(2))] * 20,
    ]
    tables = {"measurement": measurements, "concept": concepts}
    visits, day_end = [visit(1, 1, at(0, 9), at(3, 15))], timedelta(days=1, milliseconds=-1)
    assert set(
        view(tmp_path, "measurements", visits, **tables)["variable", "time", "value", "unit"].rows()
    ) == {
        ("Glucose (code 1)", at(0, 8), "1.5", "mg/dL"),
        ("Glucose (code 2)", at(1, 8), "1.5", "mmol/L"),
        ("Culture", at(1, 9), "Positive", None),
        ("NA (unmapped)", at(1, 10), "1.5", None),
        ("K (unmapped)", at(1) + day_end, "1.5", None),
        ("9", at(1, 7.5), "1.5", None),
        ("Daily", at(2) + day_end, "1.5", None),
    }
    assert at(40, 8) in view(tmp_path, "measurements", visits, {"patient": "person_id"}, **tables)["time"]


def test_a_second_unit_is_converted_and_discharge_codes_change_no_risk(old, tmp_path):
    tables = as_omop(hospital(400, 0, density=0.3))
    creatinine = tables["concept"].filter(concept_name="creatinine")["concept_id"].item()
    is_creatinine = pl.col("measurement_concept_id") == creatinine
    is_molar = is_creatinine & (pl.col("person_id") % 5 == 0)
    tables["measurement"] = tables["measurement"].with_columns(
        value_as_number=pl.col("value_as_number") * pl.when(is_molar).then(88.4).otherwise(1),
        unit_source_value=pl.when(is_molar).then(pl.lit("umol/L")).when(is_creatinine).then(pl.lit("mg/dL")),
    )
    last = tables["visit_occurrence"].sort("visit_start_date").unique("person_id", keep="last")
    fatal = last.join(tables["death"], on="person_id").select(
        "person_id", "visit_occurrence_id", condition_start_date="visit_start_date", condition_concept_id=7
    )
    tables["condition_occurrence"] = pl.concat(
        [tables["condition_occurrence"], fatal], how="diagonal_relaxed"
    )
    clean, changed = (
        build_cohort(load_study(omop(one))).cohort for one in (old[0], write_omop(tables, tmp_path))
    )
    assert changed.baseline_names == clean.baseline_names
    np.testing.assert_array_equal(changed.baseline, clean.baseline)
    np.testing.assert_allclose(changed.values, clean.values, rtol=1e-3)


@pytest.mark.parametrize(
    "outcome",
    [
        {"readmitted": "admitted", "within": "300 days"},
        {"variable": "heart rate", "when": "value > 105", "within": "24 hours"},
        {"within": "7 days"},
    ],
)
def test_other_outcomes_need_only_their_own_keys(old, outcome):
    cohort = build_cohort(load_study(omop(old[0], outcome=outcome, subjects={"history": True}))).cohort
    assert 0.03 < np.nanmean(cohort.labels) < 0.5


def test_only_visits_and_persons_are_needed(old, tmp_path):
    for name in ("person.csv", "visit_occurrence.csv", "death.csv"):
        shutil.copy(old[0] / name, tmp_path)
    assert (
        "The OMOP data has no conditions, so the model uses none." in dc.check(omop(tmp_path, "stay")).notices
    )
    with pytest.raises(dc.InputError, match=r"`measurements = \[\]`"):
        dc.check(omop(tmp_path))
    dc.fit(dc.init(tmp_path, "risk", tmp_path / "study.toml"), tmp_path / "run", jobs=1)
    assert dc.load(tmp_path / "run").predict(data=tmp_path)["risk"].count() == old[1].height


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"data": {"visits": "wards"}}, r"`visits` under \[data\]: list the ids"),
        ({"data": {"visits": 9203}}, r"No visit is of a kind .* has Inpatient Visit \(9201\)"),
        ({"data": {"url": "sqlite:///cdm.db"}}, "either a `path` or a `url`"),
        ({"data": {"cdm_schema": "cdm; --"}}, "`cdm_schema`"),
        ({"subjects": {"path": "stays.csv"}}, "Remove its own `path`"),
        ({"subjects": {"exclude": ["gender"]}}, "`gender` under `exclude` is none of the inputs"),
    ],
)
def test_faults_in_the_study_are_named(old, sections, message):
    with pytest.raises(dc.InputError, match=message):
        dc.check(omop(old[0], **sections))


SAMPLE_STUDIES = [
    {"task": "stay"},
    {
        "task": "risk",
        "data": {"visits": ["emergency", "inpatient"]},
        "measurements": {"patient": "person_id"},
        "outcome": {"readmitted": "admitted", "within": "2 years"},
    },
]


def test_the_public_sample_gives_one_cohort_from_its_zip_and_from_postgres(public_data, need, monkeypatch):
    path = public_data / "omop-synthea27nj.zip"
    monkeypatch.setenv("DECURSUS_DB_PASSWORD", PASSWORD)
    names = ("person", "visit_occurrence", "measurement", "condition_occurrence", "death", "concept")
    types = {"_id": "bigint", "_date": "date", "_datetime": "timestamp", "_number": "numeric", "birth": "int"}
    with running_postgres(need) as url, zipfile.ZipFile(path) as archive:
        import psycopg

        with psycopg.connect(url, password=PASSWORD) as database:
            database.execute("CREATE SCHEMA cdm; CREATE SCHEMA vocabulary")
            for name in (*names, "observation_period"):
                text, table = (
                    archive.read(f"{name.upper()}.csv"),
                    f"cdm.{name}".replace("cdm.concept", "vocabulary.concept"),
                )
                columns = {
                    one: next((kind for end, kind in types.items() if one.endswith(end)), "text")
                    for one in text.splitlines()[0].decode().split(",")
                }
                if name == "concept":
                    columns |= dict.fromkeys(("domain_id", "vocabulary_id", "concept_class_id"), "text")
                database.execute(f"CREATE TABLE {table} ({', '.join(map(' '.join, columns.items()))})")
                with database.cursor().copy(f"COPY {table} FROM STDIN (FORMAT csv, HEADER)") as copy:
                    copy.write(text)
        served = {"path": None, "url": url, "cdm_schema": "cdm", "vocabulary_schema": "vocabulary"}
        for keys in SAMPLE_STUDIES:
            zipped = omop(path, **keys)
            remote = zipped | {"data": zipped["data"] | served}
            assert fingerprint(remote) == fingerprint(zipped)
            assert str(dc.check(remote)) == str(dc.check(zipped))


def test_today_and_beds_read_the_cdm(old, new):
    risk = dc.fit(omop(old[0], **QUICK), jobs=1)
    stay = dc.fit(omop(old[0], "stay", validation={"test": 0}), jobs=1)
    now = new[1]["admitted"].sort()[200] + timedelta(hours=30)
    present = new[1].filter(pl.col("admitted") <= now, pl.col("last_seen") > now)["stay"].cast(pl.String)
    table = dc.today(risk, stay, data=new[0], now=now).table
    assert (
        sorted(table["id"]) == sorted(present) and table["risk"].count() and table["remaining_days"].count()
    )
    assert 0 < dc.beds(stay, data=new[0], now=now)["of_current"][0] <= len(present)


def test_a_faulty_visit_is_named_by_its_id(tmp_path):
    view(tmp_path, "subjects", [visit(5, 1, at(0, 9), at(1, 9)), visit(77, 1, at(9, 9), at(3, 9))])
    with pytest.raises(dc.InputError, match=r"row of visit 77.* gives a negative stay"):
        dc.check(omop(tmp_path, "stay"))
