"""A column as lengths of stay, which may be more than a number: `120 +`, `>30` or `5 days`."""

from typing import NamedTuple

import numpy as np
import polars as pl

from decursus.arrays import Flags, Floats
from decursus.tables.column_cells import ColumnCells
from decursus.tables.text import blanked
from decursus.tables.values.annotations import annotations_of
from decursus.tables.values.tally import Change
from decursus.units.conversion import conversion

_AT_LEAST = r"^[>≥]=?\s*"


class Lengths(NamedTuple):
    days: Floats  # NaN for a blank
    open_ended: Flags  # the stay lasted at least so long


def read_lengths(column: ColumnCells, days_per_unit: float) -> Lengths:
    """A plain number counts in the study's unit; a typed duration, or `5 days`, in its own."""
    open_ended = np.zeros(len(column.raw), bool)
    if column.hours is not None:
        return Lengths(column.hours.to_numpy() / 24, open_ended)
    values, text = column.plain_numbers(lenient=False)
    days = values * days_per_unit
    if text is not None and values.count() < text.count():
        written = _parts(blanked(text, values.is_not_null()), days_per_unit)
        days = days.fill_null(column.numbers_in(written["number"], lenient=False) * written["days_each"])
        column.refuse_stray(days, text, "number")
        open_ended = written["open_ended"].to_numpy()
        column.count(Change.AT_LEAST, np.flatnonzero(open_ended))
    return Lengths(days.to_numpy(), open_ended)


def _parts(text: pl.Series, days_per_unit: float) -> pl.DataFrame:
    """For each cell its `number` as text, the days in each unit of it, and whether it is `open_ended`."""
    parts = annotations_of(text.fill_null(""))
    factors = {unit: conversion(unit, "days", "") for unit in parts["unit"].drop_nulls().unique()}
    days = {unit: found.scale for unit, found in factors.items() if found}
    number, unit = pl.col("number"), pl.col("unit")
    return parts.select(
        number=pl.when(~pl.col("flagged")).then(number.str.replace(_AT_LEAST, "")),
        days_each=pl.when(unit.is_null())
        .then(days_per_unit)
        .otherwise(unit.replace_strict(days, default=None, return_dtype=pl.Float64)),
        open_ended=(pl.col("plus") | number.str.contains(_AT_LEAST)).fill_null(False),
    )
