from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import decursus as dc
from decursus.cli import main
from decursus.simulate.admissions import FIRST_DAY
from decursus.simulate.ward import acute_hospital

pytestmark = pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")
STAYS, FITTED_AT = acute_hospital(weeks=72, daily=15, seed=1), FIRST_DAY + timedelta(weeks=30, hours=8)
NOW = FITTED_AT + timedelta(weeks=10)
ADMITTED, DISCHARGED = pl.col("admitted"), pl.col("discharged")


def as_at(now, stays=STAYS):
    return stays.filter(now >= ADMITTED).with_columns(pl.when(now >= DISCHARGED).then(DISCHARGED))


def study(stays, as_of):
    return {
        "task": "stay",
        "admissions": {"path": stays, "id": "admission", "columns": ["ward", "age"]},
        "outcome": {"admitted": "admitted", "discharged": "discharged", "as_of": as_of},
    }


def by_date(stays):
    return stays.with_columns(pl.col("admitted", "discharged").dt.date())


def occupied(day, stays=STAYS):
    return stays.filter(ADMITTED.dt.date() <= day, DISCHARGED.dt.date() > day).height


@pytest.fixture(scope="module")
def run():
    return dc.fit(study(as_at(FITTED_AT), FITTED_AT), jobs=1)


@pytest.mark.parametrize("dates_only", [False, True])
def test_it_beats_no_change_with_no_bias_and_an_honest_range(run, dates_only):
    stays = by_date(STAYS) if dates_only else STAYS
    run = dc.fit(study(by_date(as_at(FITTED_AT)), FITTED_AT.date()), jobs=1) if dates_only else run
    errors, unchanged, held = [], [], []
    for now in (FITTED_AT + timedelta(days) for days in range(0, 270, 5)):
        beds = dc.beds(run, stays, now=now, days=7)
        truth = np.array([occupied(day) for day in beds["date"]])
        errors.append(beds["expected"].to_numpy() - truth)
        unchanged.append(occupied(now.date() - timedelta(1 - dates_only)) - truth)
        held.append((beds["low"].to_numpy() <= truth) & (truth <= beds["high"].to_numpy()))
    assert np.abs(errors).mean() < 0.8 * np.abs(unchanged).mean()
    assert np.abs(np.mean(errors, axis=0)).max() < 2.5 and 0.72 <= np.mean(held) <= 0.88


def test_the_days(run):
    beds = dc.beds(run, STAYS, now=NOW)
    assert beds.columns == ["date", "expected", "low", "high", "of_current"]
    assert beds["date"].to_list() == [NOW.date() + timedelta(day) for day in range(1, 15)]
    assert beds["of_current"].is_sorted(descending=True) and (beds["of_current"] < beds["expected"]).all()
    assert beds["expected"].is_between(beds["low"], beds["high"]).all()


def test_nothing_after_now_is_used_and_recent_stays_are_enough(run):
    beds = dc.beds(run, STAYS, now=NOW)
    assert_frame_equal(dc.beds(run, as_at(NOW).reverse(), now=NOW), beds)
    for since in (DISCHARGED, ADMITTED):
        recent = as_at(NOW).filter(DISCHARGED.is_null() | (since > NOW - timedelta(weeks=5)))
        assert dc.beds(run, recent, now=NOW)["expected"].to_list() == pytest.approx(beds["expected"], rel=0.1)


def test_wards_add_up_to_the_hospital(run):
    wards = dc.beds(run, STAYS, now=NOW, by="ward")
    assert wards["group"].unique().sort().to_list() == ["Geriatrics", "Medicine", "Surgery"]
    total = wards.group_by("date", maintain_order=True).agg(pl.sum("expected"))["expected"].to_list()
    assert total == pytest.approx(dc.beds(run, STAYS, now=NOW)["expected"], rel=0.05)
    last = dict(wards.filter(pl.col("date") == wards["date"].max())["group", "expected"].rows())
    assert last["Geriatrics"] > 2 * last["Surgery"]


def test_without_a_rhythm_the_current_patients_are_the_sum_of_their_curves(hospital):
    now = hospital.stays["admitted"][-100].replace(hour=23, minute=59)
    beds, leaving = (
        dc.beds(hospital.stay, hospital.stays, now=now),
        hospital.stay.predict(admissions=hospital.stays, now=now),
    )
    assert beds["of_current"][0] == pytest.approx((1 - leaving["left_1_day"]).sum(), abs=0.05)


def test_a_file_that_cannot_show_the_arrivals_is_refused(run, hospital):
    current = as_at(NOW).filter(DISCHARGED.is_null())
    with pytest.raises(dc.InputError, match="must also hold the stays that ended"):
        dc.beds(run, current, now=NOW)
    with pytest.raises(dc.InputError, match="30 days before now"):
        dc.beds(run, as_at(NOW), now=NOW + timedelta(30))
    with pytest.raises(dc.InputError, match="Give a stay run"):
        dc.beds(hospital.risk, STAYS, now=NOW)
    page = dc.today(run, admissions=current, now=NOW)
    assert page.beds is None and page.table.height == current.height and "must also hold" in page.html


def test_the_command(hospital, capsys, monkeypatch):
    monkeypatch.chdir(hospital.folder)
    with pytest.raises(SystemExit) as stopped:
        main(["beds", "stay", "--admissions", "recent.csv", "--days", "3", "--by", "ward", "--out", "-"])
    out, err = capsys.readouterr()
    assert stopped.value.code == 0 and pl.read_csv(out.encode()).shape == (12, 6) and "Without --now" in err


def test_the_report_tests_it_on_past_weeks(run):
    later = study(as_at(NOW), NOW)
    for report, first in ((run.report, FITTED_AT), (dc.validate(run, later), NOW)):
        found = report.record.beds
        last = first.date() - timedelta(9)
        dates = [last - timedelta(5 * back) for back in range(found.dates)]
        week, means = found.ahead[-1], []
        for shift in (0, 1):  # the last admissions may fall on either side of midnight
            days = [day + timedelta(shift) for day in dates]
            means.append(np.mean([abs(occupied(day + timedelta(7)) - occupied(day)) for day in days]))
        assert any(week.no_change_error == pytest.approx(mean, rel=1e-5) for mean in means)
        assert week.error < week.no_change_error and week.coverage > 0.6
        assert "Forecasting beds" in report.html
