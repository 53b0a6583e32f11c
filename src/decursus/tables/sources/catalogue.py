"""The reader for each kind of file. To add a kind, write its reader in this folder and name it here."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from decursus.study.schema import Table
from decursus.tables.sources.cells import Cells
from decursus.tables.sources.delimited import read_delimited
from decursus.tables.sources.files import file_bytes
from decursus.tables.sources.parquet import read_parquet
from decursus.tables.sources.statistical import PACKAGES, read_statistical
from decursus.tables.sources.workbook import read_workbook

_PARQUET = (".parquet", ".pq", ".parq")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
TABLE_SUFFIXES = {".csv", ".tsv", ".psv", ".txt", *_PARQUET, *_WORKBOOKS, *PACKAGES}


def read_file(path: Path, table: Table, needs: Sequence[str], piece_cells: int | None) -> Iterator[Cells]:
    if path.suffix.lower() in _PARQUET:
        yield from read_parquet(path, piece_cells)
    elif path.suffix.lower() in _WORKBOOKS:
        yield read_workbook(path, table, needs)
    elif path.suffix.lower() in PACKAGES:
        yield read_statistical(path, table)
    else:
        yield read_delimited(path.name, file_bytes(path), table, needs)


def own_settings(path: Path) -> tuple[str, ...]:
    """The keys of a table that only this file's kind of reader looks at."""
    if path.suffix.lower() in _PARQUET:
        return ()
    if path.suffix.lower() in PACKAGES:
        return ("encoding",)
    return ("sheet",) if path.suffix.lower() in _WORKBOOKS else ("encoding", "separator")


def comes_in_pieces(path: Path) -> bool:
    """Text is read whole, since any cell may be the one that shows its column's format."""
    return path.suffix.lower() in _PARQUET
