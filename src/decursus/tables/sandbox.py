"""A DuckDB that holds one frame and can reach nothing else: no file, extension or connection."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import polars as pl

from decursus.errors import InputError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


@contextmanager
def sandbox(data: pl.DataFrame, failure: str) -> Iterator["DuckDBPyConnection"]:
    """The frame is the table `data`. An error in SQL becomes an `InputError` that opens with `failure`."""
    import duckdb

    zones = (getattr(dtype, "time_zone", None) for dtype in data.dtypes)
    with tempfile.TemporaryDirectory(prefix="decursus-") as spill:
        settings: dict[str, str | bool | int | float | list[str]] = {
            "temp_directory": spill,
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "threads": 1,  # several would return grouped rows, and add up floats, in an order that varies
        }
        try:
            with duckdb.connect(config=settings) as connection:
                if data.width:
                    connection.register("data", data.to_arrow())
                connection.execute("SET TimeZone = ?", [next(filter(None, zones), "UTC")])
                connection.execute("SET enable_external_access = false; SET lock_configuration = true")
                yield connection
        except (duckdb.Error, pl.exceptions.PolarsError) as error:
            cause = " ".join(str(error).split())[:400]
            raise InputError(f"{failure} {cause}") from None
