"""An admission beside a usual one, by the rule in `results.reasons`."""

from collections.abc import Mapping

import polars as pl

from decursus.columns.drift import Distribution
from decursus.results.reasons import NEARLY_ALL


def made_usual(column: pl.Series, trained: Distribution) -> pl.Series:
    """A blank stays blank where blanks are common. A column with no usual value, such as a date, is kept."""
    if trained.usual is None:
        return column
    filled = pl.Series(column.name, [trained.usual]).new_from_index(0, len(column))
    return filled if trained.share >= NEARLY_ALL else filled.set(column.is_null(), None)


def usual_admission(admission: pl.DataFrame, trained: Mapping[str, Distribution]) -> pl.DataFrame:
    return admission.with_columns(made_usual(admission[name], then) for name, then in trained.items())
