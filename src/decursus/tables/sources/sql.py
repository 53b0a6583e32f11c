"""The result of a query on the user's database, which is only ever read."""

import os
import re
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, quote_plus

import polars as pl

from decursus.errors import InputError
from decursus.tables.sources.cells import Cells, TypedColumn, cells_of, check_width
from decursus.tables.sources.frames import column_of
from decursus.tables.sources.stacking import end_to_end
from decursus.tables.sources.statement import one_select

if TYPE_CHECKING:
    from sqlalchemy import URL, Engine

PASSWORD_VARIABLE = "DECURSUS_DB_PASSWORD"
_FETCH_CELLS = 200_000
_SECRET_KEY = re.compile(r"pass|pwd|secret|token|odbc_connect", re.I)
_SQLITE_READS = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
}


def _parsed(url: str) -> "URL":
    from sqlalchemy import exc, make_url

    try:
        parsed = make_url(url)
        if "@" not in f"{parsed.host}{parsed.database if parsed.host else ''}":
            return parsed
    except (exc.ArgumentError, ValueError):
        pass
    raise InputError(
        "`url` must look like sqlite:///file.db or postgresql://user@host/database. Give the password in "
        f"the environment variable {PASSWORD_VARIABLE}."
    )


def without_password(url: str) -> str:
    parsed = _parsed(url)
    parsed = parsed.difference_update_query([key for key in parsed.query if _SECRET_KEY.search(key)])
    return parsed._replace(password=None).render_as_string()


def _engine(url: "URL") -> "Engine":
    from sqlalchemy import NullPool, create_engine

    if url.get_backend_name() == "sqlite":
        file = Path(url.database or "")
        if not file.is_file():
            raise InputError(f"There is no database {file}. Correct `url`.")

        def connect() -> sqlite3.Connection:
            return sqlite3.connect(f"{file.resolve().as_uri()}?mode=ro", uri=True)

        return create_engine("sqlite://", creator=connect, poolclass=NullPool)
    if url.drivername in ("postgres", "postgresql"):
        url = url.set(drivername="postgresql+psycopg")
    if url.password is None and PASSWORD_VARIABLE in os.environ:
        url = url.set(password=os.environ[PASSWORD_VARIABLE])
    options = {"postgresql_readonly": True} if url.get_backend_name() == "postgresql" else {}
    return create_engine(url, poolclass=NullPool, execution_options=options)


def read_sql(name: str, url: str, query: str | None, piece_cells: int | None) -> Iterator[Cells]:
    from sqlalchemy import exc

    if query is None:
        raise InputError(f'`url` of {name} needs a `query`, such as "SELECT * FROM {name}".')
    query = one_select(name, query)
    parsed = _parsed(url)
    try:
        yield from _fetch(name, parsed, query, piece_cells)
        return
    except (ImportError, exc.NoSuchModuleError):
        fault = (
            f"The driver for {parsed.get_backend_name()} is not installed. For PostgreSQL, install "
            "decursus[postgres]; for another database, its SQLAlchemy driver."
        )
    except (exc.SQLAlchemyError, sqlite3.Error) as error:
        cause = " ".join(str(getattr(error, "orig", error)).split())
        fault = (
            f"The database did not give {name}: {_scrubbed(cause, parsed)[:400]}. Check `url` and `query`."
        )
    # Raised out here so that the driver's own error, which may hold the password, is not attached.
    raise InputError(fault)


def _scrubbed(text: str, url: "URL") -> str:
    secrets = [url.password, os.environ.get(PASSWORD_VARIABLE), os.environ.get("PGPASSWORD")]
    secrets += [
        one for key, values in url.normalized_query.items() if _SECRET_KEY.search(key) for one in values
    ]
    for secret in filter(None, secrets):
        for form in (secret, quote(secret, safe=""), quote_plus(secret)):
            text = text.replace(form, "***")
    return text


def _fetch(name: str, url: "URL", query: str, piece_cells: int | None) -> Iterator[Cells]:
    """Nothing is committed, so whatever a database lets through is rolled back."""
    with _engine(url).connect() as connection:
        if isinstance(driver := connection.connection.driver_connection, sqlite3.Connection):
            driver.set_authorizer(
                lambda action, *_: sqlite3.SQLITE_OK if action in _SQLITE_READS else sqlite3.SQLITE_DENY
            )
        result = connection.execution_options(stream_results=True, no_parameters=True).exec_driver_sql(query)
        headings = list(result.keys())
        check_width(name, len(headings))
        batches: list[list[TypedColumn]] = []
        first_line, cells = 1, 0

        def piece() -> Cells:
            columns = [end_to_end(heading, parts) for heading, *parts in zip(headings, *batches, strict=True)]
            return cells_of(name, columns, first_line)

        while rows := result.fetchmany(_FETCH_CELLS // len(headings)):
            if piece_cells and cells >= piece_cells:
                yield piece()
                batches, first_line, cells = [], first_line + cells // len(headings), 0
            batches.append([column_of("", values) for values in zip(*rows, strict=True)])
            cells += len(rows) * len(headings)
        batches = batches or [[TypedColumn(pl.Series(dtype=pl.String))] * len(headings)]
        yield piece()
