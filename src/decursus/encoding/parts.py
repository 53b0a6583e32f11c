"""Which parts a column is encoded in. Each is fitted without sight of any outcome, and saved as JSON."""

from dataclasses import asdict
from typing import Any

import polars as pl

from decursus.arrays import Ints
from decursus.encoding.cells import MISSING
from decursus.encoding.dates import date_parts
from decursus.encoding.levels import Levels, category_parts, count_values
from decursus.encoding.numbers import Curve, Line, number_parts

Part = Line | Curve | Levels


def fit_parts(column: pl.Series, patients: Ints, flexible: bool) -> tuple[str, list[Part]]:
    """The column's kind and its parts, of which there are none if it cannot be used."""
    kind = _kind(column)
    if kind == "category":
        return kind, [*category_parts(column, patients, flexible)]
    return kind, (date_parts if kind == "date" else number_parts)(column, patients, flexible)


def _kind(column: pl.Series) -> str:
    if column.dtype in (pl.Date, pl.Datetime):
        return "date"
    return "number" if column.dtype.is_numeric() else "category"


def why_unusable(column: pl.Series) -> str:
    counts = count_values(column, "value")
    if set(counts) <= {MISSING}:
        return "always empty"
    if len(counts) == 1:
        return "the same in every row"
    return "nearly the same in every row" if max(counts.values()) > len(column) / 2 else "every value is rare"


def part_state(part: Any) -> dict[str, Any]:
    return {"role": part.role, **asdict(part)}


def restore_part(saved: dict[str, Any], *other_kinds: Any) -> Part:
    fields = {key: value for key, value in saved.items() if key != "role"}
    kinds: list[Any] = [Line, Curve, Levels, *other_kinds]
    return {kind.role: kind for kind in kinds}[saved["role"]](**fields)
