"""One way to read a CDM's tables, whether they are files or in a database."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from decursus.errors import InputError
from decursus.study.schema import Omop, Table
from decursus.tables.formats import Formats
from decursus.tables.omop.files import file_pieces, table_files
from decursus.tables.rows import Rows
from decursus.tables.sources.cells import Cells, require
from decursus.tables.sources.sql import read_sql
from decursus.tables.text import as_text, trimmed

_PIECE_CELLS = 2_000_000
_IDS_A_QUERY = 10_000
_TIME = pl.Datetime("us")


class Cdm:
    def __init__(self, layout: Omop, date_format: str | None = None) -> None:
        self.layout, self._settings = layout, Table(date_format=date_format)

    def has(self, table: str) -> bool:
        if self.layout.path is not None:
            return next(table_files(Path(self.layout.path), table), None) is not None
        self._headings("person")  # so that a failed connection is not taken for a missing table
        try:
            self._headings(table)
        except InputError:
            return False
        return True

    def pieces(
        self, table: str, needed: Sequence[str], optional: Sequence[str] = (), where: str | None = None
    ) -> Iterator[Rows]:
        """An absent `optional` column is blank. `where` only spares a database from sending other rows."""
        formats: Formats = {}
        for cells in self._cells(table, [*needed, *optional], where):
            require(cells, needed)
            absent = [pl.lit(None, pl.String).alias(one) for one in optional if one not in cells.frame]
            cells = replace(cells, frame=cells.frame.with_columns(absent))
            yield Rows(cells.name, [cells], self._settings, formats)

    def of_visitors(self) -> str:
        """A `where` for the persons who have one of the study's visits."""
        kinds = ", ".join(map(str, self.layout.visit_concepts))
        visits = self._qualified("visit_occurrence")
        return f"person_id IN (SELECT person_id FROM {visits} WHERE visit_concept_id IN ({kinds}))"

    def concepts(self, ids: Collection[int]) -> pl.DataFrame:
        """The id, name, code and vocabulary of those that the vocabulary has. An extract may have none."""
        schema = {"id": pl.Int64, "name": pl.String, "code": pl.String, "vocabulary": pl.String}
        found, wanted = [pl.DataFrame(schema=schema)], sorted(ids)
        step = _IDS_A_QUERY if self.layout.url else len(wanted)
        for start in range(0, len(wanted), step) if wanted and self.has("concept") else ():
            where = f"concept_id IN ({', '.join(map(str, wanted[start : start + step]))})"
            columns = ["concept_name", "concept_code", "vocabulary_id"]
            for rows in self.pieces("concept", ["concept_id", columns[0]], columns[1:], where):
                own = concept_ids(rows, "concept_id")
                rows = rows.filter(is_wanted := own.is_in(wanted).fill_null(False))
                cells = [own.filter(is_wanted), *(words(rows, column) for column in columns)]
                found.append(pl.DataFrame(dict(zip(schema, cells, strict=True))))
        return pl.concat(found).sort("id", "name").unique("id", keep="first", maintain_order=True)

    def _cells(self, table: str, columns: Sequence[str], where: str | None) -> Iterator[Cells]:
        if self.layout.url is not None:
            headings = [one for one in self._headings(table) if one.lower() in columns]
            chosen = ", ".join(one if one.islower() else f'"{one}"' for one in headings) or "*"
            query = f"SELECT {chosen} FROM {self._qualified(table)}{f' WHERE {where}' if where else ''}"
            for cells in read_sql(f"the table {table}", self.layout.url, query, _PIECE_CELLS):
                numbers = cells.typed_numbers
                yield replace(
                    cells,
                    frame=cells.frame.rename(str.lower),
                    typed_numbers=None if numbers is None else numbers.rename(str.lower),
                )
            return
        assert self.layout.path is not None
        root, is_found = Path(self.layout.path), False
        for name, source in table_files(root, table):
            is_found = True
            yield from file_pieces(name, source, columns)
        if not is_found:
            raise InputError(
                f"{root.name} has no OMOP table {table}, such as {table}.csv or {table}.parquet. Add it, or "
                "correct `path` under [data]."
            )

    def _headings(self, table: str) -> list[str]:
        assert self.layout.url is not None
        query = f"SELECT * FROM {self._qualified(table)} WHERE 1 = 0"
        [cells] = read_sql(f"the table {table}", self.layout.url, query, None)
        return cells.frame.columns

    def _qualified(self, table: str) -> str:
        layout = self.layout
        schema = (layout.vocabulary_schema if table == "concept" else None) or layout.cdm_schema
        return f"{schema}.{table}" if schema else table


def keys(rows: Rows, column: str) -> pl.Series:
    """Ids of persons and visits, as text. `12.0` is how pandas writes 12 beside a blank."""
    return rows.text(column).str.strip_suffix(".0").alias(column)


def concept_ids(rows: Rows, column: str) -> pl.Series:
    """Null for 0, which means that no concept matched."""
    cells = rows.raw(column)
    ids = cells.cast(pl.Int64, strict=False)
    if ids.count() < cells.count():
        ids = rows.numbers(column).cast(pl.Int64)
    return ids.replace(0, None).alias(column)


def words(rows: Rows, column: str) -> pl.Series:
    """Only a blank is missing here: `NA` is sodium."""
    return trimmed(as_text(rows.raw(column)))


def times(rows: Rows, column: str) -> pl.Series:
    """On the wall clock, since the CDM's dates have no zone."""
    if not rows.raw(column).count() or not (read := rows.times(column)).count():
        return pl.repeat(None, rows.height, dtype=_TIME, eager=True).alias(column)
    if not read.dtype.is_temporal():
        raise rows.fault(column, read.is_not_null().arg_true()[0], "is not a date. Write it as 2024-01-31.")
    return read.dt.replace_time_zone(None).cast(_TIME).alias(column)


def moments(rows: Rows, prefix: str) -> pl.Series:
    """The optional datetime of an event, and else its date."""
    exact = times(rows, f"{prefix}_datetime")
    return exact.fill_null(times(rows, f"{prefix}_date")) if exact.has_nulls() else exact


def named(ids: pl.Expr, concepts: pl.DataFrame, column: str = "name") -> pl.Expr:
    return ids.replace_strict(concepts["id"], concepts[column], default=None, return_dtype=pl.String)
