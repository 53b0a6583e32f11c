"""How and when stays ended, in exports as hospitals make them."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import decursus as dc
from decursus.simulate.admissions import FIRST_DAY, exported, steady_hospital
from decursus.stay.data.preparation import prepare
from decursus.study.load import load_study

DATED = {"admitted": "admitted", "discharged": "discharged"}
STATUS = DATED | {"status": "left", "died": ["death"], "as_of": date(2022, 1, 1)}
ROW = pl.int_range(pl.len())
DAYS = (pl.col("discharged") - pl.col("admitted")).dt.total_minutes() / 1440
WITH_RUNNING = exported(steady_hospital(5, 365, 800), "admitted", 365).with_columns(
    left=pl.when(pl.col("discharged").is_null())
    .then(pl.lit("inpatient"))
    .otherwise(pl.when(ROW % 20 == 0).then(pl.lit("death")).otherwise(pl.lit("home")))
)
ENDED = WITH_RUNNING.drop_nulls()
LENGTHS = ENDED.select("age", "ward", length=DAYS.ceil().cast(int))


def study_of(table, outcome, **more):
    admissions = {"path": table, "exclude": [], **more.pop("admissions", {})}
    return {"task": "stay", "admissions": admissions, "outcome": outcome, "validation": {"test": 0}, **more}


def read(table, outcome, **more):
    """The stays in the table's order, and how many were left out for each reason."""
    admissions = prepare(load_study(study_of(table, outcome, **more))).admissions
    removed = {step.step: step.removed for step in admissions.flow[1:]}
    return admissions.stays.take(np.argsort(admissions.places)), removed


def where(table, rows, **values):
    return table.with_columns(
        pl.when(rows).then(pl.lit(value)).otherwise(name).alias(name) for name, value in values.items()
    )


@pytest.mark.parametrize("value", ["deceased", "Expired in hospital", "Óbito"])
def test_an_unlisted_death_stops_until_it_is_listed(value):
    table = where(ENDED, ROW % 50 == 1, left=value)
    with pytest.raises(dc.InputError, match=f"`left`.*`{value}`.*`died`"):
        dc.check(study_of(table, STATUS))
    deaths = (table["left"] != "home").sum()
    assert read(table, STATUS | {"died": ["death", value]})[0].died.sum() == deaths
    assert read(table, STATUS | {"alive": [value]})[0].died.sum() == (table["left"] == "death").sum()


@pytest.mark.parametrize("value", ["inpatient", "Still a patient", "30"])
def test_an_unlisted_status_of_running_stays_stops_until_it_is_censored(value):
    table = WITH_RUNNING.with_columns(pl.col("left").replace("inpatient", value))
    with pytest.raises(dc.InputError, match=f"`{value}`.*`censored`"):
        dc.check(study_of(table, STATUS))
    assert (~read(table, STATUS | {"censored": [value]})[0].ended).sum() == len(table) - len(ENDED)


@pytest.mark.parametrize(
    "value", ["Inpatient Rehabilitation Facility", "Inpatient", "transferred", "unknown", None]
)
def test_a_stay_with_a_discharge_date_has_ended_wherever_the_patient_went(value):
    stays, removed = read(where(ENDED, DAYS < 2, left=value), STATUS)
    assert (stays.ended.sum(), removed) == (len(ENDED), {})


def test_a_blank_status_beside_a_length_counts_too():
    table = where(ENDED, DAYS < 2, left=None).select("left", "age", length=DAYS)
    assert read(table, {"length": "length", "status": "left", "died": ["death"]})[0].ended.sum() == len(ENDED)


@pytest.mark.parametrize("no_date", [None, datetime(2099, 12, 31), datetime(1900, 1, 1)])
@pytest.mark.parametrize("outcome", [STATUS, STATUS | {"as_of": None}])
def test_a_lost_discharge_date_is_no_running_stay(no_date, outcome):
    stays, removed = read(where(ENDED, ROW % 33 == 7, discharged=no_date), outcome)
    kept = ENDED.filter(ROW % 33 != 7)
    assert removed == {"Ended, but with no discharge date": len(ENDED) - len(kept)}
    assert stays.days == pytest.approx(kept.select(DAYS).to_series().to_numpy())


@pytest.mark.parametrize("no_date", [datetime(1900, 1, 1), datetime(1800, 1, 1), datetime(9999, 12, 31)])
def test_a_placeholder_admission_is_left_out_and_counted(no_date):
    stays, removed = read(where(ENDED, ROW % 50 == 0, admitted=no_date), STATUS)
    assert removed == {"No admission date": len(ENDED[::50])}
    assert stays.days.max() < 100


@pytest.mark.parametrize("status", [{}, {"status": "dead", "died": [1]}])
def test_where_no_status_tells_recent_blanks_are_running_and_old_ones_lost(status):
    table = where(WITH_RUNNING, (ROW % 33 == 7) & (ROW < 600), discharged=None)
    table = table.with_columns(dead=(pl.col("left") == "death").cast(int)).drop("left")
    stays, removed = read(table, DATED | {"as_of": date(2022, 1, 1)} | status)
    assert (~stays.ended).sum() == len(WITH_RUNNING) - len(ENDED)
    assert sum(removed.values()) == len(range(7, 600, 33))


def test_one_patient_who_really_has_been_in_all_year_stays():
    stays, removed = read(where(WITH_RUNNING, ROW == 3, discharged=None), DATED | {"as_of": date(2022, 1, 1)})
    assert (stays.days[3] > 360, stays.ended[3], removed) == (True, False, {})


def test_placeholders_scattered_through_the_year_need_no_as_of():
    stays, removed = read(where(ENDED, ROW % 50 == 0, discharged=datetime(2099, 12, 31)), DATED)
    assert removed == {"No discharge date": len(ENDED[::50])}
    assert stays.ended.all()
    with pytest.raises(dc.InputError, match="`as_of`"):
        dc.check(study_of(WITH_RUNNING, DATED))


@pytest.mark.parametrize("as_of", [date(2021, 1, 24), date(2021, 1, 25)])
@pytest.mark.parametrize("whole_days", [False, True])
def test_as_of_may_be_the_last_day_in_the_export_or_the_morning_after(as_of, whole_days):
    table = exported(steady_hospital(4, 24, 800, whole_days=whole_days), "admitted", 24)
    stays, _ = read(table, DATED | {"as_of": as_of})
    running = table.filter(pl.col("discharged").is_null())["admitted"]
    so_far = (FIRST_DAY + timedelta(24 - whole_days) - running).dt.total_minutes() / 1440
    assert stays.days[~stays.ended] == pytest.approx(so_far.to_numpy(), abs=0.05)


@pytest.mark.filterwarnings("ignore:No column predicts")
def test_a_transfer_ends_the_stay_in_a_draft_and_in_the_days_predicted(tmp_path):
    random = np.random.default_rng(0)
    moved = pl.Series(random.random(3_000) < 0.3)
    table = pl.DataFrame({"ward": ["a", "b"] * 1_500, "los": random.gamma(2, 4.4, 3_000).round(1)})
    left = pl.when(moved & (pl.col("ward") == "b")).then(pl.lit("transferred")).otherwise(pl.lit("home"))
    where(table.with_columns(disposition=left), ROW % 40 < 2, disposition="died").write_csv(
        tmp_path / "a.csv"
    )
    dc.init(tmp_path / "a.csv", task="stay", out=tmp_path / "study.toml")
    days = dc.fit(tmp_path / "study.toml", jobs=1).predict(admissions=table.head(2))["expected_days"]
    assert days.to_list() == pytest.approx([8.8, 8.8], rel=0.05)
    outcome = {"length": "los", "status": "disposition", "died": ["died"], "censored": ["transferred"]}
    with pytest.warns(dc.DataWarning, match="a transfer ends the stay"):
        dc.check(study_of(str(tmp_path / "a.csv"), outcome))


@pytest.mark.parametrize("written", ["12 +", "12+", ">12", ">= 12"])
def test_an_open_ended_length_is_censored(written):
    long = (LENGTHS["length"] >= 12).to_numpy()
    table = LENGTHS.with_columns(
        pl.when(pl.Series(long)).then(pl.lit(written)).otherwise(pl.col("length").cast(str)).alias("length")
    )
    stays, _ = read(table, {"length": "length"})
    assert (stays.ended == ~long).all()
    assert stays.days.tolist() == LENGTHS["length"].clip(0, 12).to_list()


@pytest.mark.parametrize("code", [999, 9999, -1, -999])
def test_a_code_for_an_unknown_length_is_as_if_blank(code):
    stays, removed = read(where(LENGTHS, ROW % 40 == 0, length=code), {"length": "length"})
    assert removed == {"No length of stay": len(LENGTHS[::40])}
    assert stays.days.tolist() == LENGTHS.filter(ROW % 40 != 0)["length"].to_list()


@pytest.mark.parametrize(
    ("name", "unit", "factor"), [("offset", "minutes", 1440), ("los_hours", "hours", 24)]
)
def test_lengths_that_are_not_days_need_their_unit(name, unit, factor):
    table = LENGTHS.select("age", (pl.col("length") * factor).alias(name), zero=0)
    for outcome in ({"length": name}, {"admitted": "zero", "discharged": name}):
        with pytest.raises(dc.InputError, match=f"row 1, column `{name}`.*`time_unit`"):
            dc.check(study_of(table, outcome))
        assert read(table, outcome, time_unit=unit)[0].days == pytest.approx(LENGTHS["length"].to_numpy())


def test_very_long_stays_are_read_once_they_are_said_to_be_in_days():
    table = LENGTHS.with_columns(pl.col("length") * 100)
    assert read(table, {"length": "length"}, time_unit="days")[0].days.min() == 100
    assert read(table.rename({"length": "days"}), {"length": "days"})[0].days.min() == 100


def test_a_stay_may_span_the_hour_in_which_the_clocks_go_back():
    def with_stay(start, end):
        return where(
            ENDED, ROW == 3, admitted=datetime(2021, 10, 31, *start), discharged=datetime(2021, 10, 31, *end)
        )

    for start, end in (((1, 50), (1, 20)), ((2, 40), (2, 10))):
        assert read(with_stay(start, end), DATED)[0].days[3] == pytest.approx(0.5 / 24)
    with pytest.raises(dc.InputError, match=r"row 4.*negative"):
        dc.check(study_of(with_stay((13, 50), (13, 20)), DATED))


def test_dates_with_an_offset_give_whole_days_and_local_weekdays():
    table = pl.DataFrame(
        {
            "admitted": ["2021-03-26T00:00+01:00", "2021-03-22T00:00+01:00"],
            "discharged": ["2021-03-30T00:00+02:00", "2021-03-24T00:00+01:00"],
        }
    )
    stays, _ = read(table, DATED)
    assert stays.days.tolist() == [4, 2]
    assert stays.columns["admitted (weekday)"].to_list() == ["Fri", "Mon"]


def repeated(table):
    """The longer a stay, the more rows it has."""
    days = LENGTHS["length"].to_numpy()
    return table[np.repeat(np.arange(len(table)), 1 + (days > 4) + (days > 8))]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("spell_id", {}),
        ("hadm_id", {"exclude": ["hadm_id"]}),
        ("ref", {"columns": ["age"], "exclude": None}),
        ("n", {"id": "n"}),
    ],
)
@pytest.mark.parametrize(("table", "outcome"), [(LENGTHS, {"length": "length"}), (ENDED, STATUS)])
def test_a_stay_in_several_rows_counts_once_or_stops(table, outcome, name, settings):
    table = table.with_columns((41_000 + ROW).alias(name))
    once, _ = read(table, outcome, admissions=settings)
    stays, removed = read(repeated(table), outcome, admissions=settings)
    assert (stays.days == once.days).all()
    assert list(removed.values()) == [len(repeated(table)) - len(table)]
    with pytest.raises(dc.InputError, match=f"column `{name}`.*differs in `diagnosis`.*QUALIFY"):
        dc.check(study_of(repeated(table).with_columns(diagnosis=ROW % 9), outcome, admissions=settings))


def test_monthly_bills_and_a_patient_with_one_admission_twice_are_noticed():
    bills = repeated(LENGTHS.with_columns(admission_no=ROW)).with_columns(length=1 + ROW % 30)
    joined = repeated(ENDED.with_columns(mrn=ROW // 2)).with_columns(diagnosis=ROW % 9)
    for table, outcome in ((bills, {"length": "length"}), (joined, DATED)):
        with pytest.raises(dc.InputError, match="several rows"):
            dc.check(study_of(table, outcome))


def test_equal_rows_returning_patients_and_copies_of_the_length_are_different_stays(recwarn):
    for table in (
        repeated(LENGTHS),
        LENGTHS.with_columns(mrn=ROW // 3, visit_number=ROW % 30),
        LENGTHS.with_columns(stay_id=ROW, hadm_id=ROW // 2),
        LENGTHS.head(300).with_columns(
            billed_days=pl.col("length") + 1, bill=pl.col("length") * 650 + ROW % 3
        ),
    ):
        assert len(read(table, {"length": "length"})[0]) == len(table)
    assert not recwarn.list
