"""Tables and values from Python. Every pandas column comes in through here."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

import polars as pl

from decursus.errors import InputError
from decursus.tables.sources.cells import Cells, TypedColumn, cells_of, check_width, named_cells


def read_frame(name: str, frame: Any) -> Cells:
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, pl.DataFrame):
        return named_cells(name, frame.get_columns())
    if not hasattr(frame, "iloc") or frame.ndim != 2:
        raise InputError(f"`path` of {name} must be a file's name, or a polars or pandas frame.")
    check_width(name, frame.shape[1])
    index = [level for level in frame.index.names if level is not None and level not in frame.columns]
    frame = frame.reset_index(index) if index else frame
    columns = [
        TypedColumn(cells, _numbers_among(column, cells) if column.dtype == object else None)
        for cells, (_, column) in zip(pandas_columns(frame), frame.items(), strict=True)
    ]
    return cells_of(name, columns)


def pandas_columns(frame: Any) -> list[pl.Series]:
    return [from_pandas(str(heading), column) for heading, column in frame.items()]


def from_pandas(name: str, column: Any, may_be_mixed: bool = True) -> pl.Series:
    """A categorical column keeps the order of its levels. One that mixes types becomes text."""
    import pyarrow

    if column.dtype == "category":
        levels = [str(level) for level in column.cat.categories]
        order = pl.Enum(list(dict.fromkeys(levels)))
        return pl.Series(name, [*levels, None], order).gather(column.cat.codes.to_numpy("int64"))
    try:
        return pl.Series(name, pyarrow.array(column, from_pandas=True))
    except (pyarrow.ArrowException, pl.exceptions.PolarsError, OverflowError):
        if not may_be_mixed:
            raise InputError(f"`{name}` mixes numbers and text. Give it one type.") from None
        return series_of(name, column.astype(object).where(column.notna(), None).tolist())


def series_of(name: str, values: Sequence[Any]) -> pl.Series:
    """Python values in their own type or, where they have several, as text."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {datetime} and all(value is None or value.tzinfo for value in values):
        zones = {getattr(value.tzinfo, "key", None) for value in values if value}
        if (
            len(zones) == 1
            and all(1 < value.year < 9999 for value in values if value)
            and (zone := zones.pop())
        ):
            instants = pl.Series(name, [value and value.astimezone(UTC) for value in values])
            return instants.dt.convert_time_zone(zone)
        return pl.Series(name, [value and value.isoformat() for value in values])  # each with its own offset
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


def column_of(name: str, values: Sequence[Any]) -> TypedColumn:
    cells = series_of(name, values)
    return TypedColumn(cells, _numbers_among(values, cells))


def _numbers_among(values: Iterable[Any], cells: pl.Series) -> pl.Series | None:
    """A number that became text must not be read by the table's decimal mark."""
    if cells.dtype != pl.String:
        return None
    numbers = [float(value) if isinstance(value, float | Decimal) else None for value in values]
    found = pl.Series(cells.name, numbers, pl.Float64, nan_to_null=True).fill_nan(None)
    return found if found.count() else None


def _all_whole(values: Sequence[Decimal | None]) -> bool:
    """Databases keep long ids as NUMERIC, which a float would round."""
    return all(value is None or value.as_tuple().exponent == 0 for value in values)
