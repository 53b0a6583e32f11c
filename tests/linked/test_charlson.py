"""The Charlson index, on worked cases in both versions of ICD."""

import polars as pl
import pytest

from decursus.linked.added_columns import AddedColumns
from decursus.linked.timeline import StayColumns, Timeline
from decursus.study.schema import CodeTable, LinkedStays, Table
from decursus.tables.read import read_table

CASES = [  # codes with their versions, and the index
    ({"4280": 9, "I509": 10}, 1),
    ({"40403": 9}, 3),  # heart failure and kidney disease in one code
    ({"25000": 9, "E112": 10}, 2),  # complicated diabetes replaces the other
    ({"C509": 10, "1970": 9}, 6),
    ({"K700": 10, "K704": 10, "B20": 10}, 9),
    ({"V434": 9, "07054": 9}, 2),
    ({"1739": 9, "C449": 10, "E8789": 9, "I10": 10, "4430": 9}, 0),  # near misses
    ({"i25.2": 10, "42.1": 9, "290.0": 9}, 8),  # dots, and the zero that a spreadsheet dropped
]


def added(cases, with_versions=True, **keys):
    rows = [(stay, code, version) for stay, codes in enumerate(cases) for code, version in codes.items()]
    codes = pl.DataFrame(rows, ["stay", "code", "icd_version"], orient="row")
    codes = codes if with_versions else codes.drop("icd_version")
    table = CodeTable(path=codes, id="stay", code="code", known="at admission", **{"name": "x"} | keys)
    stays = read_table(Table(path=pl.DataFrame({"stay": range(len(cases))})))
    timeline = Timeline(stays, StayColumns("admissions", "stay", None, None, None))
    return AddedColumns(timeline, LinkedStays(), [table], is_fitted=False)


@pytest.mark.parametrize("with_versions", [True, False])
def test_worked_cases(with_versions):
    index = added([codes for codes, _ in CASES], with_versions).column("x: Charlson index")
    assert index.to_list() == [expected for _, expected in CASES]


def test_a_cell_may_hold_several_codes():
    columns = added([{"428.0, I50.9": 0}, {"C78.0;N18.3": 0}, {"250,41": 0}], with_versions=False)
    assert columns.column("x: Charlson index").to_list() == [1, 8, 2]


def test_the_version_tells_a_car_crash_from_a_graft():
    columns = added([{"V434": 9, "E8701": 9}, {"V434": 10, "E870": 10}])
    assert columns.column("x: Charlson index").to_list() == [1, 0]
    assert columns.column("x: E87").to_list() == [0, 1]


@pytest.mark.parametrize(
    "codes",
    [
        {"4281": 9, "3722": 9, "0DTJ4ZZ": 10},  # procedures
        {"4281": 9, "41.04": 9, "966": 9},
        {"42820": 0, "99213": 0},  # CPT
        {"C03CA01": 0, "N02BE01": 0},  # ATC
    ],
)
def test_other_codes_get_no_index(codes):
    assert "x: Charlson index" not in added([codes] * 3).chosen(pl.arange(3, eager=True).to_numpy())
