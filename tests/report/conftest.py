"""Small runs on simulated data whose names try to break out of a page."""

import sys

import polars as pl
import pytest
from awkward import LEVEL, NAME, QUOTED, RARE

import decursus as dc
from decursus.simulate.admissions import hospital_admissions
from decursus.simulate.measurements import hospital

# Firefox's driver needs telnetlib, which Python 3.13 dropped.
collect_ignore = ["test_firefox.py"] if sys.version_info >= (3, 13) else []


def with_rare_level(column):
    return pl.when(pl.int_range(pl.len()) < 4).then(pl.lit(RARE)).otherwise(pl.col(column)).alias(column)


def risk_study(seed):
    simulated = hospital(700, seed)
    study = simulated.study(
        model={"hidden": 8, "heads": 2, "members": 1, "epochs": 2},
        validation={"test": 0.4, "subgroups": [QUOTED]},
    )
    study["measurements"]["path"] = simulated.measurements.with_columns(
        pl.col("test").replace({"creatinine": NAME})
    )
    stays = simulated.stays.with_columns(pl.col("site").replace({"north": LEVEL}))
    study["subjects"]["path"] = stays.with_columns(with_rare_level("site")).rename({"site": QUOTED})
    study["subjects"]["baseline"] = ["age", QUOTED]
    return study


def stay_study(seed):
    table = hospital_admissions(1500, seed).drop_nulls("discharged")
    table = table.with_columns(pl.col("emergency").replace({"yes": LEVEL})).with_columns(
        with_rare_level("emergency")
    )
    table = table.rename({"frailty": NAME, "emergency": QUOTED})
    return {
        "task": "stay",
        "simulated": True,
        "admissions": {
            "path": table,
            "id": "admission",
            "patient": "mrn",
            "columns": [NAME, QUOTED, "age", "sex", "ward", "albumin", "sodium", "wristband"],
        },
        "outcome": {
            "admitted": "admitted",
            "discharged": "discharged",
            "status": "how_left",
            "died": ["death"],
        },
        "selection": {"force": [QUOTED], "compare": {NAME: ["age", "sex"]}},
        "validation": {"subgroups": [QUOTED]},
    }


@pytest.fixture(scope="session")
def studies():
    return {"risk": risk_study, "stay": stay_study}


@pytest.fixture(scope="session")
def runs(studies):
    return {task: dc.fit(study(0)) for task, study in studies.items()}


@pytest.fixture(scope="session")
def pages(runs, studies):
    found = {}
    for task, run in runs.items():
        found[f"{task} report"] = run.report
        found[f"{task} validation"] = dc.validate(run, studies[task](1))
        study = studies[task](0)
        table = study["subjects" if task == "risk" else "admissions"]
        # A usual value has no effect, and so is in no chart.
        level = table["path"][QUOTED].value_counts(sort=True)[1, QUOTED]
        rows = table["path"].filter(pl.col(QUOTED) == level)
        unusual = (rows.filter(pl.col(NAME) > 5) if task == "stay" else rows)[table["id"]].to_list()
        id = run.predictions.filter(pl.col("id").is_in(unusual))["id"][-1]
        found[f"{task} patient"] = run.explain(id, study=study)
    return found
