"""Amounts: a straight line, a curve, and an indicator of missing cells."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import polars as pl

from decursus.arrays import Floats, Ints
from decursus.cox.design import Block
from decursus.encoding.cells import MISSING, as_numbers
from decursus.encoding.levels import (
    MOST_SHRUNK_LEVELS,
    Levels,
    count_values,
    fewest_rows,
    fit_levels,
    without_few_patients,
)
from decursus.encoding.rounding import round_step, rounded_cuts, rounded_down, rounded_up
from decursus.evaluation.privacy import shared_range

_KNOTS, _WAVES = 25, 5
_RAMP = np.array([1.5, 1.0, 0.5])  # heights at the three outer knots
_DATE_STEP = 50  # days: the farthest that a trend is carried past the training dates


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
        values[np.isnan(values)] = 0
        return Block(values=values[None])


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

    @cached_property
    def _heights_and_rises(self) -> tuple[Floats, Floats]:
        """[curve, knot], with one more knot for a missing value."""
        table = np.pad(np.array(self.heights), ((0, 0), (0, 2)))
        return table, np.diff(table)

    def block(self, column: pl.Series) -> Block:
        place = np.interp(as_numbers(column), self.knots, np.arange(len(self.knots)))
        table, rises = self._heights_and_rises
        place[np.isnan(place)] = len(self.knots)
        before = place.astype(np.intp)
        values = rises.take(before, axis=1)
        values *= place - before
        values += table.take(before, axis=1)
        return Block(values=values)


def number_parts(column: pl.Series, patients: Ints, flexible: bool) -> list[Line | Curve | Levels]:
    numbers = as_numbers(column)
    parts = amount_parts(column, numbers, patients, flexible, date=False)
    if flexible and 3 <= column.n_unique() <= MOST_SHRUNK_LEVELS and not np.nansum(numbers % 1):
        # Whole numbers may be codes, whatever their name. The fit finds out.
        for part in fit_levels(column.name, "value", count_values(column, "value"), flexible):
            parts += without_few_patients(part, column, patients)
    return parts


def amount_parts(
    column: pl.Series, numbers: Floats, patients: Ints, flexible: bool, date: bool
) -> list[Line | Curve | Levels]:
    known, parts = np.sort(numbers[~np.isnan(numbers)]), list[Line | Curve | Levels]()
    if len(known) and known[0] < known[-1]:
        shared = shared_range(numbers, patients)
        line = _line(column.name, known, shared, date)
        parts = [line, *(_curve(line, known, shared) if flexible else [])]
    if min(len(known), len(numbers) - len(known)) >= fewest_rows(len(numbers)):
        parts.append(Levels(column.name, "missing", ["known", MISSING], 0))
    return parts


def _ends(known: Floats, shared: tuple[float, float], date: bool) -> tuple[float, float]:
    """Values far outside the middle 98% are pulled in. Clean columns keep their whole range.

    An end that few patients reach is moved out to a round number.
    """
    centre = known[len(known) // 2]
    body = known
    while True:  # where one value fills the middle, the other values say what is usual
        trim = max(len(body) // 100, int(len(body) >= 20))
        low, high = min(body[trim], centre), max(body[-1 - trim], centre)
        if low < high:
            break
        body = body[body != centre]
    low, high = max(known[0], low - (high - low) / 2), min(known[-1], high + (high - low) / 2)
    step = round_step(min((high - low) / 4, _DATE_STEP if date else np.inf))
    return (
        low if low == shared[0] else rounded_down(low, step),
        high if high == shared[1] else rounded_up(high, step),
    )


def _line(name: str, known: Floats, shared: tuple[float, float], date: bool) -> Line:
    low, high = _ends(known, shared, date)
    held = np.clip(known, low, high)
    scale = float(held.std())
    unit = float(10 ** np.floor(np.log10(2 * scale)))
    if date:
        unit, label = 365.25, "per year"
    elif np.isin(known, (low, high)).all():
        unit, label = float(high - low), f"{high:.10g} vs {low:.10g}"
    else:
        unit = unit if (known % 1).any() else max(unit, 1.0)
        label = f"per {unit:,.10g}"
    return Line(name, float(low), float(high), float(held.mean()), scale, unit, label)


def _curve(line: Line, known: Floats, shared: tuple[float, float]) -> list[Line | Curve | Levels]:
    """Waves over the quantiles, each fainter than the last, so that a ridge penalty favours smoothness.

    The waves are level at their ends, so a ramp at each end lets extreme values have an effect of their own.
    """
    levels = np.concatenate([[0.002, 0.01], np.linspace(0, 1, _KNOTS)[1:-1], [0.99, 0.998]])
    knots = np.unique(known[(levels * len(known)).astype(int)].clip(*shared).clip(line.low, line.high))
    waves = np.arange(1, min(_WAVES, len(knots) - 2) + 1)[:, None]
    if not len(waves):
        return []
    knots = rounded_cuts(knots)
    heights = np.cos(np.pi * waves * np.linspace(0, 1, len(knots))) / waves
    if len(knots) > 2 * (len(_RAMP) + 1):
        ramp = np.pad(_RAMP, (0, len(knots) - len(_RAMP)))
        heights = np.vstack([heights, ramp, ramp[::-1]])
    sample = known[:: max(1, len(known) // 1000)]
    heights -= np.array([np.interp(sample, knots, wave).mean() for wave in heights])[:, None]
    return [Curve(line.column, knots.tolist(), heights.tolist())]
