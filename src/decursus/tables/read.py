"""From a study's table to its rows, whatever the source."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from decursus.errors import InputError
from decursus.notices import notice
from decursus.study.schema import Table
from decursus.tables.query import run_query
from decursus.tables.rows import Formats, Rows
from decursus.tables.sources.block import Block, require
from decursus.tables.sources.delimited import read_delimited
from decursus.tables.sources.files import file_bytes, find_files
from decursus.tables.sources.frames import PARQUET, read_frame, read_parquet
from decursus.tables.sources.sql import read_sql
from decursus.tables.sources.workbook import WORKBOOKS, read_workbook

PIECE_CELLS = 8_000_000


def read_table(
    table: Table,
    needs: Iterable[str | None] = (),
    name: str = "the table",
    formats: Formats | None = None,
    may_be_empty: bool = False,
) -> Rows:
    """`needs` are the columns that must be there, and `formats` those of an earlier reading, for ties."""
    return next(_read(table, needs, name, formats, may_be_empty, piece_cells=None))


def read_pieces(
    table: Table,
    needs: Iterable[str | None] = (),
    name: str = "the table",
    formats: Formats | None = None,
    may_be_empty: bool = False,
) -> Iterator[Rows]:
    """As `read_table`, but Parquet and SQL come in pieces of bounded size, which share their `formats`."""
    return _read(table, needs, name, formats, may_be_empty, PIECE_CELLS)


def _read(
    table: Table,
    needs: Iterable[str | None],
    name: str,
    formats: Formats | None,
    may_be_empty: bool,
    piece_cells: int | None,
) -> Iterator[Rows]:
    names = [need for need in needs if need is not None]
    found = {column: dict(known) for column, known in (formats or {}).items()}
    has_query = table.query is not None and table.url is None
    height = 0
    for title, blocks in _pieces(table, names, name, None if has_query else piece_cells):
        if has_query:
            source = Rows(title, blocks, table, found)
            blocks = [replace(run_query(source, table), doubt_points=source.doubt_points)]
            title = blocks[0].name
        for block in blocks:
            require(block, names)
        rows = Rows(title, blocks, table, found)
        height += rows.height
        if not (height or may_be_empty):
            raise InputError(f"{title} has column names but no rows.")
        yield rows
    if table.url is not None and piece_cells:
        notice(f"The query for {name} gave {height:,} rows.")


def _pieces(
    table: Table, needs: Sequence[str], name: str, piece_cells: int | None
) -> Iterator[tuple[str, list[Block]]]:
    if (table.url is None) == (table.path is None):
        raise InputError(f"Give {name} either a `path` or a `url` with a `query`.")
    if table.url is not None:
        for block in read_sql(name, table.url, table.query, piece_cells):
            if not piece_cells:
                notice(f"The query for {name} gave {block.cells.height:,} rows.")
            yield name, [block]
    elif not isinstance(table.path, str | PathLike):
        yield name, [read_frame(name, table.path)]
    else:
        files = find_files(Path(table.path))
        title = files[0].name if len(files) == 1 else Path(table.path).name
        blocks = (block for file in files for block in _read_file(file, table, needs, piece_cells))
        if not all(file.suffix.lower() in PARQUET for file in files):
            piece_cells = (
                None  # a column of text has one format, which any of its files may be the one to show
            )
        yield from ((title, group) for group in _grouped(blocks, piece_cells))


def _grouped(blocks: Iterator[Block], piece_cells: int | None) -> Iterator[list[Block]]:
    group, cells = [], 0
    for block in blocks:
        group.append(block)
        cells += block.cells.height * block.cells.width
        if piece_cells and 2 * cells >= piece_cells:
            yield group
            group, cells = [], 0
    if group:
        yield group


def _read_file(path: Path, table: Table, needs: Sequence[str], piece_cells: int | None) -> Iterator[Block]:
    if path.suffix.lower() in PARQUET:
        yield from read_parquet(path, piece_cells)
    elif path.suffix.lower() in WORKBOOKS:
        yield read_workbook(path, table, needs)
    else:
        yield read_delimited(path.name, file_bytes(path), table, needs)
