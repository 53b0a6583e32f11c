"""From a study's table to its rows, whatever the source."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from decursus.errors import InputError
from decursus.notices import notice
from decursus.study.schema import Join, OmopView, Table
from decursus.tables.formats import Formats, as_fitted
from decursus.tables.joining import Joiner
from decursus.tables.omop.views import read_view
from decursus.tables.pairing_times import with_times_paired
from decursus.tables.query import run_query
from decursus.tables.rows import Rows
from decursus.tables.sources.catalogue import comes_in_pieces, read_file
from decursus.tables.sources.cells import Cells, require
from decursus.tables.sources.files import find_files
from decursus.tables.sources.frames import read_frame
from decursus.tables.sources.sql import read_sql
from decursus.tables.splitting_pairs import with_pairs_split
from decursus.tables.text import pair_source

PIECE_CELLS = 8_000_000


def read_table(
    table: Table,
    needs: Iterable[str | None] = (),
    name: str = "the table",
    formats: Formats | None = None,
    may_be_empty: bool = False,
    time_unit: str | None = None,
) -> Rows:
    """`needs` are the columns that must be there, and `formats` those of a fitted model."""
    [rows] = _read(table, needs, name, formats, may_be_empty, time_unit, piece_cells=None)
    return rows


def read_pieces(
    table: Table,
    needs: Iterable[str | None] = (),
    name: str = "the table",
    formats: Formats | None = None,
    may_be_empty: bool = False,
    time_unit: str | None = None,
) -> Iterator[Rows]:
    """As `read_table`, but Parquet and SQL come in pieces of bounded size, which share their `formats`."""
    return _read(table, needs, name, formats, may_be_empty, time_unit, PIECE_CELLS)


def _read(
    table: Table,
    needs: Iterable[str | None],
    name: str,
    formats: Formats | None,
    may_be_empty: bool,
    time_unit: str | None,
    piece_cells: int | None,
) -> Iterator[Rows]:
    names = [need for need in needs if need is not None]
    found = as_fitted(formats or {})
    has_query = table.query is not None and table.url is None
    joins: list[Join] = getattr(table, "join", [])
    others = [
        read_table(join, join.keys.values(), f"the table joined to {name}", may_be_empty=bool(formats))
        for join in joins
    ]
    joiners = [Joiner(table, join, other, bool(formats)) for join, other in zip(joins, others, strict=True)]
    wanted = [*names, *(key for join in joins for key in join.keys)]
    own = [one for one in names if not any(other.has(pair_source(one)) for other in others)]
    height = 0
    for title, parts in _pieces(
        table, [*wanted, *map(pair_source, wanted)], name, None if has_query else piece_cells, found
    ):
        source = None
        if has_query:
            source = Rows(title, parts, table, found)
            parts = [replace(run_query(source, table), doubt_points=source.doubt_points)]
            title = parts[0].name
        for part in parts:
            require(part, own)
        rows = Rows(title, parts, table, found, time_unit)
        for joiner in joiners:
            rows = joiner.joined(rows, wanted)
        if not isinstance(table, Join):  # its columns are paired once they are joined
            rows = with_times_paired(rows, table, names)
        rows = with_pairs_split(rows, table, wanted)
        if source is not None:
            rows.tally.include(source.tally)
        height += rows.height
        if not (height or may_be_empty):
            raise InputError(f"{title} has column names but no rows.")
        yield rows
    for joiner in joiners:
        joiner.require_matches(found)
    if table.url is not None and piece_cells:
        notice(f"The query for {name} gave {height:,} rows.")


def _pieces(
    table: Table, needs: Sequence[str], name: str, piece_cells: int | None, formats: Formats
) -> Iterator[tuple[str, list[Cells]]]:
    if (table.url is None) == (table.path is None):
        raise InputError(f"Give {name} either a `path` or a `url` with a `query`.")
    if table.url is not None:
        for part in read_sql(name, table.url, table.query, piece_cells):
            if not piece_cells:
                notice(f"The query for {name} gave {part.frame.height:,} rows.")
            yield name, [part]
    elif isinstance(table.path, OmopView):
        parts = read_view(table.path, table, formats)
        yield from ((table.path.name, group) for group in _grouped(parts, piece_cells))
    elif not isinstance(table.path, str | PathLike):
        yield name, [read_frame(name, table.path)]
    else:
        files = find_files(Path(table.path))
        title = files[0].name if len(files) == 1 else Path(table.path).name
        parts = (part for file in files for part in read_file(file, table, needs, piece_cells))
        if not all(map(comes_in_pieces, files)):
            piece_cells = None
        yield from ((title, group) for group in _grouped(parts, piece_cells))


def _grouped(parts: Iterator[Cells], piece_cells: int | None) -> Iterator[list[Cells]]:
    group, cells = [], 0
    for part in parts:
        group.append(part)
        cells += part.frame.height * part.frame.width
        if piece_cells and 2 * cells >= piece_cells:
            yield group
            group, cells = [], 0
    if group:
        yield group
