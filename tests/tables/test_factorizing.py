"""A long column takes other routes than a short one, and must be read the same."""

import polars as pl
import pytest

from decursus.study.schema import Table
from decursus.tables.factorizing import factorized
from decursus.tables.read import read_table

CELLS = ["Na", "K", " K\u00a0", None, "", "NA", "not done"]
NUMBERS = ["1,5", "2", " 1.000,25 ", None, "<0,5", "NA", "not done"]


def lengthened(cells, in_runs, times=1_000):
    return [cell for cell in cells for _ in range(times)] if in_runs else cells * times


def rows_of(cells):
    return read_table(Table(path=pl.DataFrame({"x": cells}), missing=["not done"]))


@pytest.mark.parametrize("in_runs", [False, True])
@pytest.mark.parametrize(
    ("cells", "read", "expected"),
    [
        (CELLS, None, ["Na", "K", "K", None, None, "NA", None]),
        (CELLS, lambda rows: rows.text("x"), [None, "K", "K", None, None, None, None]),
        (["a", "b", "b "], lambda rows: rows.ids("x"), ["a", "b", "b"]),
        (NUMBERS, lambda rows: rows.numbers("x", lenient=True), [1.5, 2, 1000.25, None, 0.5, None, None]),
    ],
)
def test_length_and_order_do_not_change_the_reading(cells, read, expected, in_runs, names):
    read = read or names
    assert read(rows_of(cells)).to_list() == expected
    assert read(rows_of(lengthened(cells, in_runs))).to_list() == lengthened(expected, in_runs)


@pytest.mark.parametrize("times", [1, 1_000])
@pytest.mark.parametrize("in_runs", [False, True])
def test_distinct_cells_are_counted_without_the_blanks(in_runs, times):
    cells = factorized(pl.Series("x", lengthened(["a", None, "b", "a"], in_runs, times)))
    assert dict(zip(cells.distinct, cells.counts, strict=True)) == {"a": 2 * times, "b": times}
