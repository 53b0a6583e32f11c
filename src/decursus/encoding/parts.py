"""The pieces that a column is encoded in. Each is plain data, fitted without sight of any outcome."""

from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np
import polars as pl

from decursus.arrays import Floats
from decursus.cox.design import Block

MISSING = "(missing)"
OTHER = "(other)"
_FEW_ROWS = 100
_CYCLES = {
    "weekday": ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"],
    "month": ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"],
    "hour": ["00:00-05:59", "06:00-11:59", "12:00-17:59", "18:00-23:59"],
}


def as_numbers(column: pl.Series) -> Floats:
    """Dates are days since 1970. Missing and infinite values are NaN."""
    if column.dtype.is_temporal():
        column = _wall_clock(column).dt.epoch("s") / 86_400
    numbers = column.cast(pl.Float64).to_numpy()
    return np.where(np.isinf(numbers), np.nan, numbers)


def as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0").fill_null(MISSING)
    return column.cast(pl.String).fill_null(MISSING)


def _wall_clock(column: pl.Series) -> pl.Series:
    return column.dt.replace_time_zone(None) if column.dtype == pl.Datetime else column.cast(pl.Datetime)


def read(column: pl.Series, aspect: str) -> pl.Series:
    """The weekday, month or hour of each date, as text."""
    when = _wall_clock(column).dt
    place = {"weekday": when.weekday() - 1, "month": when.month() - 1, "hour": when.hour() // 6}[aspect]
    return pl.Series(_CYCLES[aspect]).gather(place).fill_null(MISSING)


def prefixes(code: str) -> list[str]:
    """The ever wider groups of a diagnosis code: F20.1 is in F20*, F2* and F*, and 38.9 is in 038*."""
    if code == MISSING:
        return [MISSING] * 3
    stem = code.partition(".")[0]
    stem = stem.zfill(3) if stem.isdigit() else stem
    return [f"{stem[:length].upper()}*" for length in (3, 2, 1)]


@dataclass(frozen=True)
class Line:
    """A number, held between `low` and `high`, less `centre`, over `scale`. Missing is the centre."""

    role: ClassVar[str] = "line"
    column: str
    low: float
    high: float
    centre: float
    scale: float
    unit: float  # a round step that hazard ratios are quoted for
    label: str

    @property
    def labels(self) -> list[str]:
        return [self.label]

    def block(self, column: pl.Series) -> Block:
        values = (np.clip(as_numbers(column), self.low, self.high) - self.centre) / self.scale
        return Block(values=np.nan_to_num(values, copy=False)[None])


@dataclass(frozen=True)
class Curve:
    """Linear splines through `heights` at `knots`, level beyond the outer ones. Missing is zero."""

    role: ClassVar[str] = "curve"
    column: str
    knots: list[float]
    heights: list[list[float]]

    @property
    def labels(self) -> list[str]:
        return [f"curve {number + 1}" for number in range(len(self.heights))]

    def block(self, column: pl.Series) -> Block:
        place = np.interp(as_numbers(column), self.knots, np.arange(len(self.knots)))
        table = np.pad(np.array(self.heights), ((0, 0), (0, 2)))
        place = np.nan_to_num(place, nan=len(self.knots))
        before = place.astype(np.intp)
        return Block(values=table[:, before] + np.diff(table)[:, before] * (place - before))


@dataclass(frozen=True)
class Levels:
    """A dummy for each of `levels` but the first, which is the reference.

    A value that is not a level goes to its narrowest prefix that is one (for diagnoses), or else to `rest`.
    """

    role: ClassVar[str] = "levels"
    column: str
    aspect: str
    levels: list[str]
    rest: int
    diagnosis: bool = False

    @property
    def labels(self) -> list[str]:
        aspect = f"{self.aspect} " if self.aspect in _CYCLES else ""
        return [f"{aspect}{level} vs {self.levels[0]}" for level in self.levels[1:]]

    def block(self, column: pl.Series) -> Block:
        if self.aspect == "missing":
            return Block(codes=np.isnan(as_numbers(column)), levels=1)
        column = column if self.aspect == "value" else read(column, self.aspect)
        places = {level: place for place, level in enumerate(self.levels)}
        if len(column) <= _FEW_ROWS:  # a list is quicker than a query
            codes = np.array([self._code(value, places) for value in as_text(column)], dtype=np.uint16)
        else:
            distinct = column.unique()
            own = pl.Series([self._code(value, places) for value in as_text(distinct)], dtype=pl.UInt16)
            codes = column.replace_strict(distinct, own).to_numpy()
        return Block(codes=codes, levels=len(self.levels) - 1)

    def _code(self, value: str, places: dict[str, int]) -> int:
        if value in places or not self.diagnosis:
            return places.get(value, self.rest)
        return next((places[prefix] for prefix in prefixes(value) if prefix in places), self.rest)


Part = Line | Curve | Levels


def part_state(part: Part) -> dict[str, Any]:
    return {"role": part.role, **asdict(part)}


def restore_part(plain: dict[str, Any]) -> Part:
    fields = {key: value for key, value in plain.items() if key != "role"}
    kinds: dict[str, type[Part]] = {kind.role: kind for kind in (Line, Curve, Levels)}
    return kinds[plain["role"]](**fields)
