"""A caller's table. Values are taken as they are, and anything doubtful is refused."""

from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from decursus.arrays import Array, Flags, Floats, Ints
from decursus.errors import InputError, did_you_mean
from decursus.estimators.frames import as_frame
from decursus.tables.sources.frames import from_pandas

Column = Array | pl.Series  # numbers, or else text
Names = str | Sequence[str] | None
_EMPTY = "is empty or infinite"


class Category(NamedTuple):
    levels: list[str]  # those that occur
    codes: Ints


def names_in(names: Names) -> list[str]:
    return [] if names is None else [names] if isinstance(names, str) else list(dict.fromkeys(names))


class Table:
    """A frame or a 2-D array, read a column at a time so that numbers are not copied."""

    def __init__(self, frame: Any) -> None:
        is_frame = isinstance(frame, pl.DataFrame) or (hasattr(frame, "iloc") and frame.ndim == 2)
        self._frame = frame if is_frame else as_frame(frame)
        self.is_named = is_frame or isinstance(frame, pl.LazyFrame | dict)
        self.names, self.rows = list(self._frame.columns), self._frame.shape[0]
        self._known, self._read = set(self.names), dict[str, Column]()
        self.in_days = set[str]()  # the columns read so far that held durations
        if len(self._known) < len(self.names):
            twice = next(name for name in self.names if self.names.count(name) > 1)
            raise InputError(f"Two columns are named `{twice}`. Rename one.")

    def column(self, name: str) -> Column:
        """An array if the column holds numbers or durations (in days), and otherwise a series."""
        if name not in self._read:
            if name not in self._known:
                hint = did_you_mean(str(name), map(str, self.names))
                raise InputError(f"There is no column `{name}`.{hint}")
            self._read[name] = self._converted(name, self._frame[name])
        return self._read[name]

    def has(self, name: str | None) -> bool:
        return name in self._known or name in self._read

    def add(self, name: str, values: Any) -> None:
        """A column that was given beside the table, or computed from it. It is not among `names`."""
        if np.ndim(values) != 1 or len(values) != self.rows:
            raise InputError(f"`{name}` needs one value for each of the {self.rows:,} rows.")
        if not isinstance(values, pl.Series) and not hasattr(values, "iloc"):
            values = as_frame({name: values})[name]
        self._read[name] = self._converted(name, values)

    def numbers(self, name: str) -> Floats:
        return numbers_of(name, self.column(name))

    def groups(self, names: Sequence[str]) -> tuple[list[tuple[str, ...]], Ints | None]:
        """The combinations of these columns that occur, and each row's."""
        if not names:
            return [()], None
        read, group = [category_of(name, self.column(name)) for name in names], np.zeros(self.rows, np.int64)
        for levels, codes in read:
            _, firsts, group = np.unique(group * len(levels) + codes, return_index=True, return_inverse=True)
        each = ([levels[code] for code in codes[firsts]] for levels, codes in read)
        return list(zip(*each, strict=True)), group

    def _converted(self, name: str, column: Any) -> Column:
        if not isinstance(column, pl.Series):
            if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
                return column.to_numpy()
            column = from_pandas(str(name), column, may_be_mixed=False)
        if column.dtype == pl.Duration:
            self.in_days.add(name)
            return column.dt.total_days(fractional=True).to_numpy()
        if column.dtype.is_numeric() or column.dtype == pl.Boolean:
            plain = not column.has_nulls() and not column.dtype.is_decimal()
            return (column if plain else column.cast(pl.Float64)).to_numpy()
        if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
            raise InputError(
                f"`{name}` holds {column.dtype.base_type()}. Turn it into numbers or text, or leave it out."
            )
        return column


def complete(name: str, column: Column) -> Column:
    refuse(
        name, column.is_null().to_numpy() if isinstance(column, pl.Series) else ~np.isfinite(column), _EMPTY
    )
    return column


def numbers_of(name: str, column: Column) -> Floats:
    if isinstance(column, pl.Series):
        raise InputError(f"`{name}` must hold numbers or durations, but holds text.")
    return np.asarray(complete(name, column), dtype=np.float64)


def category_of(name: str, column: Column) -> Category:
    """The levels are in the category's own order, or else sorted."""
    column = complete(name, column)
    if not isinstance(column, pl.Series):
        values, codes = np.unique(column, return_inverse=True)
        return Category([level_name(value) for value in values.tolist()], codes)
    if not isinstance(order := column.dtype, pl.Enum):
        column = column.cast(pl.String)
        column = column.cast(order := pl.Enum(column.unique().sort()))
    codes = column.to_physical().to_numpy()
    used = np.bincount(codes, minlength=len(order.categories)) > 0
    return Category(list(compress(order.categories, used)), (used.cumsum() - 1)[codes])


def level_name(value: object) -> str:
    return value if isinstance(value, str) else str(value).removesuffix(".0")


def refuse(name: str, wrong: Flags, fault: str, advice: str = "Correct or drop those rows.") -> None:
    if wrong.any():
        raise InputError(
            f"`{name}` {fault} in {int(wrong.sum()):,} of {len(wrong):,} rows, first in row "
            f"{int(wrong.argmax()) + 1} (counting from 1). {advice}"
        )
