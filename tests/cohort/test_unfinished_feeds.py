from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from raw_ward import fitted, of, risks, study, ward

import decursus as dc

LABS, STAYS = ward()
HOURS = (pl.col("charted") - pl.col("admitted")).dt.total_hours()
NOW = datetime(2024, 5, 6, 8, 30)


@pytest.fixture(scope="module")
def run():
    return fitted(LABS, STAYS)


def during(first, last):
    return LABS.join(STAYS, on="stay").filter(HOURS.is_between(first, last)).select(LABS.columns)


def export_at_now(hours_in):
    """The first stays, moved so that each has been in for these hours at `NOW`."""
    stays = STAYS[: len(hours_in)]
    starts = pl.Series("admitted", [NOW - timedelta(hours=hours) for hours in hours_in])
    moves = stays.select("stay", move=starts - pl.col("admitted"))
    labs = LABS.join(moves, on="stay").with_columns(pl.col("charted") + pl.col("move")).drop("move")
    return labs.filter(pl.col("charted") <= NOW), stays.with_columns(starts).drop("status", "left")


@pytest.mark.parametrize(("first", "last", "lost"), [(0, 12, "36 to 48"), (24, 60, "12 to 24")])
def test_a_feed_that_lacks_part_of_each_stay_stops_every_command(run, first, last, lost):
    labs = during(first + 0.5, last)
    for command in (
        lambda: run.predict(labs, STAYS),
        lambda: run.explain("S001", measurements=labs, subjects=STAYS),
        lambda: dc.validate(run, study(labs, STAYS), jobs=1),
    ):
        with pytest.raises(dc.InputError, match=f"`charted`.* 0% of subjects .* from {lost} hours"):
            command()
    assert (risks(run, labs, STAYS, accept_shift="charted", now="2030-01-01") > 0).all()


def test_sparser_measurements_and_early_discharges_are_no_lost_feed(run):
    assert (risks(run, LABS.sample(fraction=0.15, seed=0), STAYS, now="2030-01-01") > 0).all()
    assert (risks(run, *of(during(0, 12), STAYS[:3]), now="2030-01-01") > 0).all()


@pytest.mark.parametrize("hours_in", [[12] * 30, [12], [1, 12, 36, 48, 55, 100]])
def test_without_now_a_prediction_that_is_not_yet_due_is_empty(run, hours_in, caplog):
    complete = risks(run, LABS, STAYS)[: len(hours_in)]
    found = risks(run, *export_at_now(hours_in))
    np.testing.assert_allclose(found, np.where(np.array(hours_in) >= 48, complete, np.nan), atol=1e-6)
    assert "now is the latest time in the data, 2024-05-06" in caplog.text


def test_nor_is_it_explained(run):
    labs, stays = export_at_now([12, 60])
    with pytest.raises(dc.InputError, match="`S000` has no prediction to explain"):
        run.explain("S000", measurements=labs, subjects=stays)
    explained = run.explain("S001", measurements=labs, subjects=stays).risks["risk"][-1]
    assert explained == pytest.approx(risks(run, labs, stays)[1])


def test_hours_from_a_dated_start_are_dated_too():
    def in_hours(labs, stays):
        return labs.join(stays, on="stay").with_columns(charted=HOURS).select(labs.columns), stays

    run = dc.fit(study(*in_hours(LABS, STAYS)) | {"time_unit": "hours"}, jobs=1)
    assert np.isnan(risks(run, *in_hours(*export_at_now([12, 60])))).tolist() == [True, False]
