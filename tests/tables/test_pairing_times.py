"""A date and its time of day in two columns are read as the one column of a clean file."""

from datetime import date, datetime, time, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import decursus as dc
from decursus.errors import DataWarning, InputError
from decursus.simulate.courses import courses
from decursus.study.schema import Measurements, Table
from decursus.tables.read import read_table

MOMENTS = [datetime(2021, 3, 24, 7, 30), datetime(2021, 3, 25, 0, 5), datetime(2021, 4, 2, 19, 45)]
DAYS = ["24/03/2021", "25/03/2021", "02/04/2021"]
CLOCKS = ["07:30", "00:05", "19:45"]


def table(columns, *needs, formats=None, **settings):
    source = Measurements(path=pl.DataFrame(columns), id="id", time="when", **settings)
    return read_table(source, needs, formats=formats)


@pytest.mark.parametrize(
    "clocks",
    [
        CLOCKS,
        ["0730", "0005", "1945"],
        [730, 5, 1945],
        [73000, 500, 194500],
        ["7:30 AM", "12:05 am", "7:45PM"],
        ["7h30", "00:05:00.000", "1900-01-01 19:45:00"],
        [0.3125, 5 / 1440, 79 / 96],
        [one.time() for one in MOMENTS],
        [timedelta(hours=one.hour, minutes=one.minute) for one in MOMENTS],
    ],
)
def test_times_of_day_in_any_spelling(clocks):
    rows = table({"ADMIT_DATE": DAYS, "age": [50, 60, 70], "ADMIT_TIME": clocks})
    assert rows.columns == ["ADMIT_DATE", "age"]
    assert rows.times("admit date").to_list() == rows.predictor("admit time").to_list() == MOMENTS


@pytest.mark.parametrize(
    "days",
    [[one.date() for one in MOMENTS], [20210324, 20210325, 20210402], [44279, 44280, 44288], MOMENTS],
)
def test_dates_in_any_spelling(days):
    assert table({"date": days, "time": CLOCKS}).times("date").to_list() == MOMENTS


@pytest.mark.parametrize(
    ("day", "clock"),
    [
        ("Date of admission", "Time of admission"),
        ("ADMDT", "ADMTM"),
        ("DISCHARGE_DATE", "DISCH_TIME"),
        ("Collected", "Time"),
        ("dt_saida", "hr_saida"),
        ("Aufnahmedatum", "Aufnahmezeit"),
    ],
)
def test_names_that_belong_together(day, clock):
    assert table({day: DAYS, clock: CLOCKS}).times(day).to_list() == MOMENTS


@pytest.mark.parametrize(("day", "clock"), [("ICU_IN_DATE", "ICU_OUT_TIME"), ("Date", "Discharge time")])
def test_names_that_may_not(day, clock):
    with pytest.raises(InputError, match="the names do not tell"):
        table({day: DAYS, clock: CLOCKS}, day)


def test_a_workbooks_date_and_time_cells(tmp_path):
    cells = {"date": [one.date() for one in MOMENTS], "time": [one.time() for one in MOMENTS]}
    pl.DataFrame(cells).write_excel(tmp_path / "labs.xlsx")
    assert read_table(Table(path=tmp_path / "labs.xlsx")).times("date").to_list() == MOMENTS


def test_blanks_and_placeholders():
    days = [date(2021, 3, 24), None, date(1900, 1, 1), date(2021, 3, 24)]
    rows = table({"date": days, "time": [None, "07:30", "07:30", "24:00"]})
    assert rows.times("date").to_list() == [datetime(2021, 3, 24), None, None, datetime(2021, 3, 25)]


@pytest.mark.parametrize(
    ("name", "values"), [("HR", [120, 135, 152]), ("time", [1, 2, 3]), ("time", [480, 1290, 2175])]
)
def test_amounts_beside_a_date_stay_amounts(name, values):
    rows = table({"date": DAYS, name: values}, "date")
    assert rows.predictor(name).to_list() == values
    assert rows.times("date").dt.time().to_list() == [time()] * 3


def test_an_id_is_no_spreadsheets_date():
    rows = table({"id": [41001, 41002, 41003], "when": MOMENTS, "waiting time": CLOCKS}, "id", "when")
    assert rows.columns == ["id", "when", "waiting time"]


def test_keep_leaves_a_span_of_time_apart():
    columns = {"surgery date": DAYS, "surgery time": ["1:30", "0:45", "2:10"]}
    assert table(columns, keep=["surgery time"]).columns == list(columns)


def test_a_lone_new_row_is_read_as_in_training():
    trained = table({"date": DAYS, "time": [73000, 500, 194500]})
    trained.times("date")
    new = table({"date": ["02/04/2021"], "time": [500]}, formats=trained.formats)
    assert new.times("date").to_list() == [datetime(2021, 4, 2, 0, 5)]


@pytest.mark.parametrize(("trained_on", "has_times"), [(DAYS, False), (MOMENTS, True)])
def test_new_data_gains_times_of_day_only_if_training_had_them(trained_on, has_times):
    trained = table({"date": trained_on})
    trained.times("date")
    new = table({"date": DAYS, "time": CLOCKS}, formats=trained.formats)
    assert (new.times("date").to_list() == MOMENTS) == has_times


def test_doubts_name_their_cause():
    with pytest.raises(InputError, match="row 2, column `time`: `25:61` is not a time of day"):
        table({"date": DAYS, "time": ["07:30", "25:61", "19:45"]}).times("date")
    with pytest.warns(DataWarning, match="`admit date` is read with no time of day, since `admit time`"):
        table({"admit date": DAYS, "admit time": [7.3, 0.05, 19.45]}, "admit date")
    columns = {"time in": CLOCKS, "admitted": DAYS, "discharged": DAYS}
    with pytest.raises(InputError, match="`time in` holds times of day, and `admitted` only dates"):
        table(columns, "admitted")
    assert table(columns, "admitted", exclude=["time in"]).columns == list(columns)
    columns = {"date": DAYS, "hour": ["09:00"] * 3, "time": CLOCKS}
    with pytest.raises(InputError, match="both `hour` and `time` may be the time of day of `date`"):
        table(columns, "date")
    assert table(columns, "date", exclude=["hour"]).times("date").to_list() == MOMENTS


def test_a_study_predicts_as_from_clean_files():
    hospital = courses(150)
    clean = hospital.study(model={"name": "logistic", "members": 1}, validation={"test": 0})
    apart = dict(clean)
    for key in ("admissions", "measurements"):
        frame = clean[key]["path"].with_columns(pl.col(pl.Datetime).dt.truncate("1m"))
        moments = frame.select(pl.col(pl.Datetime))
        split = frame.with_columns(
            *(one.dt.strftime("%m/%d/%Y") for one in moments),
            *(one.dt.strftime("%H%M").alias(f"{one.name} time") for one in moments),
        )
        assert split.width > frame.width
        clean[key], apart[key] = clean[key] | {"path": frame}, clean[key] | {"path": split}
    predicted = [
        dc.fit(study, jobs=1).predict(**{key: study[key]["path"] for key in ("admissions", "measurements")})
        for study in (clean, apart)
    ]
    assert_frame_equal(*predicted)


@pytest.mark.filterwarnings("error")
def test_a_whole_moment_beside_its_date_is_left_alone():
    assert table({"chartdate": DAYS, "charttime": MOMENTS}, "chartdate").columns == ["chartdate", "charttime"]
