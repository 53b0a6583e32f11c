import sqlite3
import traceback
from contextlib import closing
from datetime import UTC, datetime
from urllib.parse import quote

import polars as pl
import pytest
from postgres_server import PASSWORD, running_postgres

import decursus as dc
from decursus.errors import InputError
from decursus.study.schema import Table
from decursus.tables import read
from decursus.tables.read import read_pieces, read_table
from decursus.tables.sources import sql


@pytest.fixture
def sqlite(tmp_path):
    path = tmp_path / "ward 100%.db"
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE labs (id, charted, result)")
        results = [None, None, 1.234, 2, "<0.5"]
        database.executemany("INSERT INTO labs VALUES (?, '2021-03-04 10:00', ?)", enumerate(results))
    return path


@pytest.fixture(scope="module")
def postgres(need):
    with running_postgres(need) as url:
        import psycopg

        with psycopg.connect(url, password=PASSWORD) as database:
            database.execute(
                "CREATE TABLE labs AS SELECT (10000000000000000000 + n)::numeric(20) AS id, "
                "timestamptz '2021-03-04 10:00+02' AS charted, (n / 8.0)::numeric(6, 3) AS result, "
                "'50% dextrose' AS test FROM generate_series(1, 5) AS n; CREATE SEQUENCE counter"
            )
        yield url


def test_sqlite_with_several_types_in_one_column(sqlite):
    rows = read_table(Table(url=f"sqlite:///{sqlite}", query="-- all; of it\nSELECT * FROM labs;"), ["ID"])
    assert rows.ids("id").to_list() == list("01234")
    assert rows.times("charted")[0] == datetime(2021, 3, 4, 10)
    assert rows.numbers("result", lenient=True).to_list() == [None, None, 1.234, 2, 0.5]


@pytest.mark.parametrize("piece_cells", [6, 1000])
def test_sql_comes_in_pieces(sqlite, monkeypatch, piece_cells):
    monkeypatch.setattr(sql, "_FETCH_CELLS", 6)
    monkeypatch.setattr(read, "PIECE_CELLS", piece_cells)
    pieces = list(read_pieces(Table(url=f"sqlite:///{sqlite}", query="SELECT * FROM labs"), name="labs"))
    assert len(pieces) == (3 if piece_cells == 6 else 1)
    assert pl.concat(one.numbers("result", lenient=True) for one in pieces).to_list() == [
        None,
        None,
        1.234,
        2,
        0.5,
    ]
    assert pieces[-1].place(pieces[-1].height - 1) == "labs, row 5"


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM labs",
        "WITH x AS (SELECT 1) DELETE FROM labs RETURNING id",
        "SELECT 1; DROP TABLE labs",
        "VACUUM INTO 'copy.db'",
        "ATTACH 'new.db' AS new",
        "SELECT * FROM absent",
    ],
)
def test_sqlite_is_only_read(sqlite, query, monkeypatch):
    monkeypatch.chdir(sqlite.parent)
    before = sqlite.read_bytes()
    with pytest.raises(InputError, match="`query`"):
        read_table(Table(url=f"sqlite:///{sqlite}", query=query))
    assert sqlite.read_bytes() == before
    assert list(sqlite.parent.iterdir()) == [sqlite]


def test_a_missing_database_is_not_created(tmp_path):
    with pytest.raises(InputError, match="no database"):
        read_table(Table(url=f"sqlite:///{tmp_path}/none.db", query="SELECT 1"))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("variable", [sql.PASSWORD_VARIABLE, "PGPASSWORD"])
def test_postgres_with_its_password_in_the_environment(postgres, monkeypatch, variable):
    monkeypatch.setenv(variable, PASSWORD)
    rows = read_table(
        Table(url=postgres, query="SELECT * FROM labs WHERE test LIKE '50%' AND id::text > ':x' IS NOT NULL")
    )
    assert rows.ids("id")[0] == "10000000000000000001"
    assert rows.times("charted")[0] == datetime(2021, 3, 4, 8, tzinfo=UTC)
    assert rows.numbers("result").to_list() == [0.125, 0.25, 0.375, 0.5, 0.625]


@pytest.mark.parametrize(
    "query",
    [
        "WITH gone AS (DELETE FROM labs RETURNING *) SELECT * FROM gone",
        "SELECT * INTO copy FROM labs",
        "SELECT nextval('counter')",
        "SELECT 1; COMMIT; DROP TABLE labs",
        "SELECT $$'$$; COMMIT; BEGIN READ WRITE; DROP TABLE labs; COMMIT; SELECT $$'$$",
    ],
)
def test_postgres_is_only_read(postgres, monkeypatch, query):
    monkeypatch.setenv(sql.PASSWORD_VARIABLE, PASSWORD)
    with pytest.raises(InputError):
        read_table(Table(url=postgres, query=query))
    assert read_table(Table(url=postgres, query="SELECT * FROM labs")).height == 5


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://analyst:hunter2@{server}",
        "postgresql://analyst@{server}?password=hunter2",
        "postgresql://analyst@{server}",
        "postgresql://analyst:x@hunter2@{server}",
        "postgresql+nodriver://analyst:hunter2@{server}",
        "postgresql:/analyst:hunter2@{server}",
    ],
)
def test_no_error_holds_the_password(postgres, monkeypatch, url):
    monkeypatch.setenv(sql.PASSWORD_VARIABLE, "hunter2")
    with pytest.raises(InputError) as caught:
        read_table(Table(url=url.format(server=postgres.partition("@")[2]), query="SELECT 1"))
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")
def test_no_file_of_a_run_holds_the_password(postgres, tmp_path):
    encoded = quote(PASSWORD, safe="")
    query = "SELECT n AS id, 1 AS hour, n % 17 AS pulse, n % 3 = 0 AS died FROM generate_series(1, 90) AS n"
    table = {"url": postgres.replace("@", f":{encoded}@"), "query": query, "id": "id", "time": "hour"}
    sections = {"outcome": {"column": "died"}, "prediction": {"at": "2 hours"}, "model": {"name": "logistic"}}
    dc.fit({"task": "risk", "time_unit": "hours", "measurements": table, **sections}, out=tmp_path / "run")
    saved = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert postgres.encode() in saved
    assert b"s3cret" not in saved


def test_a_saved_url_has_no_password():
    url = "postgresql://analyst:hunter2@127.0.0.1/ward?sslmode=require&password=hunter2"
    assert sql.without_password(url) == "postgresql://analyst@127.0.0.1/ward?sslmode=require"


@pytest.mark.parametrize(
    "query",
    [
        "SELECT 1 DELETE FROM labs COMMIT",
        "SELECT 1.DELETE labs",
        "select 1/**/exec('drop table labs')",
        "SELECT * INTO copy FROM labs",
        "SELECT [a'] DROP TABLE labs --']",
    ],
)
def test_a_second_statement_is_refused_before_any_database_sees_it(tmp_path, query):
    with pytest.raises(InputError, match="must be one SELECT"):
        read_table(Table(url=f"sqlite:///{tmp_path}/absent.db", query=query))


@pytest.mark.parametrize(
    "query",
    [
        ";WITH x AS (SELECT * FROM labs) SELECT id FROM x",
        "SELECT id FROM labs; -- the end\n",
        """SELECT id, 'delete; me' AS "update", id AS [drop date], id AS created FROM labs""",
    ],
)
def test_queries_as_people_write_them(sqlite, query):
    assert read_table(Table(url=f"sqlite:///{sqlite}", query=query)).height == 5


def test_numbers_stay_numbers_across_batches_whatever_the_decimal_mark(postgres, sqlite, monkeypatch):
    monkeypatch.setenv(sql.PASSWORD_VARIABLE, PASSWORD)
    monkeypatch.setattr(sql, "_FETCH_CELLS", 2)
    query = ";SELECT x::numeric FROM unnest(ARRAY['5', '6', '1.234', '7']) AS x;"
    assert read_table(Table(url=postgres, query=query, decimal=",")).numbers("x").to_list() == [
        5,
        6,
        1.234,
        7,
    ]
    rows = read_table(Table(url=f"sqlite:///{sqlite}", query="SELECT result FROM labs", decimal=","))
    assert rows.predictor("result")[2] == 1.234


def test_timestamptz_keeps_the_local_day(postgres, monkeypatch):
    monkeypatch.setenv(sql.PASSWORD_VARIABLE, PASSWORD)
    monkeypatch.setenv("PGTZ", "Europe/Berlin")
    query = "SELECT unnest(ARRAY['2021-01-03', '2021-07-03']::timestamptz[]) AS day"
    days = read_table(Table(url=postgres, query=query)).times("day").dt.replace_time_zone(None)
    assert days.to_list() == [datetime(2021, 1, 3), datetime(2021, 7, 3)]
