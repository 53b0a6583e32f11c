"""What the layouts share: many small files, in folders or archives, read as one frame."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from decursus.errors import InputError
from decursus.tables.sources.cells import no_such_column
from decursus.tables.sources.csv_text import as_utf8, grid_of, with_standard_quotes
from decursus.tables.sources.files import ARCHIVES, archive_members, file_bytes
from decursus.tables.text import NO_VALUE, first_true, shown, trimmed

FILE, ROW = "(file)", "(row)"


def members(root: str | Path, pattern: str) -> Iterator[tuple[str, bytes]]:
    """Each file under `root`, or inside an archive there, whose path ends as `pattern` says.

    Paths start with the root's own name, and an archive counts as a folder.
    """
    root = Path(root).absolute()
    if not root.exists():
        raise InputError(f"There is no folder {root}. Correct `path` under [data].")
    wanted = re.compile(rf"(?:^|/)(?:{pattern})$").search
    tree = sorted(os.walk(root, followlinks=True)) if root.is_dir() else [(str(root.parent), [], [root.name])]
    for folder, _, files in tree:
        prefix = Path(folder).relative_to(root.parent).as_posix()
        for file in sorted(name for name in files if not name.startswith(".")):
            if file.lower().endswith(ARCHIVES):
                for name, content in archive_members(Path(folder, file), wanted):
                    yield f"{prefix}/{file}/{name}", content
            elif wanted(f"{prefix}/{file}"):
                yield f"{prefix}/{file}", file_bytes(Path(folder, file))


def without_copied_files(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """An archive often stays beside what was unpacked from it, so a file may be there twice."""
    firsts: dict[str, str] = {}
    for path, content in files.items():
        first = firsts.setdefault(base_name(path), path)
        if files[first] != content:
            raise InputError(f"{first} and {path} have the same name but differ. Remove one of them.")
    return {path: files[path] for path in firsts.values()}


def base_name(path: str) -> str:
    return path.rpartition("/")[2]


def nothing_found(root: str, what: str) -> InputError:
    return InputError(f"{root} holds no {what}. Set `path` to the folder as its publisher lays it out.")


def read_together(files: Mapping[str, bytes], needs: Sequence[str], separator: str = ",") -> pl.DataFrame:
    """All the files' rows as text, each with its file and row. Files with one header are parsed as one."""
    paths = pl.Enum(list(files))
    by_header: dict[bytes, dict[str, bytes]] = defaultdict(dict)
    for path, content in files.items():
        # Quotes are mended file by file, so that an unclosed one is traced to its own.
        text = with_standard_quotes(path, as_utf8(path, content, None)[0], separator)
        header, _, body = text.partition(b"\n")
        by_header[header.strip()][path] = body.rstrip()
    frames = [_parsed(header, bodies, paths, needs, separator) for header, bodies in by_header.items()]
    return pl.concat(frames, how="diagonal")


def per_file(frame: pl.DataFrame, values: pl.Series) -> pl.Series:
    """For each row of a stacked frame, the value of its file. `values` are in the order of the files."""
    return values.gather(frame[FILE].to_physical())


def _parsed(
    header: bytes, bodies: dict[str, bytes], paths: pl.Enum, needs: Sequence[str], separator: str
) -> pl.DataFrame:
    first = next(iter(bodies))
    counts = np.array([body.count(b"\n") + bool(body) for body in bodies.values()], np.uint32)
    files = np.repeat(np.arange(len(bodies), dtype=np.uint32), counts)
    starts = np.repeat(np.cumsum(counts, dtype=np.uint32) - counts, counts)
    rows = np.arange(2, len(files) + 2, dtype=np.uint32) - starts
    places = [pl.Series(FILE, list(bodies), paths).gather(files), pl.Series(ROW, rows)]
    names = [name or "" for name in grid_of(first, header, separator, 1).row(0)] if header else []
    grid = grid_of(first, b"\n".join([header, *filter(None, bodies.values()), b""]), separator, len(names))
    if len(set(names)) < len(names) or grid.height != len(rows) + 1:
        raise InputError(f"{first} cannot be read: it needs distinct column names, and one line a record.")
    grid = grid.slice(1)
    frame = pl.DataFrame([*map(pl.Series.alias, grid, names), *places])
    for extra in grid.get_columns()[len(names) :]:
        if (at := first_true(extra.is_not_null())) is not None:
            raise InputError(
                f"{frame[FILE][at]}, row {rows[at]} cannot be read: it has more cells than names."
            )
    for name in needs:
        if name not in frame.columns:
            raise no_such_column(first, name, frame.columns[:-2])
    if not frame.to_series().has_nulls():
        return frame
    return frame.filter(pl.any_horizontal(pl.exclude(FILE, ROW).is_not_null()))


def refuse(frame: pl.DataFrame, column: str, faulty: pl.Series, problem: str) -> None:
    if (at := first_true(faulty)) is not None:
        row = frame.row(at, named=True)
        cell = shown(row[column] or "")
        raise InputError(
            f"{row[FILE]}, row {row[ROW]}, column {shown(column)}: {cell} {problem}. Correct it."
        )


def numbers(frame: pl.DataFrame, column: str) -> pl.Series:
    values = frame[column].cast(pl.Float64, strict=False)
    if values.count() < frame[column].count():
        text = trimmed(frame[column], NO_VALUE)
        values = text.cast(pl.Float64, strict=False)
        refuse(frame, column, values.is_null() & text.is_not_null(), "is not a number")
    return values.fill_nan(None)
