"""An order of rows that depends on their content alone, so that the file's order never matters."""

from collections.abc import Sequence
from hashlib import blake2b

import numpy as np
import polars as pl
from numpy.typing import NDArray

from decursus.arrays import Array, Flags, Floats, Ints
from decursus.tables.text import fold_name

Hashes = NDArray[np.uint64]


def row_hashes(columns: list[pl.Series]) -> Hashes:
    """The same in any order of columns, and in every version of polars (whose own hash is not)."""
    total = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        total += _mixed(_bits(column) ^ _text_hashes([fold_name(column.name)]))
    return total


def content_order(columns: list[pl.Series]) -> Ints:
    return hash_order(row_hashes(columns))


def stay_order(
    hashes: Hashes, days: Floats, discharged: Flags, died: Flags, ties: Sequence[Array] = ()
) -> Ints:
    """By the predictors' `hashes` and the outcome. `ties`, such as ids, order only rows that are alike."""
    return hash_order(hashes + row_hashes(list(map(pl.Series, "dxe", (days, discharged, died)))), ties)


def hash_order(hashes: Hashes, ties: Sequence[Array] = ()) -> Ints:
    """Copies of a row are scattered too, so that any run of rows is a fair sample."""
    order = np.lexsort([*ties, hashes])
    ordered = hashes[order]
    copy = np.arange(len(order)) - np.searchsorted(ordered, ordered)
    return order[np.argsort(_mixed(ordered + copy.astype(np.uint64)), kind="stable")]


def _bits(column: pl.Series) -> Hashes:
    if column.dtype == pl.String:
        levels = column.drop_nulls().unique()
        codes = column.cast(pl.Enum(levels)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
        return _text_hashes([*levels, ""])[codes]
    # Adding zero turns -0.0 into 0.0.
    numbers = column.to_physical().cast(pl.Float64).fill_nan(None).fill_null(np.inf).to_numpy() + 0.0
    return numbers.view(np.uint64)


def _text_hashes(texts: list[str]) -> Hashes:
    return np.frombuffer(b"".join(blake2b(text.encode(), digest_size=8).digest() for text in texts), "<u8")


def _mixed(bits: Hashes) -> Hashes:
    """SplitMix64's finaliser."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
