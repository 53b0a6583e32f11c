"""Whatever table a Python caller holds, as a polars frame."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from decursus.errors import InputError
from decursus.tables.sources.frames import pandas_columns, series_of


def as_frame(data: Any) -> pl.DataFrame:
    """From polars, pandas, a dict of columns, or a 2-D array, whose columns are named x0, x1 and so on."""
    try:
        frame = _converted(data)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        problem = str(error).partition("\n")[0]
        raise InputError(f"This is not a table of named columns of equal length: {problem}") from None
    for name, kind in frame.schema.items():
        if kind.is_nested() or kind in (pl.Object, pl.Binary):
            raise InputError(f"Column `{name}` holds {kind}. Give numbers, text or dates, or leave it out.")
    return frame


def outcome_columns(y: Any) -> dict[str, Any]:
    """A survival target's columns by role: (duration), (duration, event) or (start, duration, event).

    A first column of 0 and 1 is the event, as in scikit-survival, unless the last is one too.
    """
    columns: list[Any]
    if isinstance(y, pl.DataFrame):
        columns = y.get_columns()
    elif hasattr(y, "iloc"):
        columns = [y] if y.ndim == 1 else [column for _, column in y.items()]
    elif isinstance(y, pl.Series):
        columns = [y]
    elif (array := np.asarray(y)).dtype.names:
        columns = [array[name] for name in array.dtype.names]
    else:
        columns = list(array.T) if array.ndim == 2 else [array]
    if not 1 <= len(columns) <= 3:
        raise InputError(f"`y` has {len(columns)} columns. Give one, or two: duration, then event.")
    if holds_flags(columns[0]) and not holds_flags(columns[-1]):
        columns = [*columns[1:], columns[0]]
    roles = ("start", "duration", "event") if len(columns) == 3 else ("duration", "event")
    return dict(zip(roles, columns, strict=False))


def holds_flags(column: Any) -> bool:
    values = np.asarray(column)
    return values.dtype.kind in "biufO" and set(values.ravel().tolist()) <= {0, 1}


def _converted(data: Any) -> pl.DataFrame:
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return data.lazy().collect()
    if hasattr(data, "iloc"):
        return pl.DataFrame(pandas_columns(data))
    if not isinstance(data, Mapping):
        if (array := data.toarray() if hasattr(data, "toarray") else np.asarray(data)).ndim != 2:
            raise ValueError(f"it has {array.ndim} dimensions, not 2")
        data = {f"x{k}": values for k, values in enumerate(array.T)}
    return pl.DataFrame([_column(str(name), values) for name, values in data.items()])


def _column(name: str, values: Any) -> pl.Series:
    if isinstance(values, np.ndarray) and values.dtype == object:
        return series_of(name, [None if value != value else value for value in values])
    return pl.Series(name, values, strict=False)
