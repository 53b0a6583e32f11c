"""The tables of a CDM in a folder or an archive, read in pieces and only in the columns that are wanted."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath
from typing import BinaryIO

import polars as pl

from decursus.errors import InputError
from decursus.tables.sources.cells import Cells, named_cells
from decursus.tables.sources.files import ARCHIVES, archive_members, file_bytes, reading
from decursus.tables.text import listed

_PIECE_BYTES, _PIECE_ROWS = 2**25, 250_000
_TOP_BYTES = 2**14
_UNPACKED = (".parquet", ".csv", ".tsv", ".txt")


def _pattern(table: str) -> re.Pattern[str]:
    """Such as PERSON.csv, cdm_person.csv.gz, measurement_003.csv or measurement/part-0.parquet."""
    return re.compile(
        rf"(?i)(?P<folder>^|.*/)(cdm_|omop_)?{table}(\.parquet)?(?P<part>/[^/._][^/]*?|[_.-]?\d+)?"
        r"\.(parquet|(csv|tsv|txt)(\.(gz|bz2|xz|zst))?)"
    )


def table_files(root: Path, table: str) -> Iterator[tuple[str, Path | bytes]]:
    """Each file's name, and its path or else its content."""
    matches = _pattern(table).fullmatch
    if root.is_dir():
        paths = {path.relative_to(root).as_posix(): path for path in sorted(root.rglob("*"))}
        found: Iterator[tuple[str, Path | bytes]] = (
            (name, path) for name, path in paths.items() if matches(name)
        )
    elif root.name.lower().endswith(ARCHIVES) and root.exists():
        found = archive_members(root, lambda name: matches(name) and name.lower().endswith(_UNPACKED))
    else:
        raise InputError(f"There is no folder or archive {root}. Correct `path` under [data].")
    first = None
    for name, source in found:
        own = matches(name)
        assert own is not None
        is_part = first and first["part"] and own["part"] and first["folder"] == own["folder"]
        if first and not (is_part and PurePosixPath(name).suffix == PurePosixPath(first[0]).suffix):
            raise InputError(
                f"{root.name} holds the table {table} twice: {listed([first[0], name])}. Remove one, or set "
                "`path` under [data] to the folder of one data set."
            )
        first = first or own
        yield name, source


def file_pieces(name: str, source: Path | bytes, columns: Collection[str]) -> Iterator[Cells]:
    """Those of `columns` that the file has, in lower case. A file without rows gives one empty piece."""
    import pyarrow

    if isinstance(source, Path) and not name.lower().endswith(_UNPACKED):
        source = file_bytes(source)
    is_parquet = name.lower().endswith(".parquet")
    line = 1 if is_parquet else 2
    with reading(Path(name)):
        try:
            with (
                pyarrow.BufferReader(source)
                if isinstance(source, bytes)
                else pyarrow.OSFile(str(source)) as file
            ):
                for frame in (_parquet if is_parquet else _delimited)(file, columns):
                    yield named_cells(name, frame.rename(_plain).get_columns(), line)
                    line += frame.height
        except (pyarrow.ArrowException, UnicodeError) as error:
            cause = " ".join(str(error).split())[:200]
            raise InputError(
                f"{name} cannot be read ({cause}). Export it as Parquet, or as CSV in UTF-8 with a header."
            ) from None


def _plain(heading: str) -> str:
    return heading.strip().lower()


def _parquet(file: BinaryIO, columns: Collection[str]) -> Iterator[pl.DataFrame]:
    from pyarrow import parquet

    reader = parquet.ParquetFile(file)
    wanted = [one for one in reader.schema_arrow.names if _plain(one) in columns]
    if not reader.metadata.num_rows:
        yield pl.DataFrame(reader.read(wanted))
    yield from map(pl.DataFrame, reader.iter_batches(_PIECE_ROWS, columns=wanted))


def _delimited(file: BinaryIO, columns: Collection[str]) -> Iterator[pl.DataFrame]:
    import pyarrow
    from pyarrow import csv

    top = file.read(_TOP_BYTES)
    header = (top.splitlines() or [b""])[0]
    separator = max(",\t;|", key=header.decode("utf-8-sig").count)
    headings = [one.strip('"') for one in header.decode("utf-8-sig").split(separator)]
    wanted = [one for one in headings if _plain(one) in columns]
    if not wanted or top.strip() == header.strip():
        yield pl.DataFrame(schema=dict.fromkeys(wanted, pl.String))
        return
    file.seek(0)
    # The vocabulary comes with tabs between its cells, and with quotation marks as plain characters.
    is_quoted = separator != "\t" or b'"' in header
    yield from map(
        pl.DataFrame,
        csv.open_csv(
            file,
            csv.ReadOptions(block_size=_PIECE_BYTES, use_threads=False),
            csv.ParseOptions(delimiter=separator, quote_char=is_quoted and '"', newlines_in_values=is_quoted),
            csv.ConvertOptions(
                column_types=dict.fromkeys(wanted, pyarrow.string()),
                include_columns=wanted,
                null_values=["", "NULL", r"\N"],
                strings_can_be_null=True,
            ),
        ),
    )
