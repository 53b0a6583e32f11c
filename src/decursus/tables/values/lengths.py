"""Lengths of stay that are more than a number: `120 +`, `>30` and `5 days`."""

import polars as pl

from decursus.tables.values.annotations import annotations_of
from decursus.units.conversion import conversion

_AT_LEAST = r"^[>≥]=?\s*"


def written_lengths(text: pl.Series, days_per_unit: float) -> pl.DataFrame:
    """For each cell its `number` as text, the `days_each` of that counts, and whether it is `open_ended`."""
    parts = annotations_of(text.fill_null("").str.replace(r"(?i)\s*or (more|longer)$", "+"))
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
