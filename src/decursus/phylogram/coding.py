"""A column as a few levels, for counting, or as lines of text, for a byte compressor."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from decursus.arrays import Floats

Codes = NDArray[np.uint8]
LEVELS = 32  # the most that a column may have
MISSING, _POOLED = LEVELS - 1, LEVELS - 2
_QUANTILES = 10
_RARE = 5  # rows


def coded(columns: Iterable[pl.Series]) -> Codes:
    """[column, row]. Numbers and dates go by quantile, rare categories are pooled, and missing is a level."""
    return np.stack(
        [_categories(column) if is_text(column) else _numbers(as_numbers(column)) for column in columns]
    )


def is_text(column: pl.Series) -> bool:
    return not (column.dtype.is_numeric() or column.dtype.is_temporal() or column.dtype == pl.Boolean)


def as_numbers(column: pl.Series) -> Floats:
    if column.dtype.is_integer() or column.dtype.is_float():
        return np.asarray(column.to_numpy(), np.float64)
    return column.to_physical().cast(pl.Float64).to_numpy()


def as_lines(column: pl.Series) -> bytes:
    """A missing cell is an empty line, and a whole number has no decimals."""
    if column.dtype.is_float():
        text = column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    elif column.dtype == pl.Duration:
        text = column.to_physical().cast(pl.String)
    else:
        text = column.cast(pl.String)
    return (text.fill_null("") + "\n").str.join("").item().encode()


def _numbers(values: Floats) -> Codes:
    missing = np.isnan(values)
    ordered = np.sort(values)[: len(values) - missing.sum()]
    starts = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1
    quantiles = int(np.clip(np.sqrt(len(ordered) / _RARE), 2, _QUANTILES))
    if len(starts) >= quantiles:
        # A value's quantile is that of its middle rank, so a very common value gets a level to itself.
        bounds = np.concatenate([[0], starts, [len(ordered)]])
        level = (bounds[:-1] + bounds[1:]) * quantiles // (2 * len(ordered))
        starts = starts[level[1:] != level[:-1]]
    codes = np.zeros(len(values), np.uint8)
    for edge in ordered[starts]:
        codes += values >= edge
    codes[missing] = MISSING
    return codes


def _categories(column: pl.Series) -> Codes:
    # Arrow does in one quick call what takes polars three slower ones.
    encoded = (column if column.dtype == pl.String else column.cast(pl.String)).to_arrow().dictionary_encode()
    levels = len(encoded.dictionary)
    indices = encoded.indices.fill_null(levels) if encoded.null_count else encoded.indices
    places = indices.to_numpy().astype(np.intp)
    counts = np.bincount(places, minlength=levels + 1).tolist()
    fewest, names = min(_RARE, len(places) / 10), encoded.dictionary.to_pylist()
    ranked = sorted(
        (-counts[level], names[level], level) for level in range(levels) if counts[level] >= fewest
    )
    codes = np.array([_POOLED] * levels + [MISSING], np.uint8)
    for code, (_, _, level) in enumerate(ranked[:_POOLED]):
        codes[level] = code
    return codes.take(places)
