"""Which parts a column is encoded in. Each is fitted without sight of any outcome, and saved as JSON."""

import re
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from decursus.encoding.cells import MISSING, as_numbers
from decursus.encoding.dates import date_parts
from decursus.encoding.levels import Levels, category_parts, count_values
from decursus.encoding.numbers import Curve, Line, number_parts

_CODE_NAME = re.compile(r"(^|[\W_])(id|code|cod|codigo|cd|type|tipo)($|[\W_])", re.IGNORECASE)

Part = Line | Curve | Levels


def fit_parts(column: pl.Series, flexible: bool) -> tuple[str, list[Part]]:
    """The column's kind and its parts, of which there are none if it cannot be used."""
    kind = _kind(column)
    if kind == "category":
        return kind, [*category_parts(column, flexible)]
    return kind, (date_parts if kind == "date" else number_parts)(column, flexible)


def _kind(column: pl.Series) -> str:
    if column.dtype in (pl.Date, pl.Datetime):
        return "date"
    return "number" if column.dtype.is_numeric() and not _holds_codes(column) else "category"


def _holds_codes(column: pl.Series) -> bool:
    """Whole numbers that are named as codes, or are long, few and irregularly spaced, as no measure is."""
    numbers = as_numbers(column)
    numbers = numbers[~np.isnan(numbers)]
    if not len(numbers) or (numbers != np.round(numbers)).any() or np.abs(numbers).max() > 2**53:
        return False
    values, counts = np.unique(numbers.astype(np.int64), return_counts=True)
    if len(values) < 3 or len(values) > len(numbers) / 5:
        return False
    steps = (values[-1] - values[0]) / np.gcd.reduce(np.diff(values))
    repeated = np.sort(counts)[-10:].sum() >= len(numbers) / 2
    irregular = np.median(numbers) >= 1000 and steps > 50 * len(values) and repeated
    return bool(irregular or _CODE_NAME.search(column.name))


def why_unusable(column: pl.Series) -> str:
    counts = count_values(column, "value")
    if set(counts) <= {MISSING}:
        return "always empty"
    if len(counts) == 1:
        return "the same in every row"
    return "nearly the same in every row" if max(counts.values()) > len(column) / 2 else "every value is rare"


def part_state(part: Part) -> dict[str, Any]:
    return {"role": part.role, **asdict(part)}


def restore_part(saved: dict[str, Any]) -> Part:
    fields = {key: value for key, value in saved.items() if key != "role"}
    kinds: dict[str, type[Part]] = {kind.role: kind for kind in (Line, Curve, Levels)}
    return kinds[saved["role"]](**fields)
