"""`dc.damicore`: a phylogram of a table's columns, or of any objects."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from decursus.arrays import Floats, Ints
from decursus.errors import InputError
from decursus.estimators.frames import as_frame
from decursus.limits import MAX_COLUMNS, MAX_UNPACKED_BYTES
from decursus.notices import notice, warn
from decursus.phylogram.coding import as_lines, coded
from decursus.phylogram.compressing import COMPRESSORS, GZIP_WINDOW, Compressor, compression_distances
from decursus.phylogram.counting import count_distances, rows_within
from decursus.phylogram.phylogram import Phylogram
from decursus.phylogram.tree import Tree
from decursus.running.jobs import Runner, seed_for
from decursus.stay.data.row_order import content_order

_CELLS, _LEAST_ROWS = 1e10, 10_000  # rows are sampled once rows times pairs of columns pass _CELLS
_BLOCKS = 64  # the bootstrap cuts each object into this many pieces, and resamples those

# Distances from all the data, or from a resample of it.
_Measure = Callable[[np.random.Generator | None], Floats]


def damicore(
    data: Any,
    *,
    compressor: Compressor | None = None,
    bootstrap: int = 0,
    seed: int = 0,
    jobs: int | None = None,
) -> Phylogram:
    """Compression distances, a neighbour-joining tree and its fast Newman clusters.

    `data` is a table (polars, pandas, a 2-D array or a dict of columns), or objects: a folder, a list of
    paths, or a dict from name to bytes, text or `Path`.

    `compressor` is "counts" (tables only, and their default), "gzip", "bz2", "lzma" or a function from bytes
    to bytes. Objects get gzip, or lzma where one is larger than gzip's window. `bootstrap` is the number of
    resamples behind `.support`.

    >>> damicore({"a": [1, 2, 1, 2], "b": [5, 7, 5, 7], "c": [0, 0, 1, 1]}).distances[0]
    array([0., 0., 1.])
    """
    if not (compressor is None or callable(compressor) or compressor in ("counts", *COMPRESSORS)):
        raise InputError(f"`compressor` must be counts, {', '.join(COMPRESSORS)} or a function.")
    if bootstrap < 0:
        raise InputError("`bootstrap` cannot be negative.")
    runner = Runner.of(jobs)
    if (objects := _named_objects(data)) is not None:
        names = _checked(list(objects))
        measure = _of_objects(_contents(list(objects.values())), compressor, runner)
    else:
        frame = as_frame(data)
        names = _checked(frame.columns if frame.height else [])
        by_counts = compressor is None or compressor == "counts"
        measure = (
            _by_counts(frame, bootstrap > 0, runner) if by_counts else _by_lines(frame, compressor, runner)
        )

    def resampled(draw: int) -> Tree:
        return Phylogram(names, measure(np.random.default_rng(seed_for(seed, draw)))).tree

    phylogram = Phylogram(names, measure(None))
    if not bootstrap:
        return phylogram
    return phylogram.supported_by(runner.map(resampled, [(draw,) for draw in range(bootstrap)], "Bootstrap"))


def _by_counts(frame: pl.DataFrame, resampled: bool, runner: Runner) -> _Measure:
    most = rows_within(_CELLS, frame.width, _LEAST_ROWS)
    if frame.height > most:
        notice(f"The distances between {frame.width:,} columns come from a sample of {most:,} rows.")
    if frame.height > most or resampled:
        frame = frame[content_order(frame.get_columns())[:most]]
    codes = coded(frame)

    def measure(random: np.random.Generator | None) -> Floats:
        if random is None:
            return count_distances(codes, runner=runner)
        return count_distances(codes[:, random.integers(frame.height, size=frame.height)], resampled=True)

    return measure


def _by_lines(frame: pl.DataFrame, compressor: Any, runner: Runner) -> _Measure:
    frame = frame[content_order(frame.get_columns())]

    def measure(random: np.random.Generator | None) -> Floats:
        rows = frame if random is None else frame[_drawn(frame.height, random)]
        lines = [as_lines(column) for column in rows]
        if random is None:
            _check_window(lines, compressor, "counts")
        return compression_distances(lines, compressor, runner)

    return measure


def _of_objects(objects: list[bytes], compressor: Compressor | None, runner: Runner) -> _Measure:
    if compressor == "counts":
        raise InputError('The compressor "counts" pairs the rows of a table. For objects, leave it out.')
    chosen = compressor or ("gzip" if max(map(len, objects)) <= GZIP_WINDOW else "lzma")
    _check_window(objects, chosen, "lzma")

    def blocks_of(data: bytes, blocks: Ints) -> bytes:
        return b"".join(
            data[len(data) * k // _BLOCKS : len(data) * (k + 1) // _BLOCKS] for k in blocks.tolist()
        )

    def measure(random: np.random.Generator | None) -> Floats:
        if random is None:
            return compression_distances(objects, chosen, runner)
        blocks = _drawn(_BLOCKS, random)
        return compression_distances([blocks_of(data, blocks) for data in objects], chosen, runner)

    return measure


def _drawn(parts: int, random: np.random.Generator) -> Ints:
    """A part that is drawn twice is kept once, since a compressor would only find the repeat."""
    return np.unique(random.integers(parts, size=parts))


def _check_window(objects: list[bytes], compressor: Compressor, better: str) -> None:
    if compressor == "gzip" and max(map(len, objects)) > GZIP_WINDOW:
        warn(f'Gzip looks back 32 KiB, so longer objects seem unrelated even to copies. Try "{better}".')


def _named_objects(data: Any) -> dict[str, Any] | None:
    """The objects by name, or None if the data is a table."""
    if isinstance(data, str | PathLike):
        if not (folder := Path(data)).is_dir():
            raise InputError(
                f"{folder} is not a folder. To compare the columns of a file, pass it as a frame."
            )
        files = sorted(path for path in folder.rglob("*") if path.is_file())
        return {path.relative_to(folder).as_posix(): path for path in files}
    if isinstance(data, Mapping) and all(isinstance(x, bytes | str | PathLike) for x in data.values()):
        return {str(name): value for name, value in data.items()}
    if isinstance(data, Sequence) and all(isinstance(x, bytes) for x in data):
        return {str(k): value for k, value in enumerate(data)}
    if isinstance(data, Sequence) and all(isinstance(x, str | PathLike) for x in data):
        by_name = {Path(path).name: Path(path) for path in data}
        return by_name if len(by_name) == len(data) else {str(path): Path(path) for path in data}
    return None


def _contents(objects: list[Any]) -> list[bytes]:
    try:
        if sum(Path(x).stat().st_size for x in objects if isinstance(x, PathLike)) > MAX_UNPACKED_BYTES:
            raise InputError(
                f"The files hold more than {MAX_UNPACKED_BYTES >> 30} GiB. Compare fewer of them."
            )
        return [
            Path(x).read_bytes() if isinstance(x, PathLike) else x.encode() if isinstance(x, str) else x
            for x in objects
        ]
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}. Give texts in a dict.") from None


def _checked(names: list[str]) -> list[str]:
    if not 0 < len(names) <= MAX_COLUMNS:
        raise InputError(
            f"A phylogram needs 1 to {MAX_COLUMNS:,} objects or filled columns, not {len(names):,}."
        )
    return names
