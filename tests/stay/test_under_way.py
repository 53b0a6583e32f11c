"""`--now` with a model of admissions, against stays whose truth is known."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import ndtr

import decursus as dc
from decursus.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")
NOW, OPENED = datetime(2023, 6, 1, 8), datetime(2021, 1, 1)
FORMAT_1 = Path(__file__).parents[1] / "store/fixtures/format-1"
MEDIANS, SPREAD = {"quick": 3.0, "slow": 6.0}, 0.8
DAYS = ["expected_days", "median_days", "low_days", "high_days"]


def hospital(count, first, last, seed):
    """Log-normal stays. Death is likelier the longer one lasts."""
    random = np.random.default_rng(seed)
    ward = random.choice(list(MEDIANS), count)
    days = np.vectorize(MEDIANS.get)(ward) * random.lognormal(0, SPREAD, count)
    minutes = random.integers(0, (last - first) // timedelta(minutes=1), count)
    admitted = np.datetime64(first, "us") + minutes.astype("timedelta64[m]")
    return pl.DataFrame(
        {
            "stay": [f"s{seed}-{number}" for number in range(count)],
            "ward": ward,
            "came": admitted,
            "went": admitted + (1440 * days).astype("timedelta64[m]"),
            "how": np.where(random.random(count) < np.where(days > 8, 0.3, 0.05), "died", "home"),
        }
    )


def fitted(stays):
    outcome = {"admitted": "came", "discharged": "went", "status": "how", "died": ["died"]}
    study = {
        "task": "stay",
        "admissions": {"path": stays, "id": "stay", "columns": ["ward"]},
        "outcome": outcome | {"within": ["1 day", "7 days"]},
        "validation": {"test": 0},
    }
    return dc.fit(study, jobs=1)


def by_date(stays):
    return stays.with_columns(pl.col("came", "went").dt.date())


def current(**days_so_far):
    came = [NOW - timedelta(days) for days in days_so_far.values()]
    return pl.DataFrame({"stay": list(days_so_far), "ward": "slow", "came": came})


PAST, RECENT = hospital(6000, OPENED, datetime(2023, 1, 1), 0), hospital(40_000, NOW - timedelta(70), NOW, 1)


@pytest.fixture(scope="module")
def run():
    return fitted(PAST)


@pytest.mark.parametrize("written", [lambda stays: stays, by_date])
def test_those_who_are_in_leave_and_die_as_predicted(run, written):
    recent = written(RECENT)
    model = fitted(written(PAST)) if written is by_date else run
    table = model.predict(admissions=recent, now=NOW).hstack(recent).drop_nulls("days_so_far")
    table = table.with_columns(days=(pl.col("went") - pl.col("came")).dt.total_minutes() / 1440)
    left = pl.col("days") - pl.col("days_so_far")
    assert (table["days"] > table["days_so_far"]).all() and table.height > 2500
    for _, part in table.group_by(pl.col("days_so_far") > 4):
        observed = part.select(
            left_1_day=left <= 1, left_7_days=left <= 7, death=pl.col("how") == "died"
        ).mean()
        assert part[observed.columns].mean().row(0) == pytest.approx(observed.row(0), abs=0.045)
        assert part["remaining_days"].mean() == pytest.approx(part.select(left.mean()).item(), rel=0.12)
    assert 0.77 < table["days"].is_between(table["low_days"], table["high_days"]).mean() < 0.9


def test_the_days_left_are_those_of_the_true_distribution(run):
    so_far = np.array([0, 2, 10, 25])
    table = run.predict(admissions=current(**{str(days): int(days) for days in so_far}), now=NOW)
    score = np.log(np.maximum(so_far, 1e-9) / MEDIANS["slow"]) / SPREAD
    truth = MEDIANS["slow"] * np.exp(SPREAD**2 / 2) * ndtr(SPREAD - score) / ndtr(-score) - so_far
    assert table["remaining_days"].to_list() == pytest.approx(truth, rel=0.15)
    assert table["days_so_far"].to_list() == so_far.tolist() and set(table["time"]) == {NOW}


def test_whole_days_follow_the_models_own_curve():
    run, stays = fitted(by_date(PAST.head(2000))), current(a=3).with_columns(pl.col("came").dt.date())
    curve = dict(run.explain("a", admissions=stays).curve["days", "still_in"].rows())
    table = run.predict(admissions=stays, now=NOW)
    expected = (3, 1 - curve[4] / curve[3], 1 - curve[10] / curve[3])
    assert table["days_so_far", "left_1_day", "left_7_days"].row(0) == pytest.approx(expected, abs=1e-4)


def test_a_stay_longer_than_any_in_training_is_not_expected_to_end_at_once(run):
    table = run.predict(admissions=current(a=60, b=200, c=935), now=NOW)
    assert all((table[name] > table["days_so_far"]).all() for name in DAYS)
    assert table["remaining_days"].is_sorted() and table["remaining_days"].is_between(5, 935).all()
    assert table["left_1_day"].is_between(0.001, 0.2).all() and table["death"].is_between(0.1, 0.5).all()


def test_nothing_after_now_is_used_and_ended_stays_are_empty(run):
    now, stays = NOW - timedelta(10), RECENT.head(600)
    goes_on = pl.col("went") > now
    then = stays.filter(pl.col("came") <= now).with_columns(
        pl.when(~goes_on).then("went"), how=pl.when(goes_on).then(pl.lit("inpatient")).otherwise("how")
    )
    table = run.predict(admissions=stays, now=now)
    assert table.equals(run.predict(admissions=then, now=now))
    assert table["expected_days"].is_null().equals(then["went"].is_not_null(), check_names=False)
    one = table.drop_nulls().head(1)
    assert run.predict(admissions=stays.filter(stay=one["id"][0]), now=now).equals(one)
    assert run.predict(admissions=stays, now=OPENED).columns == table.columns


def test_who_is_in(run):
    today, earlier = NOW.date(), NOW.date() - timedelta(5)
    stays = pl.DataFrame(
        [
            ("came today", today, None, None),
            ("left today", earlier, today, "home"),
            ("leaves tomorrow", earlier, today + timedelta(1), "home"),
            ("date lost", earlier, None, "home"),
            ("last seen", earlier, earlier + timedelta(1), "Still in hospital"),
            ("comes tomorrow", today + timedelta(1), None, None),
        ],
        ["stay", "came", "went", "how"],
        orient="row",
    )
    table = run.predict(admissions=stays.with_columns(ward=pl.lit("slow")), now=NOW)
    assert table.drop_nulls()["id"].to_list() == ["came today", "leaves tomorrow", "last seen"]


def test_now_may_have_any_offset_where_the_data_has_one(run):
    stays = current(a=2).with_columns(pl.col("came").dt.to_string("%Y-%m-%dT%H:%M+02:00"))
    for now in ("2023-06-01 08:00", "2023-06-01T06:00Z"):
        assert run.predict(admissions=stays, now=now)["days_so_far"].to_list() == [2]
    for now, message in (("2023-06-01T06:00Z", "offset"), (3, "holds dates"), ("soon", "Cannot read")):
        with pytest.raises(dc.InputError, match=message):
            run.predict(admissions=current(a=2), now=now)


def test_without_admission_dates_now_is_the_time_since_admission():
    lengths = np.random.default_rng(0).exponential(96, 3000)
    stays = pl.DataFrame({"age": np.arange(3000) % 70, "hours": lengths})
    study = {"admissions": {"path": stays, "exclude": []}, "outcome": {"length": "hours"}}
    run = dc.fit({"task": "stay", "time_unit": "hours", "validation": {"test": 0}} | study, jobs=1)
    table = run.predict(admissions=stays, now=72).drop_nulls()
    assert table.height == (lengths > 72).sum() and "death" not in table.columns
    assert table["remaining_days"].mean() == pytest.approx(4, rel=0.08)
    with pytest.raises(dc.InputError, match="does not know when stays began"):
        run.predict(admissions=stays, now=NOW)


def test_an_explanation_agrees_with_the_prediction(run):
    stays = current(a=12, b=-1)
    page, predicted = run.explain("a", admissions=stays, now=NOW), run.predict(admissions=stays, now=NOW)
    for name in (*DAYS, "days_so_far", "death"):
        assert page.days[name] == pytest.approx(predicted[name][0], rel=1e-5)
    assert page.days["typical_days"] + page.effects["days"].sum() == pytest.approx(page.days["expected_days"])
    assert page.curve.row(0)[:2] == (12, 1) and "After 12.0 days" in page.html
    with pytest.raises(dc.InputError, match="is not in"):
        run.explain("b", admissions=stays, now=NOW)


def test_a_format_1_run_takes_now_and_writes_to_stdout(capsys):
    files = [str(FORMAT_1 / "stay/run"), "--admissions", str(FORMAT_1 / "admissions.csv")]
    admitted = pl.read_csv(files[-1], try_parse_dates=True)["admitted"].sort()
    with pytest.raises(SystemExit) as stopped:
        main(["predict", *files, "--now", str(admitted[99] + timedelta(minutes=1)), "--out", "-"])
    table = pl.read_csv(capsys.readouterr().out.encode(), infer_schema_length=None)
    assert stopped.value.code == 0 and table.height == 100
    assert (table.drop_nulls()["remaining_days"] > 0).all() and table["left_1_day"].count() > 0
