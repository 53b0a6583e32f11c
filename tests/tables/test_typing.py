import json
from datetime import UTC, datetime

import polars as pl
import pytest

from decursus.columns.outcomes import risk_causes
from decursus.errors import DataWarning, InputError
from decursus.follow_up import EVENT
from decursus.notices import collecting
from decursus.study.schema import RiskOutcome
from decursus.tables.factorizing import encoded
from decursus.tables.formats import restored_formats, saved_formats
from decursus.tables.values.tally import Change


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.5", " 2 ", "-3e2", "+.5"], [1.5, 2, -300, 0.5]),
        (["1,5", "2", "1,234"], [1.5, 2, 1.234]),
        (["1,234.5", "1,234", "7"], [1234.5, 1234, 7]),
        (["1.234,5", "1.234", "7"], [1234.5, 1234, 7]),
        (["1\u00a0234,5", "12 345"], [1234.5, 12345]),
        (["1,234,567", "1,234"], [1234567, 1234]),
        (["0,123", "1,234"], [0.123, 1.234]),
        (["7.350", "7.412"], [7.35, 7.412]),
        (["\u22121.5", "\uff11\uff12"], [-1.5, 12]),
        (["?", "NA", "null", "", "n/a", "NaN", "4"], [None] * 6 + [4]),
    ],
)
def test_numbers_take_the_one_format_that_fits(column, cells, expected):
    assert column(*cells).numbers("x").to_list() == expected


@pytest.mark.parametrize(("cells", "separator"), [(["1,234", "12"], "\t"), (["1.234", "12"], ";")])
def test_a_mark_that_could_be_either_asks_for_the_setting(column, cells, separator):
    with pytest.raises(InputError, match=r"row 2, column `x`: `1.234`.*`decimal = "):
        column(*cells, separator=separator).numbers("x")
    read = {mark: column(*cells, separator=separator, decimal=mark).numbers("x")[0] for mark in ".,"}
    assert read[cells[0][1]] == 1.234
    assert set(read.values()) == {1.234, 1234}


def test_points_are_in_doubt_beside_a_column_of_decimal_commas(read):
    with pytest.raises(InputError, match="column `platelets`"):
        read("weight\tplatelets\n70,5\t1.200\n81,25\t950\n").numbers("platelets")


def test_two_decimal_marks_in_one_column_are_refused(column):
    with pytest.raises(InputError, match="mixes decimal points and decimal commas"):
        column("1.5", "2,5", "3.5").numbers("x", lenient=True)


def test_stray_text_is_counted_in_a_predictor_and_stops_an_outcome(column):
    rows = column("<0.5", ">= 10", "haemolysed", "inf", *["1"] * 30)
    with collecting() as said:
        assert rows.numbers("x", lenient=True).head(5).to_list() == [0.5, 10, None, None, 1]
    assert ("x", Change.NOT_A_NUMBER, 2, "haemolysed") in rows.tally.lines
    assert "2 of 34" in said.notices[-1]
    assert "haemolysed" not in said.notices[-1]
    with pytest.raises(InputError, match=r"labs.csv, row 2, column `x`: `<0.5` is not a number"):
        rows.numbers("x")


def test_much_stray_text_is_a_warning(column):
    with pytest.warns(DataWarning, match="1 of 2"):
        column("high", "1").numbers("x", lenient=True)


def test_extra_spellings_of_no_value_match_numbers_in_any_form(column):
    rows = column("-999", "-999.0", "Not  Done", "5", missing=[-999, "not done"])
    assert rows.numbers("x").to_list() == [None, None, None, 5]


def test_one_unit_on_every_number_is_dropped(column):
    assert column("72 kg", "80.5 kg", "").predictor("x").to_list() == [72, 80.5, None]
    assert column("72 kg", "160 lb").predictor("x").to_list() == pytest.approx([72, 72.57], abs=0.01)
    assert column("3 West", "4 East").predictor("x").dtype == pl.String


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M", "%Y/%m/%d %H:%M:%S.%f", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p",
        "%-m/%-d/%y %-I:%M:%S%p", "%d.%m.%Y, %H:%M", "%Y%m%d%H%M", "%Y%m%d %H%M%S", "%d %b %Y %H:%M",
        "%B %d, %Y %-I:%M %p", "%d-%b-%y %H:%M", "%d%b%Y:%H:%M:%S", "%Y-%b-%d %H:%M",
    ],
)  # fmt: skip
@pytest.mark.parametrize("case", [str, str.upper])
def test_dates_in_any_usual_form(column, form, case):
    times = [datetime(2021, 3, 4, 0, 5), datetime(2021, 11, 24, 14, 30), datetime(2022, 5, 1, 12, 0)]
    assert column(*(case(time.strftime(form)) for time in times)).times("x").to_list() == times


def test_dates_with_and_without_a_clock_mix_but_words_do_not(column):
    cells = ["2018-08-03", "2018-08-03 22:20:52", ""]
    assert column(*cells).times("x").to_list() == [
        datetime(2018, 8, 3),
        datetime(2018, 8, 3, 22, 20, 52),
        None,
    ]
    with pytest.raises(InputError, match="row 5, column `x`: `soon`"):
        column(*cells, "soon").times("x")


@pytest.mark.parametrize("bad", ["20190231", "99999999", "0"])
def test_one_impossible_day_does_not_turn_dates_into_numbers(column, bad):
    with pytest.raises(InputError, match=f"`{bad}` is not a date"):
        column("20190102", "20190315", bad).times("x")


def test_plain_numbers_are_times_too(column):
    assert column("0", "1.5", "-2").times("x").to_list() == [0, 1.5, -2]


def test_dates_that_lost_their_format_are_read_as_dates(column):
    cells = ["44259.41667", "44279"]
    assert column(*cells).times("x").to_list() == [datetime(2021, 3, 4, 10), datetime(2021, 3, 24)]
    assert column(*cells, date_format="none").times("x").to_list() == [44259.41667, 44279]
    assert column(*cells, "2958465").times("x")[2] is None
    with pytest.raises(InputError, match=r"`0` is not a date.*`missing`"):
        column(*cells, "0").times("x")
    minutes, one_patient = column("15", "43200"), column("43200")
    assert minutes.times("x").to_list() == [15, 43200]
    one_patient.formats = minutes.formats
    assert one_patient.times("x").to_list() == [43200]


def test_day_or_month_first_is_never_guessed(column):
    cells = ["03/04/2021", "05/06/2021"]
    with pytest.raises(
        InputError, match=r'column `x`.*`date_format = "%d/%m/%Y"` or `date_format = "%m/%d/%Y"`'
    ):
        column(*cells).times("x")
    assert column(*cells, date_format="%m/%d/%Y").times("x")[0] == datetime(2021, 3, 4)
    assert column("03/04/2021 10:00", date_format="%d/%m/%Y").times("x")[0] == datetime(2021, 4, 3, 10)
    assert column("2021-03-04", date_format="%d/%m/%Y").times("x")[0] == datetime(2021, 3, 4)
    assert column("03/03/2021").times("x")[0] == datetime(2021, 3, 3)
    with pytest.raises(InputError, match="date_format"):
        column("21-03-24", "21-04-25").times("x")


def test_one_late_cell_settles_the_order(column):
    assert column(*["03/04/2021"] * 3001, "03/24/2021", "03/04/2021").times("x")[0] == datetime(2021, 3, 4)


@pytest.mark.parametrize("other", ["03/24/2021", "2021-03-04"])
@pytest.mark.parametrize("method", ["times", "predictor"])
def test_two_orders_in_one_column_are_refused(column, other, method):
    with pytest.raises(InputError, match=r"column `x`.*date_format"):
        getattr(column("24/03/2021", "25/03/2021", other), method)("x")


def test_offsets_make_instants_and_do_not_mix_with_local_times(column):
    cells = ["2021-03-28T01:30:00+01:00", "2021-03-28 03:30:00+0200", "2021-03-28T02:30:00Z"]
    assert column(*cells).times("x").to_list() == [datetime(2021, 3, 28, h, 30, tzinfo=UTC) for h in range(3)]
    with pytest.raises(InputError, match="time zone"):
        column(*cells, "2021-03-28 04:00").times("x")


def test_one_new_patient_is_read_as_the_training_file_was(read):
    fitted = read("day;dose;ward\n24/03/2021;0,5;A\n25/03/2021;2;7\n")
    for name in fitted.columns:
        fitted.predictor(name)
    formats = restored_formats(json.loads(json.dumps(saved_formats(fitted.formats))))
    new = read("Day;Dose;Ward\n03/04/2021;1,234;7\n", formats=formats)
    assert [new.predictor(name)[0] for name in new.columns] == [datetime(2021, 4, 3), 1.234, "7"]
    other_style = read("day,dose\n03/24/2021,1.234\n", formats=formats)
    assert [other_style.predictor(name)[0] for name in ("day", "dose")] == [datetime(2021, 3, 24), 1.234]
    assert formats == fitted.formats


def test_ids_are_text(column):
    assert column("007", " 7", "None", "=1+1").ids("x").to_list() == ["007", "7", "None", "=1+1"]
    assert column("12.0", "13.0").ids("x").to_list() == ["12", "13"]
    with pytest.raises(InputError, match="spreadsheet has rounded"):
        column("1.23457E+11", "1.23457E+11").ids("x")
    with pytest.raises(InputError, match=r"row 4.*also at labs.csv, row 2"):
        column("a", "b", "a").ids("x", unique=True)


def test_merged_ids_apply_to_the_rows_below(column):
    with collecting() as said:
        assert column("a", "", "", "b", "").ids("x").to_list() == list("aaabb")
    assert "merged cells" in said.notices[0]


@pytest.mark.parametrize("cells", [["a", "", "b"], ["a", "", "", "a", ""], ["", "a", "", ""]])
def test_any_other_blank_id_stops_the_run(column, cells):
    with pytest.raises(InputError, match="a blank is no id"):
        column(*cells).ids("x")


def events(rows, **lists):
    places, values = encoded(rows.text("x"))
    causes, _ = risk_causes(RiskOutcome(column="x", **lists), "x", values, places)
    return [None if place < 0 else cause == EVENT for place, cause in zip(places, causes, strict=True)]


def test_categories_match_whatever_their_case_and_spacing(column, names):
    rows = column("Went home", " WENT  HOME", "Went home", "None", "NA", "41.0", "041", "e\u0301", "\u00c9")
    assert rows.categories("x").to_list() == [*["went home"] * 3, "none", None, "41", "041", "é", "é"]
    assert rows.spellings("x")["went home"] == "Went home"
    assert events(rows, event=["41"], no_event=["went home", "none", "é"]) == [
        *[False] * 4,
        None,
        True,
        True,
        False,
        False,
    ]
    assert names(rows)[4] == "NA"


def test_outcome_values_that_match_nothing_list_what_is_there(column):
    with pytest.raises(InputError, match=r"`event` lists `death`.*`EXPIRY`, `HOME`"):
        events(column("EXPIRY", "HOME"), event=["death"])
    with pytest.raises(InputError, match=r"`0`, `2`.*`event`"):
        events(column("0", "2"))
    assert events(column("TRUE", "no", "1.0", "")) == [True, False, True, None]


@pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")
@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["1", "2.5", "<0.5", "3", "4", "clotted"], pl.Float64),
        ([*map(str, range(20)), *["not done"] * 60], pl.Float64),
        (["", ""], pl.Float64),
        (["<65", ">=65"], pl.String),
        (["0", "1", "2", "3+", "3+"], pl.Float64),
        (["0", "1+", "2+", "3+", "3+"], pl.String),
        (["1", "2", "4H", "4L"], pl.String),
        (["18-64", "65+"], pl.String),
        (["0303", "0304", "1000"], pl.String),
        ([*map(str, range(400, 460)), "V57", "V45", "E88", "V58", "V10"], pl.String),
        (["20190102", "20190315"], pl.Datetime),
        (["May", "March"], pl.String),
    ],
)
def test_the_kind_of_a_predictor(column, cells, kind):
    assert column(*cells).predictor("x").dtype == kind


def test_short_and_long_columns_are_read_alike(column, names):
    cells = [" Went  home\u00a0", "NA", "41.0", "", "e\u0301"]
    short, long = column(*cells), column(*cells * 100)
    assert long.categories("x").to_list() == short.categories("x").to_list() * 100
    assert names(long).to_list() == names(short).to_list() * 100


def test_results_keep_their_text_beside_their_numbers(column):
    numbers, text, _ = column("1,5", "POSITIVE", "<2", "").results("x")
    assert numbers.to_list() == [1.5, None, 2, None]
    assert text.to_list() == [None, "positive", None, None]


def test_a_two_digit_year_is_not_in_the_future(column):
    born = column("3/24/67", "3/24/85", "3/24/21", "", "3/24/2160").predictor("x")
    assert born.dt.year().to_list() == [1967, 1985, 2021, None, 2160]


@pytest.mark.parametrize("pair", ["120/80", "120/80 mmHg", "12/8"])
def test_a_pair_is_never_read_as_one_number(column, pair):
    rows = column(*range(100, 130), pair)
    assert rows.predictor("x").to_list() == [*range(100, 130), None]
    assert rows.tally.lines == [("x", Change.NOT_A_NUMBER, 1, pair)]
    assert column(pair, "135/90").predictor("x").to_list() == [pair.lower(), "135/90"]
