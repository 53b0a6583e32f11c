"""Columns that follow the discharge or copy an excluded one, and fair columns that look much the same."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest
from small_studies import study, ward

import decursus as dc

N = 1_500
DRAW = np.random.default_rng(0)
WARD = DRAW.choice(["acute", "rehab", "short"], N)
DAYS = np.ceil(DRAW.exponential(1, N) * np.select([WARD == "rehab", WARD == "acute"], [40, 12], 4))
BILL = (300 + 70 * DAYS) * DRAW.lognormal(0, 1.2, N)
STAYS = pl.DataFrame(
    {
        "ward": WARD,
        "sex": DRAW.choice(["f", "m"], N),
        "diagnosis": DRAW.choice(["F20", "F31", "F19", "F32"], N),
        "age": DRAW.integers(18, 90, N),
        "days": DAYS,
    }
)
LEFT, STAY = pl.col("admitted") + pl.duration(days="days"), pl.duration(days="days")

pytestmark = pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")


def dates_within(days):
    return pl.lit(datetime(2022, 1, 1)) + pl.duration(days=pl.Series(np.arange(N) * 7919 % days))


def left_out(keys):
    tables = [table for table in dc.check(keys).sections if "left out" in table.title.lower()]
    return {row[0]: row[1] for table in tables for row in table.rows}


def stay_study(table, admissions=None, **outcome):
    admissions = {"path": table, "exclude": []} | (admissions or {})
    return {"task": "stay", "admissions": admissions, "outcome": {"length": "days"} | outcome}


def late(table, **keys):
    return set(left_out(stay_study(table, admitted="admitted", **keys))) - {"days", "admitted"}


def test_what_follows_the_discharge_date_goes_and_what_follows_the_admission_stays():
    draw = np.random.default_rng(1)

    def marks(date, prefix):
        billed = date + pl.duration(days=pl.Series(30 * (draw.random(N) < 0.15)))
        return {
            f"{prefix} batch": billed.dt.to_string("B%Y%m.DTS") + pl.col("sex"),
            f"{prefix} fiscal month": (date.dt.month() + 8) % 12,
            f"{prefix} weekend": date.dt.weekday() > 5,
            f"{prefix} quarter": date.dt.quarter(),
            f"{prefix} day number": date.dt.epoch("d") - 18_000.5,
        }

    stays = STAYS.with_columns(admitted=dates_within(1_000))
    stays = stays.with_columns(**marks(LEFT, "a"), **marks(pl.col("admitted"), "b"))
    found = left_out(stay_study(stays, admitted="admitted"))
    assert {name for name, why in found.items() if "of discharge" in why} == set(marks(LEFT, "a"))


def test_a_bill_that_comes_an_irregular_while_after_discharge():
    wait = pl.duration(days=pl.Series(np.random.default_rng(1).integers(0, 90, N)))
    stays = STAYS.with_columns(admitted=dates_within(1_000))
    billed, referred = LEFT + wait, pl.col("admitted") - wait
    stays = stays.with_columns(
        month=billed.dt.month(),
        file=billed.dt.to_string("F%Y-%m.txt"),
        batch="B" + (billed.dt.epoch("d") // 30).cast(str),
        referred=referred.dt.month(),
    )
    assert late(stays) == {"month", "file", "batch"}


@pytest.mark.parametrize("period", [365, 90, 31])
def test_one_periods_discharges_keep_ward_sex_and_diagnosis(period):
    stays = STAYS.with_columns(admitted=dates_within(period) - STAY, urgent=(pl.col("age") > 28).cast(int))
    assert late(stays) == set()


def test_a_ward_with_long_stays_or_a_day_for_discharges_is_no_leak():
    new_year = STAYS.with_columns(admitted=dates_within(700))
    until_friday = pl.when(ward="rehab").then((5 - LEFT.dt.weekday()) % 7).otherwise(0)
    assert late(new_year.with_columns(days=pl.col("days") + until_friday)) == set()
    longer = pl.col("days") % 9 + pl.when(ward="rehab").then(45 + pl.col("age") % 20).otherwise(0)
    one_month = STAYS.with_columns(admitted=dates_within(28), days=longer)
    reasons = left_out(stay_study(one_month, admitted="admitted"))
    assert "discharge" not in reasons.get("ward", "")


@pytest.mark.parametrize("latest_arrival", [10.5, 12])
def test_an_end_time_on_the_day_of_admission_goes_and_an_arrival_time_stays(latest_arrival):
    draw = np.random.default_rng(1)
    came, hours = draw.uniform(0.5, latest_arrival, N), draw.uniform(1, 11, N)
    hours += (came > 9) * 0.5  # late arrivals stay a little longer

    def at(hour):
        return pl.col("admitted") + pl.duration(minutes=pl.Series(60 * hour).cast(int))

    visits = STAYS.with_columns(admitted=dates_within(300), days=hours / 24)
    keys = stay_study(visits.with_columns(x=at(came + hours), y=at(came)), admitted="admitted")
    [predictors] = [table for table in dc.check(keys).sections if table.title.startswith("Predictors")]
    assert "follows the end of the stay" in left_out(keys)["x"]
    assert {row[0].split()[-1] for row in predictors.rows} & {"x", "y"} == {"y"}


@pytest.mark.parametrize("names", [("total_cost", "usd_tot"), ("x1", "x2")])
def test_the_bill_in_a_second_currency(names):
    draw = np.random.default_rng(1)
    bills = dict(zip(names, (BILL.round(2), (BILL / draw.uniform(3.8, 5.5, N)).round(2)), strict=True))
    first, second = names
    reasons = left_out(stay_study(STAYS.with_columns(**bills), {"exclude": [first]}))
    assert f"copy of `{first}`" in reasons[second] and set(reasons) == {"days", *names}
    assert second not in left_out(stay_study(STAYS.with_columns(**bills), {"exclude": first, "keep": second}))

    labs, stays = ward()
    stays = stays.with_columns(**{name: values[:120] for name, values in bills.items()})
    reasons = left_out(study(labs, stays, subjects={"baseline": None, "exclude": [first]}))
    assert f"copy of `{first}`" in reasons[second] and len(reasons) == 1


def test_a_copy_in_words_or_with_decimal_commas():
    draw = np.random.default_rng(1)
    went = draw.integers(1, 5, N)
    stays = STAYS.with_columns(
        discharge_type=went,
        description=np.array(["", "home", "hostel", "hospice", "abroad"])[went],
        charges=pl.Series([f"R$ {bill:.2f}".replace(".", ",") for bill in BILL]),
        thousands=BILL / 1_000,
    )
    reasons = left_out(stay_study(stays, {"exclude": ["discharge_type", "charges"]}))
    assert "`discharge_type`" in reasons["description"] and "`charges`" in reasons["thousands"]


def test_a_copy_among_a_wide_tables_variables():
    labs, stays = ward()
    wide = labs.pivot("test", index=["id", "hour"], values="value")
    wide = wide.with_columns(
        bill=BILL[: wide.height], x=BILL[: wide.height] / 4, umol=pl.col("creatinine") * 88
    )
    keys = study(wide, stays, measurements={"variable": None, "value": None, "exclude": ["bill", "umol"]})
    assert list(left_out(keys)) == ["x"]


def test_excluding_one_of_two_early_columns_leaves_the_other():
    stays = STAYS.with_columns(birth_year=2022 - pl.col("age"), unit=pl.col("ward").str.to_uppercase())
    assert set(left_out(stay_study(stays, {"exclude": ["birth_year", "unit"]}))) == {
        "days",
        "birth_year",
        "unit",
    }


def test_a_column_that_tells_much_of_the_outcome_goes_only_if_its_words_agree():
    draw = np.random.default_rng(1)
    died = draw.random(N) < 0.25
    poor = died | (draw.random(N) < 0.1)
    stays = STAYS.with_columns(
        died=died,
        x=np.where(poor, "under 2 months of follow-up", "independent"),
        triage=np.where(poor, "red", "green"),
    )
    assert set(left_out(stay_study(stays, status="died", died=[True]))) == {"days", "died", "x"}

    labs, subjects = ward(600)
    well = (pl.col("status") == "home") & (pl.int_range(600) % 2 == 1)
    subjects = subjects.with_columns(
        x=pl.when(well).then(pl.lit("discharged home")).otherwise(pl.lit("other")), low_band=well
    )
    keys = study(labs, subjects, subjects={"baseline": ["x", "low_band"]})
    with pytest.warns(dc.DataWarning, match="one large group of `low_band`"):
        assert list(left_out(keys)) == ["x"]
