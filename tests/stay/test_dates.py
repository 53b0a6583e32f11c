"""A date before admission is the time since it, whatever year the patient comes in."""

from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

import decursus as dc
from decursus.stay.data.preparation import prepare
from decursus.study.load import load_study

pytestmark = pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")

DATED = {"admitted": "admitted", "discharged": "discharged"}


def children(first_day, days, rows, seed=0):
    """Simulated. Infants stay 9 days and the others 3, in every year."""
    random = np.random.default_rng(seed)
    admitted = np.datetime64(first_day) + random.integers(0, days, rows)
    age = np.where(random.random(rows) < 0.3, random.uniform(0, 1, rows), random.uniform(1, 17, rows))
    born, left = admitted - (age * 365.25).astype(int), admitted + random.poisson(np.where(age < 1, 9, 3))
    return pl.DataFrame({"id": np.arange(rows), "admitted": admitted, "dob": born, "discharged": left}), age


TABLE, AGE = children("2021-01-01", 1095, 3000)


def study_of(table=TABLE, outcome=DATED, **admissions):
    return {
        "task": "stay",
        "admissions": {"path": table, "id": "id", "exclude": [], **admissions},
        "outcome": outcome,
    }


def inputs(study):
    data = prepare(load_study(study))
    columns = data.admissions.stays.columns.select(data.final.stays.columns.columns)
    return columns[np.argsort(data.admissions.places)]


@pytest.mark.parametrize("settings", [{}, {"exclude": ["admitted"]}, {"trend": True}, {"keep": ["dob"]}])
def test_next_years_toddlers_are_not_taken_for_infants(settings, tmp_path):
    TABLE.write_csv(tmp_path / "stays.csv", date_format="%d/%m/%Y")
    run = dc.fit(study_of(tmp_path / "stays.csv", **settings), jobs=1)
    later, age = children("2024-01-01", 365, 1000, seed=1)
    days = run.predict(admissions=later)["expected_days"].to_numpy()
    assert days[age < 0.8].mean() == pytest.approx(9, rel=0.1)
    assert days[(age > 1.5) & (age < 3)].mean() == pytest.approx(3, rel=0.2)
    # One row cannot show whether its day or its month comes first. This child is 11 months old.
    one = pl.DataFrame({"id": [1], "admitted": ["01/12/2024"], "dob": ["05/01/2024"]})
    typed = one.with_columns(admitted=date(2024, 12, 1), dob=date(2024, 1, 5))
    assert run.predict(admissions=one).equals(run.predict(admissions=typed))


def test_a_study_names_the_date_itself():
    named = {
        "selection": {"force": ["DOB"]},
        "validation": {"subgroups": ["dob"]},
        "labels": {"dob": "Birth"},
    }
    run = dc.fit(study_of() | named, jobs=1)
    assert "years since dob" in run.results["selected"] and "With years since Birth at" in run.report.html
    assert {line["column"] for line in run.results["subgroups"]} == {"dob"}
    assert "years since dob" not in inputs(study_of(exclude=["dob"]))
    assert inputs(study_of())["years since dob"].to_numpy() == pytest.approx(AGE, abs=0.01)


def test_a_later_date_counts_only_if_the_study_vouches_for_it():
    def operated(one_in):
        days = pl.when(pl.col("id") % one_in == 0).then(-73).otherwise(pl.col("id") % 900)
        return TABLE.with_columns(operated=pl.col("admitted") - pl.duration(days=days))

    name = "years since operated"
    assert inputs(study_of(operated(200)))[name].gather([0, 365]).to_list() == [None, 0.9993]
    assert name not in inputs(study_of(operated(4)))
    forced = [study_of(operated(4)) | {"selection": {"force": [one]}} for one in ("operated", name)]
    for study in (study_of(operated(4), keep=["operated"]), *forced):
        assert inputs(study)[name][0] == -0.1999


def test_an_age_does_not_need_the_time_of_admission():
    hours = pl.duration(hours=pl.col("id") % 23 + 1)
    timed = TABLE.with_columns(pl.col("admitted", "discharged").cast(pl.Datetime) + hours)
    run = dc.fit(study_of(timed, exclude=["admitted"]), jobs=1)
    assert run.predict(admissions=timed).equals(run.predict(admissions=TABLE))


def test_with_no_admission_date_a_date_of_birth_is_left_out_unless_kept():
    days = (pl.col("discharged") - pl.col("admitted")).dt.total_days()
    table = TABLE.select("id", "dob", days=days, ward=pl.col("id") % 3)
    run = dc.fit(study_of(table, {"length": "days"}), jobs=1)
    assert "no admission date" in run.results["left_out"]["dob"]
    assert any("no age" in text for text in run.results["notices"])
    assert inputs(study_of(table, {"length": "days"}, keep=["dob"]))["dob"].max() > datetime(2023, 1, 1)
