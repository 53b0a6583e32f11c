"""The columns by which a report breaks down its figures."""

from collections.abc import Iterable

import polars as pl

from decursus.arrays import Array


def subgroup_columns(columns: Iterable[pl.Series]) -> dict[str, Array]:
    """By name: numbers with NaN for a blank, or text with None. A date stands for its year."""
    return {
        column.name: (column.dt.to_string("%Y") if column.dtype.is_temporal() else column).to_numpy()
        for column in columns
    }
