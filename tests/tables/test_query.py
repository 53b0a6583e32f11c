from datetime import datetime

import pytest

from decursus.errors import InputError
from decursus.notices import collecting

BILLS = (
    "Export of March\nid;Bed Days;left;odd\n007;9,5;24/03/2021;1,234\n007;10;02/04/2021;1\n7;2;03/04/2021;2\n"
)


def test_a_query_sees_numbers_and_dates_and_reports_its_rows(read):
    query = 'SELECT id, max(bed_days) AS days, max("left") AS last FROM data GROUP BY id ORDER BY id;'
    with collecting() as said:
        rows = read(BILLS, "id", "days", query=query)
    assert rows.ids("id").to_list() == ["007", "7"]
    assert rows.numbers("days").to_list() == [10, 2]
    assert rows.times("last")[0] == datetime(2021, 4, 2)
    assert said.notices == ["labs.csv: the query took in 3 rows and gave 2."]


def test_columns_that_a_query_passes_on_are_typed_as_without_it(read):
    rows = read(BILLS, "id", query="SELECT * FROM data WHERE id = '007'")
    assert rows.numbers("bed days").to_list() == [9.5, 10]
    with pytest.raises(InputError, match="`decimal"):
        rows.numbers("odd")


@pytest.mark.parametrize(
    "query",
    [
        "COPY data TO '{folder}/copy.csv'",
        "SELECT * FROM read_csv('{folder}/labs.csv')",
        "SELECT * FROM glob('{folder}/*')",
        "SELECT 1 AS id; COPY data TO '{folder}/copy.csv'",
        "ATTACH '{folder}/new.db'",
        "SET enable_external_access = true",
        "SELECT * FROM labs",
        "SELEC 1",
        "",
    ],
)
def test_a_query_reaches_nothing_but_its_table(read, tmp_path, monkeypatch, query):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="`query`"):
        read(BILLS, query=query.format(folder=tmp_path))
    assert [path.name for path in tmp_path.iterdir()] == ["labs.csv"]


def test_duckdb_may_not_fetch_extensions(read):
    query = "SELECT value FROM duckdb_settings() WHERE name ~ 'auto.*_known_ext.*|enable_external_access'"
    assert read(BILLS, query=query).text("value").to_list() == ["false"] * 3


def test_a_query_may_pivot_and_subtract_times(read):
    labs = "id,test,value,came,left\na,hr,60,2021-03-04 10:00,2021-03-05 22:00\na,k,4,2021-03-04 10:00,\n"
    rows = read(labs, "id", query="PIVOT (SELECT id, test, value FROM data) ON test USING max(value);")
    assert [rows.numbers(test).to_list() for test in ("hr", "k")] == [[60], [4]]
    rows = read(labs, "id", query=';WITH x AS (SELECT id, "left" - came AS stay FROM data) FROM x; -- end')
    assert rows.lengths("stay", days_per_unit=7).days[0] == 1.5
    assert rows.times("stay").to_list() == [36, None]


def test_a_query_sees_local_days(read):
    rows = read("id,t\na,2021-03-04T00:30+01:00\n", "id", query="SELECT id, t, day(t) AS day FROM data")
    assert (rows.numbers("day")[0], rows.times("t").dt.day()[0]) == (4, 4)
