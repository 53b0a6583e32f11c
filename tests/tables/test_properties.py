"""Seeded round trips, and fuzzing in which the only failure allowed is an `InputError`.

DECURSUS_FUZZ=20000 makes it a longer run.
"""

import csv
import io
import os
from contextlib import suppress
from datetime import datetime

import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from decursus.errors import InputError
from decursus.study.schema import Table
from decursus.tables.read import read_table
from decursus.tables.rows import Rows
from decursus.tables.sources.delimited import read_delimited

pytestmark = pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")
seeded = settings(
    max_examples=int(os.environ.get("DECURSUS_FUZZ", "60")), derandomize=True, deadline=None, database=None
)


def glued(*pieces, most=8):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


def column_of(cells, **settings):
    return read_table(Table(path=pl.DataFrame({"x": cells}, {"x": pl.String}), **settings))


def use_in_every_way(rows):
    for name in rows.columns:
        for method in (
            rows.ids,
            rows.numbers,
            rows.results,
            rows.times,
            lambda name: rows.lengths(name, 1),
            rows.predictor,
            rows.spellings,
        ):
            with suppress(InputError):
                method(name)


@seeded
@given(
    cells=st.lists(
        st.tuples(*[glued("a", "é", "5", " ", ",", ";", "\t", '"', "\n", "'", "#")] * 2), min_size=1
    ),
    separator=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    ending=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_a_csv_writer_saves_is_read_back(cells, separator, encoding, ending, quoting):
    rows = [(left, str(at), right) for at, (left, right) in enumerate(cells)]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=ending, quoting=quoting).writerows(
        [("x", "id", "y"), *rows]
    )
    part = read_delimited("a.csv", text.getvalue().encode(encoding), Table(), ["id"])
    assert [[(cell or "").strip() for cell in row] for row in part.frame.rows()] == [
        [cell.strip() for cell in row] for row in rows
    ]


@seeded
@given(st.lists(st.tuples(*[glued("5", '"', " ", most=3)] * 2), min_size=1, max_size=8))
def test_unquoted_inch_marks_never_swallow_a_row(cells):
    lines = [f"{at},5{left},5{right}\n" for at, (left, right) in enumerate(cells)]
    part = read_delimited("a.csv", ("id,x,y\n" + "".join(lines)).encode(), Table(), ["id"])
    assert part.frame.rows() == [(str(at), f"5{left}", f"5{right}") for at, (left, right) in enumerate(cells)]


@seeded
@given(
    values=st.lists(st.decimals(-(10**7), 10**7, places=3), min_size=1, max_size=6),
    marks=st.sampled_from([",.", ".,", " ,", "_.", "_,"]),
)
def test_a_number_is_read_rightly_or_not_at_all(values, marks):
    table = str.maketrans({",": marks[0].strip("_"), ".": marks[1]})
    cells = [f"{value.normalize():,f}".translate(table) for value in values]
    expected = list(map(float, values))
    assert column_of(cells, decimal=marks[1]).numbers("x").to_list() == expected
    content = "id;x\n" + "".join(f"a;{cell}\n" for cell in cells)
    with suppress(InputError):
        part = read_delimited("a.csv", content.encode(), Table(), ["id"])
        assert Rows("a.csv", [part], Table(), {}).numbers("x").to_list() == expected


@seeded
@given(
    times=st.lists(st.datetimes(datetime(1970, 1, 1), datetime(2068, 1, 1)), min_size=1, max_size=5),
    day=st.sampled_from(
        ["%d/%m/%Y", "%-m/%-d/%Y", "%d.%m.%y", "%y-%m-%d", "%Y%m%d", "%-d %B %Y", "%b %-d, %Y"]
    ),
    clock=st.sampled_from([" %H:%M:%S", " %-I:%M:%S %p", "T%H:%M:%S"]),
)
def test_a_date_is_read_rightly_or_not_at_all(times, day, clock):
    times = [time.replace(microsecond=0) for time in times]
    cells = [time.strftime(day + clock) for time in times]
    assert column_of(cells, date_format=(day + clock).replace("%-", "%")).times("x").to_list() == times
    try:
        assert column_of(cells).times("x").to_list() == times
    except InputError as error:
        assert "no other cell tells" in str(error)


CELL = glued(
    "2021", "03", "24", "1", "0", "99", "-", "/", ".", ",", ":", " ", "T", "Z", "+", "e", "PM", "Mar", "%",
    "<", "kg", "$", "\0", "\u0663", "\uff11", "NA", "inf", "20210304", "2021-03-04", "10:00", "\u00b2",
)  # fmt: skip


@seeded
@given(
    cells=st.lists(st.none() | CELL, min_size=1, max_size=5),
    decimal=st.sampled_from([None, ".", ","]),
    date_format=st.none()
    | glued("%Y", "%m", "%d", "%H", "%M", "%z", "%s", "%", "%Q", "-", "Z", "%+", most=5),
    missing=st.lists(CELL, max_size=1),
)
@example(cells=[None], decimal=None, date_format="%H", missing=[])
def test_no_cell_crashes_the_typing(cells, decimal, date_format, missing):
    use_in_every_way(column_of(cells, decimal=decimal, date_format=date_format, missing=missing))


@seeded
@given(
    text=glued(
        "id",
        "x",
        "1",
        ",",
        ";",
        "\t",
        '"',
        "\n",
        "\n",
        "\r",
        " ",
        "\0",
        "\xff",
        "\xfe",
        "\x81",
        "*",
        "^a$",
        most=30,
    ),
    encoding=st.sampled_from([None, None, None, "utf-16", "hex", "nonsense", "\0"]),
    separator=st.sampled_from([None, None, None, " ", ";;", "", "0", "é"]),
)
@example(text="^a$,*\n1,2", encoding=None, separator=None)
def test_no_bytes_crash_the_reader(text, encoding, separator):
    table = Table(encoding=encoding, separator=separator)
    with suppress(InputError):
        part = read_delimited("a.csv", text.encode("latin-1"), table, ["id"])
        use_in_every_way(Rows("a.csv", [part], table, {}))


TRAINING = {
    "points": [f"{at / 4}" for at in range(1, 40)],
    "commas": [f"{at},5" for at in range(1, 40)] + ["1.200,5"],
    "whole": [*map(str, range(20, 90)), *["-999"] * 5],
    "units": [f"{at} kg" for at in range(50, 90)],
    "flag": ["0", "1"] * 10,
    "words": ["yes", "no"] * 10,
    "days": ["24/03/2021", "02/04/2021"],
}
NEW_CELL = st.sampled_from([
    "3", "99", "-1", "-999", "9999", "1.234", "1,234", "2,5", "2.5", "1.9 H", "1,9*", "5+", "<2", "NEG", "TR",
    "160 lb", "70 kg", "74 days", "120/80", "Y", "true", "1e300", "clotted", "03/04/2021", "03/24/2021",
    "25/04/2021", "2021-03-04", "1900-01-01", "2100-01-01", "44259", None,
])  # fmt: skip


@seeded
@given(trained=st.sampled_from(list(TRAINING)), cells=st.lists(NEW_CELL, min_size=2, max_size=6))
def test_a_new_cell_has_one_reading_whatever_stands_beside_it(trained, cells):
    fitted = column_of(TRAINING[trained])
    fitted.predictor("x")

    def read(some):
        table = Table(path=pl.DataFrame({"x": some}, {"x": pl.String}))
        with suppress(InputError):
            return read_table(table, formats=fitted.formats).predictor("x").to_list()

    for cell, beside_others in zip(cells, read(cells) or (), strict=False):
        assert read([cell]) in (None, [beside_others])
