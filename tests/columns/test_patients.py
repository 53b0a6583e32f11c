import tomllib

import numpy as np
import polars as pl
import pytest
from small_studies import build, ward

import decursus as dc

DRAW = np.random.default_rng(0)


def visits(name, patients, each):
    who = np.repeat(np.arange(patients), each)
    days = np.ceil(DRAW.lognormal(1.3, 0.9, patients)[who] * DRAW.lognormal(0, 0.4, len(who)))
    return pl.DataFrame({"visit_id": np.arange(len(who)), name: who + 100, "days": days}).with_columns(
        temperature=DRAW.integers(36, 41, len(who)), sex=DRAW.choice(["f", "m"], patients)[who]
    )


def checked(table, **admissions):
    keys = {"task": "stay", "admissions": {"path": table} | admissions, "outcome": {"length": "days"}}
    return {row[0]: row[1] for section in dc.check(keys).sections for row in section.rows if len(row) > 1}


@pytest.mark.parametrize(
    ("name", "patients", "each"),
    [
        ("person_id", 20, 60),
        ("MRD No.", 200, 2),
        ("Patientennummer", 200, 2),
        ("Pat.-Nr.", 10, 60),
        ("id_paciente", 200, 2),
        ("hospital number", 200, 2),  # told by its values: the stays of one number have one sex
    ],
)
def test_the_patient_is_found_and_is_never_a_predictor(tmp_path, name, patients, each):
    table = visits(name, patients, each)
    table.write_csv(tmp_path / "visits.csv")
    draft = tomllib.loads(dc.init(tmp_path / "visits.csv", "stay", tmp_path / "study.toml").read_text())
    assert draft["admissions"]["patient"] == name and "categorical" not in draft["admissions"]
    for settings in ({"exclude": [], "categorical": [name]}, {"columns": [name, "temperature"]}):
        found = checked(table, **settings)
        assert found["Patients"] == patients and found[name] == "It identifies the patient."


def test_a_second_number_for_the_patient_is_no_predictor_either():
    table = visits("mrn", 20, 60).with_columns(nhs_number=pl.col("mrn") * 7)
    assert "identifier" in checked(table, patient="mrn", exclude=[])["nhs_number"]


def test_wards_for_one_sex_are_no_patients():
    assert checked(visits("ward_id", 20, 60), exclude=[])["ward_id"] == "category"


def test_a_risk_baseline_that_lists_the_patient():
    labs, stays = ward()
    stays = stays.with_columns(pl.Series("MRD No.", np.arange(120) % 30))
    cohort = build(labs, stays, subjects={"baseline": ["age", "MRD No."]}).cohort
    assert cohort.baseline_names == ("age",) and len(set(cohort.patients)) == 30
