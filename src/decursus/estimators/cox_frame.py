"""Reads a caller's frame for `CoxPH`: values are taken as they are, and anything doubtful is refused."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from decursus.arrays import Array, Flags, Floats, Ints
from decursus.cox.design import Block, Design
from decursus.cox.risksets import distinct_times
from decursus.errors import InputError, did_you_mean
from decursus.limits import MAX_COX_TERMS
from decursus.notices import warn
from decursus.tables.sources.frames import from_pandas


def listed(names: str | Sequence[str] | None) -> list[str]:
    return [] if names is None else [names] if isinstance(names, str) else list(dict.fromkeys(names))


class Frame:
    """A pandas or polars frame, read a column at a time so that numbers are not copied."""

    def __init__(self, frame: Any) -> None:
        if not hasattr(frame, "columns") or not hasattr(frame, "shape"):
            raise InputError(f"Give a pandas or polars DataFrame, not {type(frame).__name__}.")
        self._frame, self.names, self.rows = frame, list(frame.columns), frame.shape[0]
        self._known, self._read = set(self.names), dict[str, Array | pl.Series]()
        self.in_days = set[str]()  # the columns read so far that held durations
        if len(self._known) < len(self.names):
            twice = next(name for name in self.names if self.names.count(name) > 1)
            raise InputError(f"Two columns are named `{twice}`. Rename one.")

    def column(self, name: str) -> Array | pl.Series:
        """An array if the column holds numbers or durations (in days), and otherwise a series."""
        if name not in self._read:
            self._read[name] = self._converted(name)
        return self._read[name]

    def _converted(self, name: str) -> Array | pl.Series:
        if name not in self._known:
            raise InputError(f"There is no column `{name}`.{did_you_mean(str(name), map(str, self.names))}")
        column = self._frame[name]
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

    def numbers(self, name: str) -> Floats:
        column = self.column(name)
        if isinstance(column, pl.Series):
            raise InputError(f"`{name}` must hold numbers or durations, but holds text.")
        return _finite(name, column)

    def levels(self, name: str) -> tuple[list[str], Ints]:
        """The levels that occur, in the category's own order or else sorted, and each row's."""
        column = self.column(name)
        if isinstance(column, pl.Series):
            _refuse(name, column.is_null().to_numpy(), _EMPTY)
            if not isinstance(order := column.dtype, pl.Enum):
                column = column.cast(pl.String)
                column = column.cast(order := pl.Enum(column.unique().sort()))
            codes = column.to_physical().to_numpy()
            used = np.bincount(codes, minlength=len(order.categories)) > 0
            return list(compress(order.categories, used)), (used.cumsum() - 1)[codes]
        _refuse(name, ~np.isfinite(column), _EMPTY)
        values, codes = np.unique(column, return_inverse=True)
        return [str(value).removesuffix(".0") for value in values.tolist()], codes

    def groups(self, names: Sequence[str]) -> tuple[list[tuple[str, ...]], Ints | None]:
        """The combinations of these columns that occur, and each row's."""
        if not names:
            return [()], None
        read, group = [self.levels(name) for name in names], np.zeros(self.rows, dtype=np.int64)
        for levels, codes in read:
            _, firsts, group = np.unique(group * len(levels) + codes, return_index=True, return_inverse=True)
        return list(
            zip(*([levels[code] for code in codes[firsts]] for levels, codes in read), strict=True)
        ), group

    def outcome(
        self, duration: str, event: str | None, start: str | None, weights: str | None
    ) -> dict[str, Any]:
        time = self.numbers(duration)
        outcome: dict[str, Any] = {"time": time, "event": np.ones(self.rows, dtype=bool)}
        if event is not None:
            flags = self.numbers(event)
            _refuse(
                event,
                (flags != 0) & (flags != 1),
                "is neither 0 nor 1",
                "Use 1 for an event and 0 for censored.",
            )
            outcome["event"] = flags == 1
        if start is None:
            _refuse(duration, time < 0, "is negative")
        else:
            outcome["start"] = self.numbers(start)
            if (start in self.in_days) != (duration in self.in_days):
                raise InputError(
                    f"Only one of `{start}` and `{duration}` holds durations. Give both one type."
                )
            _refuse(start, outcome["start"] >= time, f"is not before `{duration}`")
            entered, left = distinct_times(np.append(outcome["start"], time))[1].reshape(2, -1)
            _refuse(start, entered == left, f"differs from `{duration}` only by rounding")
        if weights is not None:
            outcome["weights"] = self.numbers(weights)
            _refuse(weights, outcome["weights"] < 0, "is negative")
        return outcome


_EMPTY = "is empty or infinite"


def _finite(name: str, column: Array) -> Floats:
    _refuse(name, ~np.isfinite(column), _EMPTY)
    return column.astype(np.float64, copy=False)


def _refuse(name: str, wrong: Flags, fault: str, advice: str = "Correct or drop those rows.") -> None:
    if wrong.any():
        raise InputError(
            f"`{name}` {fault} in {int(wrong.sum()):,} of {len(wrong):,} rows, first in row "
            f"{int(wrong.argmax()) + 1} (counting from 1). {advice}"
        )


@dataclass
class Terms:
    """A term for each number, and one for each level of a category but its first."""

    names: list[str]
    levels: dict[str, list[str]] = field(default_factory=dict)
    shares: dict[str, Floats] = field(default_factory=dict)
    middles: dict[str, float] = field(default_factory=dict)  # of numbers other than 0/1 flags

    @classmethod
    def fit(
        cls, table: Frame, names: list[str], categorical: list[str], pack: bool = True
    ) -> tuple["Terms", Design]:
        """With `pack`, neighbouring 0/1 columns that exclude each other share a block, as a category."""
        for name in categorical:
            table.column(name)
        terms, blocks, packing = cls(names), list[Block](), False
        for name in names:
            column = table.column(name)
            if name in categorical or isinstance(column, pl.Series):
                terms.levels[name], codes = table.levels(name)
                terms.shares[name] = np.bincount(codes) / table.rows
                blocks.append(Block(codes=codes, levels=max(len(terms.levels[name]) - 1, 1)))
                packing = False
            elif (flags := _as_flags(column)) is not None:
                open_codes, levels = (blocks[-1].codes, blocks[-1].levels) if packing else (None, 0)
                if open_codes is not None and levels < 255 and not (open_codes * flags).any():
                    blocks[-1] = Block(codes=open_codes + flags * (levels + 1), levels=levels + 1)
                else:
                    blocks.append(Block(codes=flags, levels=1))
                packing = pack
            else:
                numbers = _finite(name, column)
                # Centred on a sample's median, which one huge outlier cannot move.
                terms.middles[name] = centre = _middle(numbers[:: max(1, table.rows // 100)])
                blocks.append(Block(values=(numbers - centre)[None]))
                packing = False
        if (width := sum(block.width for block in blocks)) > MAX_COX_TERMS:
            widest = max(terms.levels, key=lambda name: len(terms.levels[name]), default=None)
            cause = (
                f" `{widest}` has {len(terms.levels[widest]):,} levels: pool them, or make it `strata`."
                if widest
                else ""
            )
            raise InputError(f"The model would have {width:,} terms; the limit is {MAX_COX_TERMS:,}.{cause}")
        return terms, Design.of(blocks, table.rows)

    @property
    def labels(self) -> list[str]:
        return [label for name in self.names for label in self._labels(name)]

    @property
    def centres(self) -> Floats:
        return np.array([self.middles.get(name, 0.0) for name in self.names for _ in self._labels(name)])

    def spans(self) -> list[Ints]:
        widths = np.array([len(self._labels(name)) for name in self.names], dtype=np.int64)
        return np.split(np.arange(widths.sum()), widths.cumsum())[:-1]

    def predictor(self, table: Frame, coefficients: Floats) -> Floats:
        total = np.zeros(table.rows)
        for name, span in zip(self.names, self.spans(), strict=True):
            if name not in self.levels:
                total += (table.numbers(name) - self.middles.get(name, 0.0)) * coefficients[span[0]]
                continue
            effects = np.append(0, coefficients[span])[: len(self.levels[name])]
            known, (levels, codes) = dict(zip(self.levels[name], effects, strict=True)), table.levels(name)
            total += np.array([known.get(level, effects @ self.shares[name]) for level in levels])[codes]
            if new := int(np.array([level not in known for level in levels])[codes].sum()):
                warn(
                    f"`{name}` has a level not seen in training in {new:,} rows; they get its average effect."
                )
        return total

    def _labels(self, name: str) -> list[str]:
        return [f"{name}[{level}]" for level in self.levels.get(name, [])[1:]] or [str(name)]


def _middle(numbers: Floats) -> float:
    return float(np.sort(numbers)[len(numbers) // 2])


def _as_flags(column: Array) -> Array | None:
    """The column as bytes, if it holds only 0 and 1."""
    if column.dtype != bool:
        if not set(column[:16].tolist()) <= {0, 1}:
            return None
        ones = column == 1
        if np.count_nonzero(ones) != np.count_nonzero(column != 0):
            return None
        column = ones
    return column.view(np.uint8)
