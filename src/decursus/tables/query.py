"""A study's `query` over a file or frame."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

import polars as pl

from decursus.notices import notice
from decursus.study.schema import Table
from decursus.tables.parsing.numbers import BOUND, CODE_IN_DIGITS
from decursus.tables.rows import Rows
from decursus.tables.sandbox import sandbox
from decursus.tables.sources.cells import Cells, named_cells
from decursus.tables.sources.statement import one_select, one_statement
from decursus.tables.text import fold_name, shown, trimmed

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation


def run_query(rows: Rows, table: Table) -> Cells:
    import duckdb

    query = one_statement(rows.name, table.query or "")
    # Only the columns that the query names are typed for it, under the query's spelling of their names.
    words = re.findall(r'"([^"]+)"|(\w+)', re.sub(r"'[^']*'", " ", query))
    named = {fold_name(quoted or bare): quoted or bare for quoted, bare in words}
    ids = {fold_name(getattr(table, key, None) or "") for key in ("id", "patient")}
    data = pl.DataFrame(
        _as_named(_typed(rows, column, key in ids), named[key])
        if (key := fold_name(column)) in named
        else _untyped(rows, column)
        for column in rows.columns
    )
    with sandbox(data, f"`query` failed on {rows.name}, which it must call `data`.") as connection:
        kinds = [statement.type for statement in connection.extract_statements(query)]
        if kinds != [duckdb.StatementType.SELECT]:  # DuckDB makes several statements of a PIVOT
            one_select(rows.name, query)
        result = _fetched(connection.sql(query))
    notice(f"{rows.name}: the query took in {rows.height:,} rows and gave {result.height:,}.")
    cells = named_cells(f"the query's result on {rows.name}", result.get_columns())
    # A column that the query makes anew may have an old name, but not the old meaning.
    made = {
        fold_name(quoted or bare) for quoted, bare in re.findall(r'(?i)\bas\s+(?:"([^"]+)"|(\w+))', query)
    }
    return replace(cells, codebooks={key: one for key, one in rows.codebooks.items() if key not in made})


def _fetched(result: "DuckDBPyRelation") -> pl.DataFrame:
    """polars cannot take DuckDB's intervals, such as a difference of times, so they come as microseconds."""
    spans = [at for at, kind in enumerate(result.types) if kind == "INTERVAL"]
    if not spans:
        return result.pl()
    columns = (f"epoch_us(#{at + 1})" if at in spans else f"#{at + 1}" for at in range(len(result.types)))
    frame = result.project(", ".join(f"{column} AS c{at}" for at, column in enumerate(columns))).pl()
    frame = frame.with_columns(pl.nth(spans).cast(pl.Duration("us")))
    return frame.rename(dict(zip(frame.columns, result.columns, strict=True)))


def _typed(rows: Rows, column: str, is_id: bool) -> pl.Series:
    """A column of text in the type that fits every cell, so that SQL compares and sorts it rightly."""
    if rows.raw(column).dtype != pl.String:
        return rows.raw(column)
    text, unchanged = rows.text(column), trimmed(rows.raw(column))
    whole = text.cast(pl.Int64, strict=False)
    if text.count() and whole.cast(pl.String).equals(text):
        return whole
    if is_id or not text.count():
        return unchanged
    if rows.holds_dates(column):
        return rows.times(column)
    if text.str.contains(CODE_IN_DIGITS).any():
        return unchanged
    values, _ = rows.column(column).plain_numbers(lenient=True)
    if values.count() == text.count() and not text.str.contains(BOUND).any():
        return values
    if 2 * values.count() > text.count():
        notice(f"{rows.name}: {shown(column)} is text in the query, since some of its cells are not numbers.")
    return unchanged


def _untyped(rows: Rows, column: str) -> pl.Series:
    """As text, a workbook's number cells would be rounded, and their points open to doubt."""
    cells, numbers = rows.raw(column), rows.number_cells(column)
    if numbers is not None and numbers.count() == cells.count() and (numbers != numbers.floor()).any():
        return numbers
    return cells


def _as_named(column: pl.Series, spelling: str) -> pl.Series:
    """DuckDB ignores case by itself, but not spacing."""
    return column if column.name.lower() == spelling.lower() else column.alias(spelling)
