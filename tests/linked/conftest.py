import pytest

import decursus as dc
from decursus.simulate.separate_tables import separate_tables

LATE = ["deathtime", "discharge_location"]


class Hospital:
    """Studies of a simulated hospital's separate tables, for both tasks."""

    def __init__(self, tables):
        self.tables = tables

    def study(self, task, codes=None, **keys):
        tables = self.tables
        stays = {"path": tables.admissions, "id": "hadm_id", "patient": "subject_id", "history": True}
        stays |= {"exclude": LATE, "join": [{"path": tables.patients, "on": "subject_id"}]} | keys
        coded = {"path": tables.diagnoses_icd, "id": "hadm_id", "code": "icd_code", "known": "at discharge"}
        study = {"task": task, "codes": [coded] if codes is None else codes, "validation": {"test": 0.25}}
        if task == "stay":
            outcome = {"admitted": "admittime", "discharged": "dischtime"}
            outcome |= {"status": "hospital_expire_flag", "died": [1]}
            return study | {"admissions": stays, "outcome": outcome}
        return study | {
            "subjects": {"start": "admittime"} | stays,
            "outcome": {"column": "hospital_expire_flag", "time": "dischtime"},
            "model": {"name": "logistic"},
        }

    def new_data(self, run, admissions=None, join=None, codes=None):
        section = "admissions" if run.study.task == "stay" else "subjects"
        given = {section: admissions, "join": join, "codes": codes}
        own = (self.tables.admissions, self.tables.patients, self.tables.diagnoses_icd)
        return {
            key: table if given[key] is None else given[key] for key, table in zip(given, own, strict=True)
        }

    def predict(self, run, **changed):
        return run.predict(**self.new_data(run, **changed)).sort("id")


@pytest.fixture(scope="session")
def hospital():
    return Hospital(separate_tables(700))


@pytest.fixture(scope="session", params=["stay", "risk"])
def run(request, hospital, tmp_path_factory):
    """Of adults, with history and codes, as it is after saving."""
    folder = tmp_path_factory.mktemp(request.param) / "run"
    study = hospital.study(request.param, include={"adults": "anchor_age >= 18"})
    if request.param == "stay":
        study["selection"] = {"force": ["earlier stays", "icd_code: heart failure (earlier)"]}
    dc.fit(study, out=folder, jobs=1)
    return dc.load(folder)
