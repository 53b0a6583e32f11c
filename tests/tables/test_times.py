"""Placeholder dates, offsets, durations and a workbook's odd cells, through both tasks."""

import re
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from small_studies import build, study, ward

import decursus as dc
from decursus.stay.data.admissions import read_admissions
from decursus.study.load import load_study

pytestmark = pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")
LABS, STAYS = ward()
RANDOM = np.random.default_rng(2)
CAME = pl.Series([datetime(2021, 1, 3) + timedelta(days=int(day)) for day in RANDOM.integers(0, 300, 120)])
ADMISSIONS = STAYS.select("id", "age", came=CAME).with_columns(
    left=pl.col("came") + pl.duration(days=pl.Series(1 + RANDOM.poisson(4, 120)))
)
DATES = {"admitted": "came", "discharged": "left"}


def stay_study(admissions, outcome=DATES, **settings):
    return {
        "task": "stay",
        "admissions": {"path": admissions, "id": "id", "exclude": [], **settings},
        "outcome": outcome,
        "selection": {"recipe": "paper", "force": ["age"]},
        "validation": {"test": 0},
    }


def days_of(*arguments, **settings):
    read = read_admissions(load_study(stay_study(*arguments, **settings)))
    return dict(zip(read.ids, read.stays.days.tolist(), strict=True))


def every_tenth(frame, column, cell, form="%Y-%m-%d"):
    others = pl.col(column) if isinstance(cell, datetime) else pl.col(column).dt.to_string(form)
    return frame.with_columns(
        pl.when(pl.row_index() % 10 == 3).then(pl.lit(cell)).otherwise(others).alias(column)
    )


@pytest.mark.parametrize(
    ("cell", "form"),
    [
        ("1900-01-01", "%Y-%m-%d"),
        ("2099-12-31 23:59:59", "%Y-%m-%d"),
        ("31/12/9999", "%d/%m/%Y"),
        ("1900-01-01 00:00:00.000", "%d/%m/%Y"),
        ("0000-00-00", "%Y-%m-%d"),
        ("19700101", "%Y%m%d"),
        (datetime(9999, 12, 31), None),
        (datetime(1899, 12, 30), None),
    ],
)
def test_a_placeholder_date_is_as_if_blank_and_counted(cell, form):
    odd, blank = every_tenth(ADMISSIONS, "came", cell, form), every_tenth(ADMISSIONS, "came", None)
    assert days_of(odd) == days_of(blank)
    assert len(days_of(odd)) == 108
    checked = dc.check(stay_study(odd))
    assert re.search("came +12 .* hold a placeholder for no date", repr(checked))
    assert str(cell)[:8] in " ".join(checked.notices)
    risks = [build(LABS, STAYS.with_columns(one["came"]), subjects={"start": "came"}) for one in (odd, blank)]
    assert risks[0].fingerprint == risks[1].fingerprint


def test_dates_that_may_be_placeholders_are_real_among_their_like(column):
    assert column("1970-01-01", "1948-05-17", "1985-11-02").predictor("x")[0] == datetime(1970, 1, 1)
    assert column("2100-01-01", "2111-05-17").times("x")[0] == datetime(2100, 1, 1)
    fitted = column("2021-03-04")
    fitted.times("x")
    assert column("2100-01-01", formats=fitted.formats).times("x")[0] is None


@pytest.mark.parametrize("zone", ["Etc/GMT-1", "Europe/Berlin", "America/New_York", "Asia/Kolkata"])
@pytest.mark.parametrize("typed", [False, True])
def test_times_with_offsets_are_read_as_without_them(zone, typed):
    def zoned(frame):
        times = pl.selectors.datetime().dt.replace_time_zone(zone)
        return frame.with_columns(times if typed else times.dt.to_string("%Y-%m-%dT%H:%M%:z"))

    assert days_of(zoned(ADMISSIONS)) == days_of(ADMISSIONS)
    # Days alone are seen at their end. No clock changes between these dates.
    stays = STAYS.with_columns(came=datetime(2021, 1, 3, 9))
    labs = LABS.with_columns(hour=datetime(2021, 1, 3) + pl.duration(days=pl.col("hour") // 17))
    plain, offset = (build(one(labs), one(stays), subjects={"start": "came"}) for one in (lambda x: x, zoned))
    assert np.array_equal(plain.cohort.times, offset.cohort.times)
    assert plain.cohort.times.min() == pytest.approx(15, abs=1e-3)


def test_weekdays_are_local_and_new_times_in_utc_take_the_zone_of_training():
    weekend = pl.col("came").dt.weekday() > 5
    admissions = ADMISSIONS.with_columns(left=pl.col("left") + pl.duration(days=9 * weekend))

    def predictions(fitted_in, given_in):
        run = dc.fit(stay_study(admissions.with_columns(fitted_in)) | {"selection": {}})
        return run.predict(admissions=admissions.with_columns(given_in))["expected_days"]

    times = pl.col("came", "left")
    zoned = times.dt.replace_time_zone("Europe/Berlin")
    expected = predictions(times, times)
    found = predictions(
        zoned.dt.to_string("%FT%R%:z"), zoned.dt.convert_time_zone("UTC").dt.to_string("%FT%RZ")
    )
    assert found.to_list() == pytest.approx(expected.to_list())
    assert expected.filter(admissions.select(weekend).to_series()).mean() > expected.mean() + 3


def test_offsets_from_several_places_keep_their_instants(column):
    times = column("2021-01-03T10:00+01:00", "2021-01-03T11:00+01:00", "2021-01-03T10:00-05:00").times("x")
    assert times.to_list() == [datetime(2021, 1, 3, hour, tzinfo=UTC) for hour in (9, 10, 15)]


@pytest.mark.parametrize("source", ["parquet", "pandas"])
@pytest.mark.parametrize("unit", [None, "minutes"])
def test_durations_are_read_in_their_own_unit(tmp_path, source, unit):
    def given(frame, name):
        frame.write_parquet(tmp_path / name)
        return frame.to_pandas() if source == "pandas" else str(tmp_path / name)

    labs = given(LABS.with_columns(hour=pl.duration(hours="hour")), "labs.parquet")
    stays = given(STAYS.with_columns(ended=pl.duration(hours="ended")), "stays.parquet")
    assert build(labs, stays, time_unit=unit).fingerprint == build(LABS, STAYS).fingerprint
    lengths = given(ADMISSIONS.select("id", "age", stay=pl.col("left") - pl.col("came")), "lengths.parquet")
    keys = stay_study(lengths, {"length": "stay"}) | ({"time_unit": unit} if unit else {})
    read = read_admissions(load_study(keys))
    assert dict(zip(read.ids, read.stays.days.tolist(), strict=True)) == days_of(ADMISSIONS)


def test_plain_times_beside_durations_still_need_their_unit():
    labs = LABS.with_columns(hour=pl.duration(hours="hour"))
    with pytest.raises(dc.InputError, match=r"`ended`.*time_unit"):
        dc.check(study(labs, STAYS, time_unit=None))


def test_lengths_with_an_open_end_or_a_unit(column):
    lengths = column("3", "120 +", ">30", "36 hours", "14 or more", "").lengths("x", days_per_unit=1)
    assert lengths.days == pytest.approx([3, 120, 30, 1.5, 14, np.nan], nan_ok=True)
    assert lengths.open_ended.tolist() == [False, True, True, False, True, False]
    with pytest.raises(dc.InputError, match="`<1` is not a number"):
        column("3", "<1").lengths("x", days_per_unit=1)


def workbook_with(path, write_cell, **options):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd hh:mm", **options}) as book:
        sheet = book.add_worksheet()
        for at, row in enumerate([ADMISSIONS.columns, *ADMISSIONS.rows()]):
            sheet.write_row(at + 1, 1, row)
        write_cell(sheet, "E7")
    return stay_study(str(path), DATES | {"as_of": date(2024, 1, 1)})


@pytest.mark.parametrize("error", ["#VALUE!", "#REF!", "#DIV/0!", "#NUM!", "#NAME?"])
def test_a_failed_formula_stops_as_in_csv(tmp_path, error):
    keys = workbook_with(tmp_path / "a.xlsx", lambda sheet, at: sheet.write_formula(at, "=A1", None, error))
    with pytest.raises(dc.InputError, match=f"row 7, column `left`: `{error[:4]}"):
        dc.check(keys)


@pytest.mark.parametrize("cell", [time(14, 5), timedelta(hours=36)])
@pytest.mark.parametrize("calendar", [{}, {"date_1904": True}])
def test_a_time_without_a_date_stops_in_either_calendar(tmp_path, cell, calendar):
    keys = workbook_with(tmp_path / "a.xlsx", lambda sheet, at: sheet.write(at, cell), **calendar)
    with pytest.raises(dc.InputError, match=r"row 7, column `left`.*a time without a date"):
        dc.check(keys)


def test_offsets_may_change_between_the_pieces_of_a_table(tmp_path, monkeypatch):
    labs = LABS.join(STAYS.with_columns(came=CAME), on="id").sort("came")
    came = pl.col("came").dt.replace_time_zone("Europe/Berlin")
    labs.with_columns(came.dt.to_string("%FT%R%:z")).write_parquet(path := tmp_path / "labs.parquet")
    whole = build(str(path), None, subjects={"start": "came"})
    monkeypatch.setattr("decursus.tables.read.PIECE_CELLS", 800)
    assert build(str(path), None, subjects={"start": "came"}).fingerprint == whole.fingerprint
