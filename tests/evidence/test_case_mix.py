"""A worse hospital must stand out by as much, whatever else tells the model which hospital it is."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from planted_hospitals import patients, risk_study, stay_study
from scipy.special import expit

import decursus as dc

pytestmark = pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")
LONG = {"id": "id", "time": "hour", "variable": "test", "value": "value"}


def lines(study):
    return {line["level"]: line for line in dc.fit(study, jobs=1).results["profile"]}


def true_ratio(table, observed, expected):
    ratio = pl.col(observed).sum() / expected.sum()
    is_worse = pl.col("hospital") == "H00"
    return table.filter(is_worse).select(ratio).item() / table.filter(~is_worse).select(ratio).item()


def require_truth(found, truth, within):
    assert found["H00"]["ratio"] == pytest.approx(truth, rel=within)
    assert [found[name]["verdict"] for name in ("H00", "H01")] == ["higher", "as expected"]


@pytest.fixture(scope="module")
def table():
    """Most wards, and most home districts, belong to one hospital."""
    table, random = patients(8000, hospitals=5, worse=2), np.random.default_rng(3)
    own = table["hospital"].to_numpy()
    return table.with_columns(
        ward=np.where(random.random(8000) < 0.25, "acute", own + random.choice(["n", "s"], 8000)).astype(str),
        district=np.where(random.random(8000) < 0.75, own, random.permutation(own)).astype(str),
    )


@pytest.mark.parametrize("hint", ["ward", "district"])
def test_a_column_that_hints_at_the_hospital_explains_nothing_away(table, hint):
    deaths = lines(risk_study(table, ["severity", hint], profile="hospital"))
    require_truth(deaths, true_ratio(table, "died", pl.col("true_risk")), 0.12)
    days = lines(stay_study(table, ["severity", hint], profile="hospital"))
    require_truth(days, true_ratio(table, "days", (0.4 * pl.col("severity")).exp()), 0.08)


@pytest.mark.parametrize("habit", ["charts more often", "has its own test", "has its own name"])
def test_nor_do_its_habits_of_measuring(table, habit):
    random, worse = np.random.default_rng(4), table.filter(hospital="H00")

    def noise(of, test, hour):
        values = random.normal(80, 10, of.height).round()
        return of.select("id", hour=hour, test=pl.lit(test), value=values)

    name = pl.when((pl.col("hospital") == "H00") & (habit == "has its own name")).then(pl.lit("P"))
    records = [noise(table, "pulse", hour) for hour in (4, 8, 12)]
    records = [
        one.with_columns(test=table.select(name.otherwise(pl.lit("pulse"))).to_series()) for one in records
    ]
    records += [noise(worse, "pulse", hour) for hour in (2, 6, 10) if habit == "charts more often"]
    records += [noise(worse, "magnesium", 1)] if habit == "has its own test" else []
    study = risk_study(table, ["severity"], profile="hospital") | {
        "time_unit": "hours",
        "measurements": {"path": pl.concat(records)} | LONG,
        "prediction": {"at": "12 hours"},
        "model": {"name": "trees", "members": 1},
    }
    require_truth(lines(study), true_ratio(table, "died", pl.col("true_risk")), 0.1)


def equal_care(effects, chances_at, count=8000):
    """Only the diagnosis matters. `chances_at` gives some hospitals their own mix, relative to the rest's."""
    table, random = patients(count, hospitals=6), np.random.default_rng(6)
    diagnosis = np.zeros(count, int)
    for name in sorted(table["hospital"].unique()):
        chances, own = chances_at.get(name, chances_at[None]), table["hospital"].to_numpy() == name
        diagnosis[own] = random.choice(len(effects), own.sum(), p=chances / chances.sum())
    return table.with_columns(
        diagnosis=np.char.add("kind ", diagnosis.astype(str)),
        died=1 * (random.random(count) < expit(effects[diagnosis] - 2)),
        days=(random.gamma(2, 2.5, count) * np.exp(0.4 * effects[diagnosis])).round(2),
    )


def test_a_hospital_that_is_sicker_in_many_rare_diagnoses_is_cleared():
    effects = np.random.default_rng(7).normal(0, 0.8, 300)
    table = equal_care(effects, {None: np.ones(300), "H00": np.exp(1.2 * effects)})
    deaths = risk_study(table, ["diagnosis"], profile="hospital") | {"model": {"name": "trees"}}
    for study, within in ((deaths, 0.15), (stay_study(table, ["diagnosis"], profile="hospital"), 0.05)):
        found = lines(study)["H00"]
        assert found["ratio"] == pytest.approx(1, abs=within) and found["verdict"] == "as expected"


def test_a_specialty_ward_cannot_be_judged_and_leaves_the_others_their_case_mix():
    effects, is_rare = np.append(1.5, np.linspace(-1, 1, 9)), np.arange(10) == 0
    mixes = {None: 1.0 * ~is_rare, "H00": 1.0 * is_rare, "H01": ~is_rare * np.exp(1.5 * effects)}
    run = dc.fit(stay_study(equal_care(effects, mixes), ["diagnosis"], profile="hospital"), jobs=1)
    alone, sicker, *_ = run.results["profile"]
    assert alone["low"] < 1 < 4 * alone["low"] < alone["high"]
    assert 0.9 < sicker["low"] < 1 < sicker["high"] < 1.1
    assert any("H00 can hardly be judged" in one for one in run.results["notices"])
    assert (alone["verdict"], sicker["verdict"]) == ("cannot be judged", "as expected")
    assert "H00 cannot be judged" in run.report.html


def test_more_tests_by_the_same_rule_do_not_count_against_a_sicker_hospital():
    """Severity is not recorded, and shows only in how often the pulse is taken."""
    table, random = patients(8000, hospitals=5), np.random.default_rng(8)
    ids = np.repeat(table["id"], 1 + random.poisson(40 * np.exp(0.5 * table["severity"].to_numpy())))
    pulses = {"id": ids, "hour": random.uniform(0, 12, len(ids)), "value": random.normal(80, 10, len(ids))}
    study = risk_study(table, ["age"], profile="hospital") | {
        "time_unit": "hours",
        "measurements": {"path": pl.DataFrame(pulses).with_columns(test=pl.lit("pulse"))} | LONG,
        "prediction": {"at": "12 hours"},
    }
    assert table.filter(hospital="H01")["died"].mean() > 1.5 * table.filter(hospital="H02")["died"].mean()
    assert lines(study)["H01"]["verdict"] == "as expected"


def test_leaving_each_hospital_out_does_not_stretch_the_ratios():
    table = patients(9000, hospitals=3, worse=2)
    found = lines(risk_study(table, profile="hospital", leave_out="hospital"))
    require_truth(found, true_ratio(table, "died", pl.col("true_risk")), 0.04)


def test_a_hospital_that_opened_late_does_not_seem_quick_for_its_unfinished_stays():
    table, end = patients(12000, hospitals=5), datetime(2024, 1, 1)
    open_for = np.where(table["hospital"] == "H00", 45, 365)
    before = np.random.default_rng(5).uniform(0, open_for)
    table = table.with_columns(admitted=pl.Series([end - timedelta(days=one) for one in before]))
    finished = table.filter(table["days"].to_numpy() < before)
    found = lines(stay_study(finished, ["severity"], {"admitted": "admitted"}, profile="hospital"))
    expected = (0.4 * pl.col("severity")).exp()
    assert true_ratio(finished, "days", expected) < 0.95
    assert found["H00"]["ratio"] == pytest.approx(true_ratio(table, "days", expected), abs=0.03)


@pytest.mark.parametrize("split", [{}, {"after": datetime(2023, 9, 1)}])
def test_among_a_year_of_discharges_a_new_and_a_closed_ward_are_not_flagged(split):
    table, random = patients(24000, hospitals=5), np.random.default_rng(9)
    wards, days = table["hospital"].to_numpy(), 2 * table["days"].to_numpy()
    starts = random.uniform(np.where(wards == "H00", 260, -150), np.where(wards == "H02", 240, 365))
    admitted = pl.Series([datetime(2023, 1, 1) + timedelta(days=one) for one in starts])
    table = table.with_columns(admitted=admitted, days=days).filter(
        (starts + days > 0) & (starts + days < 365)
    )
    found = lines(stay_study(table, ["severity"], {"admitted": "admitted"}, profile="hospital", **split))
    assert found["H00"]["ratio"] == pytest.approx(1, abs=0.035)
    assert found["H02"]["verdict"] == ("not followed" if split else "as expected")


def test_a_profile_names_its_window_and_warns_if_most_events_come_later():
    table = patients(3000, hospitals=3).with_columns(hours=24 * pl.col("days"))
    pulses = table.select("id", hour=0, test=pl.lit("pulse"), value=80 + 10 * pl.col("severity"))
    study = risk_study(table, profile="hospital") | {
        "time_unit": "hours",
        "measurements": {"path": pulses} | LONG,
        "prediction": {"at": "every 2 days"},
        "outcome": {"column": "died", "time": "hours", "within": "2 days", "no_event": ["0"]},
    }
    run = dc.fit(study, jobs=1)
    assert run.results["profile_method"]["within_hours"] == 48
    assert "hours of a stay's first prediction" in " ".join(repr(run).split())
    assert any("leaves out most events" in one for one in run.results["warnings"])
