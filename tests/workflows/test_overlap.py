from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from small_studies import study, ward

import decursus as dc
from decursus.results.overlap import period_of
from decursus.simulate.admissions import planted_stays

pytestmark = pytest.mark.filterwarnings("ignore::decursus.DataWarning")


def admitted(year, count):
    return pl.Series(
        "admitted", [datetime(year, 1, 2) + timedelta(350 * place / count) for place in range(count)]
    )


def risk_study(year, seed=0):
    labs, stays = ward(200, seed)
    if year is None:
        return study(labs, stays)
    return study(labs, stays.with_columns(admitted(year, 200)), subjects={"start": "admitted"})


def stay_study(year, seed=0):
    table, outcome = planted_stays(400, true=2, null=1, effect=0.8, seed=seed), {"length": "days"}
    if year is not None:
        table, outcome = table.with_columns(admitted(year, 400)), outcome | {"admitted": "admitted"}
    keys = {"task": "stay", "admissions": {"path": table, "exclude": ["left"]}, "outcome": outcome}
    return keys | {"selection": {"recipe": "paper"}, "validation": {"test": 0.3}}


def is_called_unseen(report):
    said = "had not seen" in report.html
    assert said == ("had not seen" in " ".join(str(report).split())) == report.results["unseen"]
    assert said != ("dates do not rule out" in report.html)
    return said


@pytest.mark.parametrize("study_of", [risk_study, stay_study])
def test_a_cohort_is_unseen_only_if_its_dates_show_it(study_of, tmp_path):
    run = dc.fit(study_of(2021), jobs=1)
    assert run.results["period"] == {"first": "2021-01-01", "last": "2021-12-31"}
    found = {year: is_called_unseen(dc.validate(run, study_of(year, seed=1))) for year in (2020, 2021, 2022)}
    assert found == {2020: True, 2021: False, 2022: True}
    assert not is_called_unseen(dc.validate(dc.fit(study_of(None), jobs=1), study_of(2022, seed=1)))
    dc.validate(run, study_of(2022, seed=1), recalibrate=tmp_path / "copy")
    found = {
        year: is_called_unseen(dc.validate(tmp_path / "copy", study_of(year, seed=2)))
        for year in (2021, 2022, 2023)
    }
    assert found == {2021: False, 2022: False, 2023: True}


def test_figures_flattered_by_most_of_the_training_patients_bring_a_warning():
    labs, stays = ward(400)
    stays = stays.with_columns(pl.col("status").shuffle(0))  # so that the trees can only memorise
    run = dc.fit(study(labs, stays, model={"name": "trees"}, validation={"test": 0.3}), jobs=1)
    report = dc.validate(run, study(labs.filter(pl.col("id") < "s390"), stays[:390]))
    assert not report.results["unseen"] and "had not seen" not in report.html
    assert any("does clearly better" in text for text in report.results["warnings"])


def test_a_period_gives_away_no_single_patients_month():
    days = np.array(["2019-03-17"] + ["2021-05-20"] * 20 + ["2021-08-02"], "datetime64[ms]")
    period = period_of(days, np.arange(22))
    assert (period.first, period.last) == (None, date(2021, 12, 31))
    assert period_of(days[1:-1], np.arange(20)).to_json() == {"first": "2021-05-01", "last": "2021-05-31"}
