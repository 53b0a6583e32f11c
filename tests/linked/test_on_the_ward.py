"""Separate tables, defined outcomes and `today` together, on a simulated hospital."""

from datetime import datetime

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import decursus as dc
from decursus.simulate.separate_tables import separate_tables

NOW = datetime(2017, 10, 24, 9)
QUICK = {"model": {"name": "logistic", "members": 1}, "validation": {"test": 0}}
DEATH = {"column": "hospital_expire_flag"}
READMISSION = {"readmitted": "admittime", "within": "30 days"}
LABS = {"id": "hadm_id", "time": "charttime", "variable": "itemid", "value": "valuenum"}
TABLES = separate_tables(500)
STAYS = TABLES.admissions
IN_NOW = STAYS.filter(pl.col("admittime") <= NOW, pl.col("dischtime") > NOW)


def risk_run(outcome, stays=STAYS, sections=None, **keys):
    subjects = {"path": stays, "id": "hadm_id", "patient": "subject_id", "start": "admittime"}
    subjects |= {"baseline": ["admission_type"]} | keys
    return dc.fit(
        {"task": "risk", "subjects": subjects, "outcome": outcome} | QUICK | (sections or {}), jobs=1
    )


def ids(table):
    return set(table["id" if "id" in table else "hadm_id"].cast(str))


@pytest.mark.parametrize("outcome", [DEATH, DEATH | {"time": "deathtime"}, READMISSION])
def test_those_who_were_discharged_are_not_in_whatever_the_outcome(outcome):
    assert ids(dc.today(risk_run(outcome), subjects=STAYS, now=NOW).table) == ids(IN_NOW)


def test_a_discharge_under_another_name_can_be_named():
    stays = STAYS.rename({"dischtime": "alta"})
    run = risk_run(DEATH, stays, discharged="alta")
    assert ids(dc.today(run, subjects=stays, now=NOW).table) == ids(IN_NOW)


def test_a_schedule_stops_at_the_discharge_where_only_deaths_have_a_time():
    sections = {"measurements": LABS | {"path": TABLES.labevents}, "prediction": {"at": "08:00"}}
    run = risk_run(DEATH | {"time": "deathtime"}, sections=sections)
    predicted = run.predict(TABLES.labevents, STAYS, now=NOW)
    timed = predicted.join(STAYS.select("dischtime", id=pl.col("hadm_id").cast(str)), on="id")
    assert (timed["time"] < timed["dischtime"]).all()
    assert ids(timed.filter(time=NOW.replace(hour=8))) == ids(IN_NOW)


def test_a_run_that_predicts_from_the_discharge_has_no_ward_round():
    with pytest.raises(dc.InputError, match="predicts from the discharge"):
        dc.today(risk_run(READMISSION, start="dischtime"), subjects=STAYS, now=NOW)


def test_a_risk_run_without_measurements_leaves_them_to_the_stay_run():
    study = {
        "task": "stay",
        "admissions": {"path": STAYS, "id": "hadm_id", "patient": "subject_id", "columns": ["insurance"]},
        "outcome": {"admitted": "admittime", "discharged": "dischtime"},
        "measurements": LABS | {"path": TABLES.labevents},
    }
    runs = risk_run(DEATH), dc.fit(study | QUICK, jobs=1)
    table = dc.today(runs, admissions=STAYS, measurements=TABLES.labevents, now=NOW).table
    assert ids(table.drop_nulls(["risk", "remaining_days"])) == ids(IN_NOW)


@pytest.mark.parametrize("start", ["admittime", "operated"])
def test_readmission_that_is_predicted_during_a_stay_never_sees_its_discharge_codes(start):
    stays = STAYS.with_columns(operated=pl.col("admittime") + pl.duration(hours=2))
    codes = {"path": TABLES.diagnoses_icd, "id": "hadm_id", "code": "icd_code", "known": "at discharge"}
    run = risk_run(READMISSION, stays, {"codes": [codes]}, start=start, history=True)
    last_stays = stays.sort("admittime").unique("subject_id", keep="last")
    uncoded = TABLES.diagnoses_icd.join(last_stays, on="hadm_id", how="anti")
    assert_frame_equal(*(run.predict(subjects=stays, codes=own) for own in (TABLES.diagnoses_icd, uncoded)))


@pytest.mark.filterwarnings("ignore::decursus.DataWarning")
def test_a_list_of_current_patients_lacks_their_history():
    run = risk_run(DEATH, history=True)
    current = STAYS.unique("subject_id", keep="last", maintain_order=True)[:40]
    current = current.with_columns(dischtime=pl.lit(None, pl.Datetime))
    with pytest.raises(dc.InputError, match="Add these patients' earlier stays"):
        run.predict(subjects=current)
    assert run.predict(subjects=current, accept_shift="earlier stays")["risk"].count() == 40
    assert run.predict(subjects=current[:2])["risk"].count() == 2


@pytest.mark.filterwarnings("ignore::decursus.DataWarning")
@pytest.mark.parametrize("task", ["risk", "stay"])
def test_a_schedule_goes_on_only_for_the_censored_stays_that_are_in(task):
    kinds = {0: "transferred", 1: "lost", 2: "inpatient"}
    status = (pl.col("hadm_id") % 40).replace_strict(kinds, default="home")
    stays = STAYS.with_columns(status=pl.when(hospital_expire_flag=1).then(pl.lit("died")).otherwise(status))
    censored, labs = [*kinds.values()], LABS | {"path": TABLES.labevents}
    if task == "risk":
        outcome = {"column": "status", "event": ["died"], "time": "dischtime", "censored": censored}
        run = risk_run(outcome, stays, {"measurements": labs, "prediction": {"at": "08:00"}})
    else:
        table = {"path": stays, "id": "hadm_id", "patient": "subject_id", "columns": ["insurance"]}
        outcome = {"admitted": "admittime", "discharged": "dischtime", "status": "status", "died": ["died"]}
        study = {"task": "stay", "admissions": table, "outcome": outcome | {"censored": censored}}
        run = dc.fit(study | QUICK | {"measurements": labs, "prediction": {"at": "08:00"}}, jobs=1)
    recent = stays.filter(pl.col("admittime").is_between(datetime(2017, 1, 1), NOW))
    data = {"subjects" if task == "risk" else "admissions": recent, "now": NOW}
    data["measurements"] = TABLES.labevents.join(recent, on="hadm_id", how="semi")
    assert {*kinds.values()} <= {*recent["status"]}
    expected = ids(IN_NOW) | ids(recent.filter(status="inpatient"))
    assert ids(run.predict(**data).filter(time=NOW.replace(hour=8))) == expected
    assert ids(dc.today(run, **data).table) == expected
