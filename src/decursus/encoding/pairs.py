"""Interactions: terms that depend on two columns at once."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from decursus.arrays import Floats, Ints
from decursus.cox.design import Block
from decursus.encoding.cells import as_numbers
from decursus.encoding.levels import Levels
from decursus.encoding.numbers import Line
from decursus.encoding.parts import Part, part_state, restore_part
from decursus.encoding.rounding import rounded_cuts

_BANDS = 4


@dataclass(frozen=True)
class Side:
    """A column seen coarsely: a category by its levels, a number by its quartiles and its standard score."""

    part: Part
    edges: list[float]

    @classmethod
    def fit(cls, parts: list[Part], column: pl.Series) -> "Side":
        if isinstance(line := parts[0], Line):
            numbers = as_numbers(column)
            known = np.sort(numbers[~np.isnan(numbers)])
            # An edge is the top of a band, so the largest value cannot be one.
            below_top = int(np.searchsorted(known, known[-1])) if len(known) else 0
            places = np.minimum(np.arange(1, _BANDS) * len(known) // _BANDS, below_top - 1)
            edges = np.unique(known[places[places >= 0]])
            return cls(line, rounded_cuts(np.append(edges, known[-1]))[:-1].tolist() if len(edges) else [])
        return cls(parts[-1], [])

    @property
    def size(self) -> int:
        return len(self.part.levels) if isinstance(self.part, Levels) else len(self.edges) + 2

    def read(self, column: pl.Series) -> tuple[Ints, Floats | None]:
        block = self.part.block(column)
        if block.values is None:
            return np.asarray(block.codes, dtype=np.uint16), None
        numbers = as_numbers(column)
        bands = np.where(np.isnan(numbers), self.size - 1, np.searchsorted(self.edges, numbers))
        return bands.astype(np.uint16), np.clip(block.values[0], -3, 3).astype(np.float32)


Reading = tuple[Ints, Floats | None]


@dataclass(frozen=True)
class Pair:
    """A dummy for each of `cells` in the two sides' table or, with no cells, the product of two numbers."""

    first: Side
    second: Side
    cells: list[int]

    @property
    def columns(self) -> tuple[str, str]:
        return self.first.part.column, self.second.part.column

    def block(self, first: Reading, second: Reading) -> Block:
        if not self.cells:
            return Block(values=np.multiply(first[1], second[1])[None])  # type: ignore[arg-type]
        codes = np.zeros(self.first.size * self.second.size, dtype=np.uint16)
        codes[self.cells] = np.arange(1, len(self.cells) + 1)
        return Block(codes=codes[first[0] * self.second.size + second[0]], levels=len(self.cells))

    def state(self) -> dict[str, Any]:
        sides = [{"part": part_state(side.part), "edges": side.edges} for side in (self.first, self.second)]
        return {"sides": sides, "cells": self.cells}

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> "Pair":
        first, second = (Side(restore_part(side["part"]), side["edges"]) for side in saved["sides"])
        return cls(first, second, saved["cells"])
