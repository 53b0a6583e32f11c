import tomllib
from types import SimpleNamespace

import pytest

import decursus as dc
from decursus.simulate import ward
from decursus.simulate.admissions import EXPORTED, hospital_admissions

COLUMNS = ["age", "ward", "frailty", "emergency"]


@pytest.fixture(scope="session")
def hospital(tmp_path_factory):
    """The demo's wards, with a risk run and a stay run."""
    folder, stays = tmp_path_factory.mktemp("wards"), hospital_admissions().tail(1200)
    risk = tomllib.loads(ward.export(folder, stays, EXPORTED).read_text())
    observations = ward.observations(stays, EXPORTED)
    risk["measurements"]["path"], risk["subjects"]["path"] = observations, stays
    risk["validation"] = {"test": 0}
    outcome = {"admitted": "admitted", "discharged": "discharged", "as_of": EXPORTED, "status": "how_left"}
    stay = {
        "task": "stay",
        "admissions": {"path": stays, "id": "admission", "columns": COLUMNS},
        "outcome": outcome | {"died": ["death"], "censored": ["inpatient"]},
        "validation": {"test": 0},
    }
    return SimpleNamespace(
        folder=folder,
        stays=stays,
        observations=observations,
        studies={"risk": risk, "stay": stay},
        risk=dc.fit(risk, folder / "risk", jobs=1),
        stay=dc.fit(stay, folder / "stay", jobs=1),
    )
