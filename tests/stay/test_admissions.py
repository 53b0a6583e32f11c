from dataclasses import astuple
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

from decursus.errors import DataWarning, InputError
from decursus.stay.data.admissions import read_admissions
from decursus.stay.data.preparation import prepare
from decursus.study.load import load_study

DATED = {"admitted": "in", "discharged": "out"}
STATUS = {"status": "left", "died": ["death"], "censored": ["inpatient"]}


def study_of(table, outcome, admissions=(), **more):
    admissions = {"path": pl.DataFrame(table), "exclude": [], **dict(admissions)}
    return load_study({"task": "stay", "admissions": admissions, "outcome": outcome, **more})


def in_file_order(admissions):
    stays = admissions.stays.take(np.argsort(admissions.places))
    return stays.days.tolist(), stays.discharged.tolist(), stays.died.tolist()


def test_a_stay_is_the_exact_difference_of_its_dates_and_may_be_zero():
    table = {"in": ["2020-01-30 06:00", "2020-02-01 00:00"], "out": ["2020-02-01 18:00", "2020-02-01 00:00"]}
    assert in_file_order(read_admissions(study_of(table, DATED)))[0] == [2.5, 0]


def test_lengths_and_numbered_times_are_in_the_time_unit():
    table = {"hours": [36, 6], "in": [10, 0], "out": [46, 6]}
    for outcome in ({"length": "hours"}, DATED):
        assert in_file_order(read_admissions(study_of(table, outcome, time_unit="hours")))[0] == [1.5, 0.25]


def test_statuses_and_blank_outcomes_are_counted():
    table = {"days": [1, 2, 3, 4, None], "left": ["Home", "DEATH", "inpatient", None, "Home"]}
    with pytest.warns(DataWarning, match="1 of 5"):
        admissions = read_admissions(study_of(table, {"length": "days", **STATUS}))
    assert in_file_order(admissions) == (
        [1, 2, 3, 4],
        [True, False, False, True],
        [False, True, False, False],
    )
    assert [(step.removed, step.remaining) for step in admissions.flow] == [(None, 5), (1, 4)]
    assert list(map(astuple, admissions.statuses)) == [
        ("Home", "discharged alive", 2),
        ("(blank)", "discharged alive, if it has ended", 1),
        ("DEATH", "died", 1),
        ("inpatient", "censored", 1),
    ]


def test_every_stay_is_followed_to_as_of_and_no_further():
    table = {
        "in": [datetime(2020, 1, 1)] * 4 + [datetime(2020, 1, 11, 9)],
        "out": [datetime(2020, 1, 3), None, datetime(2020, 1, 20), datetime(2020, 1, 11, 12), None],
        "left": ["home", None, "death", "home", "inpatient"],
    }
    admissions = read_admissions(study_of(table, DATED | STATUS | {"as_of": date(2020, 1, 11)}))
    assert in_file_order(admissions) == (
        [2, 10.5, 10.5, 10.5, 0.125],
        [True, False, False, True, False],
        [False] * 5,
    )


def test_ids_outcomes_and_excluded_columns_are_not_predictors():
    table = {
        "n": ["007", "7"],
        "mrn": ["a", "a"],
        "in": [1, 2],
        "out": [3, 4],
        "Ward": [1, 2],
        "bill": [[1], [2]],
    }
    settings = {"id": "n", "patient": "mrn", "exclude": ["b*"], "categorical": ["ward"]}
    admissions = read_admissions(study_of(table, DATED, settings))
    assert admissions.stays.columns.schema == {"in": pl.Float64, "Ward": pl.String}
    assert set(admissions.left_out) == {"n", "mrn", "out", "bill"}
    assert sorted(admissions.ids) == ["007", "7"]
    assert admissions.stays.patients.tolist() == [0, 0]


@pytest.mark.parametrize(
    ("table", "outcome", "message"),
    [
        ({"days": [1, -2, 3]}, {"length": "days"}, "row 2.*negative"),
        ({"days": ["1", "2", "soon"]}, {"length": "days"}, "row 3.*soon"),
        (
            {"in": [date(2020, 1, 5)] * 2, "out": [date(2020, 1, 6), date(2020, 1, 4)]},
            DATED,
            "row 2.*negative",
        ),
        ({"in": [date(2020, 1, 5)] * 2, "out": [date(2020, 1, 6), None]}, DATED, "row 2.*as_of"),
        (
            {"in": [date(2020, 1, 1), date(2020, 2, 5)], "out": [date(2020, 1, 6), None]},
            DATED | {"as_of": date(2020, 1, 9)},
            "row 2.*after `as_of`",
        ),
        ({"in": [date(2020, 1, 5)], "out": [4]}, DATED, "same kind of time"),
        ({"days": [1, 2], "left": ["death", "inpatient"]}, {"length": "days", **STATUS}, "no events"),
        ({"days": [1, 2], "left": ["EXPIRY", "inpatient"]}, {"length": "days", **STATUS}, "EXPIRY"),
        ({"days": [1], "left": ["death"]}, {"length": "days", **STATUS, "censored": ["death"]}, "only one"),
    ],
)
def test_a_faulty_outcome_is_named(table, outcome, message):
    with pytest.raises(InputError, match=message):
        read_admissions(study_of(table, outcome))


def test_a_repeated_id_is_an_error():
    with pytest.raises(InputError, match="row 3"):
        read_admissions(study_of({"n": [1, 2, 1], "days": [1, 2, 3]}, {"length": "days"}, {"id": "n"}))


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ({"force": ["agee"]}, "Did you mean `age`"),
        ({"force": ["days"]}, "not a predictor"),
        ({"force": ["same"]}, "same value"),
        ({"force": ["age", "same"], "max_columns": 1}, "max_columns"),
        ({"compare": {"book": ["sex"]}}, "no column `sex`"),
        ({"targets": ["cost"]}, "no column `cost`"),
    ],
)
def test_names_under_selection_are_checked(selection, message):
    table = {"days": range(20), "age": np.arange(20) % 7, "same": [1] * 20}
    with pytest.raises(InputError, match=message):
        prepare(study_of(table, {"length": "days"}, selection=selection))


def test_a_split_in_time_hides_later_outcomes_from_training():
    days = [date(2020, 1, day) for day in (1, 1, 2, 12, 13)]
    table = {"mrn": list("abccd"), "in": days, "days": [3, 30, 1, 5, 20]}
    outcome, validation = {"length": "days", "admitted": "in"}, {"after": date(2020, 1, 11)}
    data = prepare(study_of(table, outcome, {"patient": "mrn"}, validation=validation))
    training = data.final.stays
    assert sorted(zip(training.days, training.discharged, strict=True)) == [(3, True), (10, False)]
    assert sorted(data.admissions.stays.days[data.splits.held_out]) == [5, 20]


def test_rows_that_are_alike_are_scattered_whatever_their_order_in_the_file():
    table = pl.DataFrame({"x": [0, 1] * 500, "days": [1, 1, 2, 2] * 250})
    one, other = (read_admissions(study_of(t, {"length": "days"})).stays for t in (table, table.sort("x")))
    assert one.columns.equals(other.columns)
    assert 0.4 < np.mean(one.days[1:] == one.days[:-1]) < 0.6


def test_an_identifier_with_too_many_values_for_a_category_is_left_out(monkeypatch):
    monkeypatch.setattr("decursus.limits.MAX_LEVELS", 5)
    table = {"band": list("abcdefgh"), "days": range(8)}
    assert "identifier" in read_admissions(study_of(table, {"length": "days"})).left_out["band"]
    with pytest.raises(InputError, match="limit"):
        read_admissions(study_of(table, {"length": "days"}, {"keep": ["band"]}))


def test_a_split_on_years_cuts_no_stay_short_and_one_on_day_numbers_censors_at_the_split():
    table = {"days": [9.0] * 200, "year": [2018, 2019, 2020, 2021] * 50, "day": range(200)}
    for column, after, shortest in (("year", 2020, 9), ("day", 150, 1)):
        data = prepare(study_of(table, {"length": "days"}, validation={"column": column, "after": after}))
        assert (data.final.stays.days.min(), data.final.stays.days.max()) == (shortest, 9)


def test_a_discharge_without_its_time_of_day_gives_whole_days():
    table = {"in": ["2020-01-30 18:00", "2020-02-01 09:30"], "out": ["2020-02-01", "2020-02-01"]}
    assert in_file_order(read_admissions(study_of(table, DATED)))[0] == [2, 0]


def test_a_code_for_an_unknown_length_is_not_taken_for_a_stay():
    table = {"days": [*range(30), 999, 999]}
    for settings in ({}, {"missing": ["999"]}):
        assert read_admissions(study_of(table, {"length": "days"}, settings)).stays.days.max() == 29
    assert len(read_admissions(study_of({"days": [3, 700, 999, 999]}, {"length": "days"})).stays) == 4
