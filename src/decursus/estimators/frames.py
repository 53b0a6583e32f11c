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


def _converted(data: Any) -> pl.DataFrame:
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return data.lazy().collect()
    if hasattr(data, "iloc"):
        return pl.DataFrame(pandas_columns(data))
    if not isinstance(data, Mapping):
        if (array := np.asarray(data)).ndim != 2:
            raise ValueError(f"it has {array.ndim} dimensions, not 2")
        data = {f"x{k}": values for k, values in enumerate(array.T)}
    return pl.DataFrame([_column(str(name), values) for name, values in data.items()])


def _column(name: str, values: Any) -> pl.Series:
    if isinstance(values, np.ndarray) and values.dtype == object:
        return series_of(name, [None if value != value else value for value in values])
    return pl.Series(name, values, strict=False)
