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


def planted(rows=3000):
    """Simulated. Stays lengthen with the years, and with each of several columns that are often blank."""
    random = np.random.default_rng(0)
    hours = np.sort(random.integers(0, 24 * 1095, rows))
    alone, operated, untested = (random.random(rows) < share for share in (0.2, 0.2, 0.3))
    age = random.uniform(20, 95, rows)
    mean = 3 * np.exp(hours / 24 / 900 + 0.02 * (age - 60) + 0.6 * (1.0 * alone + operated + untested))
    admitted = np.datetime64("2021-01-01T00:00", "ms") + hours * 3_600_000
    return pl.DataFrame(
        {
            "id": np.arange(rows),
            "admitted": admitted,
            "discharged": admitted + (random.gamma(4, mean / 4) * 1440).astype(int) * 60_000,
            "dob": admitted.astype("datetime64[D]") - (age * 365.25).astype(int),
            "home": pl.Series(["lives alone" if one else None for one in alone]),
            "operated": pl.Series(admitted.astype("datetime64[D]") - random.integers(30, 900, rows)).set(
                pl.Series(~operated), None
            ),
            "albumin": pl.Series(random.normal(38, 4, rows).round(1)).set(pl.Series(untested), None),
        }
    )


@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
def test_every_kind_of_column_has_the_effect_that_predict_gives(zone):
    table = planted().with_columns(pl.col(pl.Datetime).dt.replace_time_zone(zone and "UTC"))
    table = table.with_columns(pl.col(pl.Datetime("ms", "UTC")).dt.convert_time_zone(zone or "UTC"))
    run = dc.fit(study_of(table, trend=True), jobs=1)
    is_unusual = pl.col("albumin").is_null() & pl.col("home").is_not_null() & pl.col("operated").is_not_null()
    one = table.filter(is_unusual, pl.col("dob") < date(1945, 1, 1)).tail(1)
    page = run.explain(one["id"][0], admissions=one)
    effects = {line["column"]: line for line in page.effects.to_dicts()}
    assert effects["admitted"]["usual"][:7] in ("2022-06", "2022-07")
    assert float(effects["years since dob"]["usual"]) == pytest.approx(57.5, abs=2)

    earlier = pl.lit(datetime.fromisoformat(effects["admitted"]["usual"])).dt.replace_time_zone(zone)
    shift = earlier.dt.date() - pl.col("admitted").dt.date()
    age = pl.duration(days=round(365.25 * float(effects["years since dob"]["usual"])))
    for name, changed in {
        "admitted": {
            "admitted": earlier,
            "dob": pl.col("dob") + shift,
            "operated": pl.col("operated") + shift,
        },
        "years since dob": {"dob": pl.col("admitted").dt.date() - age},
        "years since operated": {"operated": pl.lit(None, pl.Date)},
        "home": {"home": pl.lit(None, pl.String)},
        "albumin": {"albumin": float(effects["albumin"]["usual"])},
    }.items():
        days = run.predict(admissions=one.with_columns(**changed))["expected_days"][0]
        assert effects[name]["days"] == pytest.approx(page.days["expected_days"] - days, rel=0.01)
        assert effects[name]["days"] > 2
    assert "home: lives alone (usual not recorded)" in page.html

    now = "2023-12-01 08:00" + ("+01:00" if zone else "")
    reasons = " ".join(dc.today(run, admissions=table, now=now).table["reasons"].drop_nulls())
    for named in ("admitted: 2023-11", "years since dob: ", "years since operated: ", "home: lives alone"):
        assert named in reasons
