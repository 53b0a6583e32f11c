"""Tables that come with types: polars and pandas frames, Parquet, and the values of a database."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import polars as pl

from decursus.errors import InputError
from decursus.tables.sources.block import Block, check_width, named_block
from decursus.tables.sources.files import check_size, reading

PARQUET = (".parquet", ".pq", ".parq")


def read_frame(name: str, frame: Any) -> Block:
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, pl.DataFrame):
        return named_block(name, frame.get_columns())
    if not hasattr(frame, "iloc") or frame.ndim != 2:
        raise InputError(f"`path` of {name} must be a file's name, or a polars or pandas frame.")
    check_width(name, frame.shape[1])
    index = [level for level in frame.index.names if level is not None and level not in frame.columns]
    frame = frame.reset_index(index) if index else frame
    return named_block(name, [from_pandas(str(heading), column) for heading, column in frame.items()])


def from_pandas(name: str, column: Any) -> pl.Series:
    import pyarrow

    try:
        return pl.Series(name, pyarrow.array(column, from_pandas=True))
    except (pyarrow.ArrowException, pl.exceptions.PolarsError, OverflowError):
        return series_of(name, column.astype(object).where(column.notna(), None).tolist())


def series_of(name: str, values: Sequence[Any]) -> pl.Series:
    """Python values in their own type or, where they have several, as text."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {datetime} and all(value is None or value.tzinfo for value in values):
        return pl.Series(name, [value and value.astimezone(UTC) for value in values])
    if kinds == {float}:
        return pl.Series(name, values, pl.Float64)
    if kinds == {int, float} or (kinds == {Decimal} and not _all_whole(values)):
        return pl.Series(name, [None if value is None else float(value) for value in values], pl.Float64)
    if len(kinds) == 1 and next(iter(kinds)).__name__ in ("str", "bool", "date", "datetime", "timedelta"):
        return pl.Series(name, values)
    if kinds == {int}:
        with suppress(TypeError, OverflowError):
            return pl.Series(name, values, pl.Int64)
    return pl.Series(name, [None if value is None else str(value) for value in values], pl.String)


def _all_whole(values: Sequence[Decimal | None]) -> bool:
    """Databases keep long ids as NUMERIC, which a float would round."""
    return all(value is None or value.as_tuple().exponent == 0 for value in values)


def read_parquet(path: Path, piece_cells: int | None) -> Iterator[Block]:
    with reading(path):
        try:
            scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
            width = len(scan.collect_schema())
            check_width(path.name, width)
            height = scan.select(pl.len()).collect().item()
            step = piece_cells // max(width, 1) if piece_cells else height
            check_size(path.name, 8 * width * min(step, height))
            for start in range(0, max(height, 1), max(step, 1)):
                yield named_block(path.name, scan.slice(start, step).collect().get_columns(), start + 1)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            cause = str(error).splitlines()[0]
            raise InputError(f"{path.name} is not a readable Parquet file ({cause}).") from None
