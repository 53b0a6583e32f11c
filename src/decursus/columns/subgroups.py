"""The columns by which a report breaks down its figures."""

from collections.abc import Iterable

import polars as pl

from decursus.arrays import Array
from decursus.evaluation.subgroups import MOST_LEVELS


def subgroup_columns(columns: Iterable[pl.Series]) -> dict[str, Array]:
    """By name: numbers with NaN for a blank, or text with None."""
    return {one.name: (_years(one) if one.dtype.is_temporal() else one).to_numpy() for one in columns}


def _years(dates: pl.Series) -> pl.Series:
    """Each year is a group. Many years, as of birth, are numbers instead, to be cut into thirds."""
    years = dates.dt.year()
    return years.cast(pl.Float64 if years.drop_nulls().n_unique() > MOST_LEVELS else pl.String)
