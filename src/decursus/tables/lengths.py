"""A column as lengths of stay, which may be more than a number: `120 +`, `>30` or `5 days`."""

from typing import NamedTuple

import numpy as np
import polars as pl

from decursus.arrays import Flags, Floats
from decursus.tables.column_cells import ColumnCells
from decursus.tables.text import blanked
from decursus.tables.values.annotations import annotations_of
from decursus.tables.values.none_codes import may_be_codes
from decursus.tables.values.tally import Change
from decursus.units.conversion import conversion

SURE_CODE, _FEWEST_IN_PILE = 999, 3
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
    is_code = values.is_in(column.known.none_codes)
    values, text = blanked(values, is_code), None if text is None else blanked(text, is_code)
    days = values * days_per_unit
    if text is not None and values.count() < text.count():
        written = _parts(blanked(text, values.is_not_null()), days_per_unit)
        days = days.fill_null(column.numbers_in(written["number"], lenient=False) * written["days_each"])
        column.refuse_stray(days, text, "number")
        open_ended = written["open_ended"].to_numpy()
        column.count(Change.AT_LEAST, np.flatnonzero(open_ended))
    return Lengths(days.to_numpy(), open_ended)


def learn_unknown_lengths(column: ColumnCells, smallest: float = -np.inf) -> None:
    """Registries write -1 or 999 for an unknown length. Where 999 is real, other lengths come near it.

    No number below `smallest` is taken for such a code.
    """
    lengths = column.plain_numbers(lenient=False)[0].to_numpy()
    suspect = may_be_codes(lengths) & (lengths >= smallest)
    others, codes = lengths[~suspect], set(column.known.none_codes)
    for code, count in zip(*np.unique(lengths[suspect], return_counts=True), strict=True):
        is_far = code >= SURE_CODE and not (others > code / 3).any()
        is_pile = count >= _FEWEST_IN_PILE and count > (others > code / 2).sum()
        if code < 0 or is_far or is_pile:
            codes.add(float(code))
    column.known.none_codes = sorted(codes)
    column.count(Change.NONE_CODE, np.flatnonzero(np.isin(lengths, column.known.none_codes)))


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
