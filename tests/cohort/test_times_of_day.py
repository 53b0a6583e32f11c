from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from raw_ward import fitted, of, risks, ward

import decursus as dc

LABS, STAYS = ward()
WITHOUT_TIMES = {
    "date": lambda column: pl.col(column).dt.date(),
    "text": lambda column: pl.col(column).dt.to_string("%d %b %Y"),
    "midnight": lambda column: pl.col(column).dt.to_string("%Y-%m-%d 00:00:00"),
}


@pytest.fixture(scope="module")
def run():
    return fitted(LABS, STAYS)


@pytest.mark.parametrize(("form", "count"), [("date", 1), ("text", 1), ("text", 60), ("midnight", 3)])
@pytest.mark.parametrize("column", ["charted", "admitted"])
def test_dates_without_times_stop_a_model_that_had_times(run, column, form, count):
    tables = of(LABS, STAYS[:count])
    spoilt = [one.with_columns(WITHOUT_TIMES[form](column)) if column in one else one for one in tables]
    with pytest.raises(dc.InputError, match=rf"row \d+, column `{column}`.*times of day"):
        run.predict(*spoilt)


def test_one_start_without_its_time_stops_too(run):
    written = STAYS["admitted"].dt.to_string("%Y-%m-%d %H:%M")
    with pytest.raises(dc.InputError, match="`2022-03-04` has no time of day"):
        run.predict(LABS, STAYS.with_columns(written.scatter(7, "2022-03-04")))


def test_a_real_midnight_is_a_time(run):
    labs, stays = of(LABS, STAYS[:1])
    start = stays["admitted"][0]
    earlier = timedelta(hours=start.hour, minutes=start.minute)
    moved = labs.with_columns(pl.col("charted") - earlier), stays.with_columns(pl.col("admitted") - earlier)
    assert risks(run, *moved) == risks(run, labs, stays) > 0


@pytest.mark.parametrize("columns", [["charted"], ["charted", "admitted"]])
def test_a_model_fitted_on_days_reads_every_file_by_day(columns):
    by_day = [one.with_columns(pl.col(c).dt.date() for c in columns if c in one) for one in (LABS, STAYS)]
    run, later = fitted(*by_day), "2030-01-01"
    expected = risks(run, *by_day, now=later)
    np.testing.assert_array_equal(risks(run, LABS, STAYS, now=later), expected)
    assert risks(run, *of(by_day[0], by_day[1][:2]), now=later) == pytest.approx(expected[:2])


@pytest.mark.parametrize(("part", "stops"), [("hour", True), ("weekday", False)])
def test_a_stay_model_needs_times_only_if_it_reads_the_hour(part, stops):
    stays = STAYS.select("stay", "admitted", "left")
    keys = {
        "task": "stay",
        "admissions": {"path": stays, "id": "stay", "exclude": []},
        "outcome": {"admitted": "admitted", "discharged": "left"},
        "selection": {"force": [f"admitted ({part})"], "max_columns": 1},
        "validation": {"test": 0},
    }
    run, by_day = dc.fit(keys, jobs=1), stays.with_columns(pl.col("admitted", "left").dt.date())
    if not stops:
        assert run.predict(admissions=by_day).equals(run.predict(admissions=stays))
        return
    for command in (
        lambda: run.predict(admissions=by_day[:1]),
        lambda: run.explain("S000", admissions=by_day),
        lambda: dc.validate(run, keys | {"admissions": keys["admissions"] | {"path": by_day}}),
    ):
        with pytest.raises(dc.InputError, match=r"column `admitted`.*times of day"):
            command()
