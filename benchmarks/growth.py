"""CPU time of each command on simulated patients, and on ten times as many. Start-up is not counted.

    python benchmarks/growth.py [CASE ...]

Each case writes its files, and returns the work to be timed. Models are cheap unless they are the point.
"""

# ruff: noqa: E402
from timing import best_of, one_thread, print_table

one_thread()

import logging
import sys
import tempfile
import time
import warnings
from datetime import timedelta
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl

import decursus as dc
from decursus.simulate.admissions import FIRST_DAY
from decursus.simulate.courses import courses
from decursus.simulate.measurements import hospital
from decursus.simulate.omop import as_omop, write_omop
from decursus.simulate.separate_tables import separate_tables
from decursus.simulate.ward import acute_hospital, observations

LOGISTIC = {"name": "logistic", "members": 1}
NO_TEST = {"test": 0}
CHARTED = {"id": "admission", "time": "charted", "variable": "observation", "value": "result"}
LABS = {"id": "hadm_id", "time": "charttime", "variable": "itemid", "value": "valuenum"}
STAYS = {"id": "hadm_id", "patient": "subject_id"}


def written(folder, **tables):
    for name, table in tables.items():
        table.write_csv(folder / f"{name}.csv", datetime_format="%F %T")
    return {name: str(folder / f"{name}.csv") for name in tables}


def fitting(study, folder):
    return partial(dc.fit, study, folder / "run", force=True, jobs=1)


def ward(stays, weeks):
    """The admissions of so many weeks as they are known when those end, and that moment."""
    now, whole = FIRST_DAY + timedelta(weeks=weeks), acute_hospital(weeks, stays / weeks / 7)
    has_left, dies = pl.col("discharged") < now, pl.Series(np.random.default_rng(0).random(len(whole)) < 0.1)
    end = pl.when(~has_left).then(pl.lit("inpatient")).when(dies).then(pl.lit("death"))
    known = {"discharged": pl.when(has_left).then("discharged"), "how_left": end.otherwise(pl.lit("home"))}
    return whole.with_columns(**known), now


def ward_risk(subjects, measurements):
    ends = {"event": "death", "no_event": "home", "censored": "inpatient"}
    return {
        "task": "risk",
        "measurements": {"path": measurements} | CHARTED,
        "subjects": {"path": subjects, "id": "admission", "start": "admitted", "baseline": ["age"]},
        "outcome": {"column": "how_left", "time": "discharged", "within": "3 days"} | ends,
        "prediction": {"at": "every 12 hours"},
        "model": LOGISTIC,
    }


@cache
def ward_runs():
    admissions, now = ward(1_500, weeks=26)
    risk = ward_risk(admissions, observations(admissions, now)) | {"validation": NO_TEST}
    table = {"path": admissions, "id": "admission", "columns": ["age", "ward"]}
    dates = {"admitted": "admitted", "discharged": "discharged", "as_of": now}
    stay = {"task": "stay", "admissions": table, "outcome": dates, "validation": NO_TEST}
    return dc.fit(risk, jobs=1), dc.fit(stay, jobs=1)


def today(patients, folder):
    admissions, now = ward(patients, weeks=2)
    files = written(folder, admissions=admissions, measurements=observations(admissions, now))
    return partial(dc.today, *ward_runs(), **files, now=now, by="ward", out=folder / "page.html", force=True)


def beds(patients, folder):
    admissions, now = ward(patients, weeks=26)
    files = written(folder, admissions=admissions)
    return partial(dc.beds, ward_runs()[1], **files, now=now, by="ward", out=folder / "beds.csv", force=True)


def risk_now(patients, folder):
    admissions, now = ward(patients, weeks=2)
    files = written(folder, subjects=admissions, measurements=observations(admissions, now))
    return partial(ward_runs()[0].predict, **files, now=now)


def stay_now(patients, folder):
    admissions, now = ward(patients, weeks=2)
    return partial(ward_runs()[1].predict, **written(folder, admissions=admissions), now=now)


def alerts(patients, folder):
    admissions, now = ward(patients, weeks=26)
    files = written(folder, subjects=admissions, measurements=observations(admissions, now))
    return fitting(ward_risk(**files) | {"alerts": {"snooze": "1 day"}, "validation": {"test": 0.5}}, folder)


def course_files(patients, folder):
    simulated = courses(patients)
    files = written(folder, admissions=simulated.admissions, measurements=simulated.measurements)
    study = simulated.study(model=LOGISTIC, validation=NO_TEST)
    return study | {section: study[section] | {"path": path} for section, path in files.items()}


def days_left_check(patients, folder):
    return partial(dc.check, course_files(patients, folder))


def days_left_predict(patients, folder):
    run = dc.fit(courses(500).study(model=LOGISTIC, validation=NO_TEST), jobs=1)
    return partial(run.predict, study=course_files(patients, folder))


def init_folder(patients, folder):
    exports = separate_tables(patients).export(folder / "exports")
    return partial(dc.init, exports, "risk", folder / "study.toml", force=True)


def joins_codes_history(patients, folder):
    files = written(folder, **vars(separate_tables(patients)))
    stays = {"path": files["admissions"], "columns": ["anchor_age", "admission_type"], "history": True}
    stays |= {"join": {"path": files["patients"], "on": "subject_id"}, "include": {"old": "anchor_age > 17"}}
    codes = {"path": files["diagnoses_icd"], "id": "hadm_id", "code": "icd_code", "known": "at discharge"}
    dates = {"admitted": "admittime", "discharged": "dischtime"}
    return partial(dc.check, {"task": "stay", "admissions": STAYS | stays, "codes": codes, "outcome": dates})


def readmission(patients, folder):
    files = written(folder, path=separate_tables(patients).admissions)
    subjects = STAYS | files | {"start": "dischtime", "baseline": ["admission_type"]}
    outcome = {"readmitted": "admittime", "within": "30 days", "died_on": "deathtime"}
    return partial(dc.check, {"task": "risk", "subjects": subjects, "outcome": outcome})


def crossing_a_line(patients, folder):
    tables = separate_tables(patients)
    files = written(folder, stays=tables.admissions, labs=tables.labevents.join(tables.d_labitems, "itemid"))
    study = {
        "task": "risk",
        "subjects": STAYS | {"path": files["stays"], "start": "admittime"},
        "measurements": LABS | {"path": files["labs"], "variable": "label"},
        "outcome": {"variable": "Creatinine", "when": "value >= 2 * first", "time": "dischtime"},
        "prediction": {"at": "every 24 hours"},
    }
    return partial(dc.check, study)


def omop(patients, folder):
    data = {"format": "omop", "path": str(write_omop(as_omop(hospital(patients)), folder))}
    return partial(dc.check, {"task": "risk", "data": data})


def hospital_fit(patients, folder, model=LOGISTIC, **validation):
    return fitting(hospital(patients).export(folder, model=model, validation=validation), folder)


CASES = {  # each with its smaller number of patients
    "today": (today, 2_000),
    "beds": (beds, 40_000),
    "risk-now": (risk_now, 5_000),
    "stay-now": (stay_now, 20_000),
    "days-left-check": (days_left_check, 5_000),
    "days-left-predict": (days_left_predict, 3_000),
    "init-folder": (init_folder, 8_000),
    "joins-codes-history": (joins_codes_history, 10_000),
    "readmission": (readmission, 20_000),
    "crossing-a-line": (crossing_a_line, 3_000),
    "omop": (omop, 2_000),
    "score": (partial(hospital_fit, model={"name": "score"}, test=0.3), 4_000),
    "leave-out": (partial(hospital_fit, leave_out="site"), 4_000),
    "profile": (partial(hospital_fit, test=0.5, profile="site"), 4_000),
    "alerts": (alerts, 1_000),
}


def row(name):
    case, patients = CASES[name]
    seconds = []
    for size in (patients, 10 * patients):
        with tempfile.TemporaryDirectory() as folder:
            work = case(size, Path(folder))
            seconds.append(best_of(work, 2, time.process_time))  # the first loads libraries and kernels
    return name, f"{patients:,}", *seconds, seconds[1] / seconds[0]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.getLogger("decursus").setLevel(logging.ERROR)
    header = ["Case", "Patients", "CPU seconds", "With ten times as many", "Ratio"]
    print_table(header, map(row, sys.argv[1:] or CASES))
