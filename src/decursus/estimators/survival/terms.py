"""From a table's columns to a Cox model's terms. What is learnt at `fit` is applied unchanged after it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import product
from math import prod
from typing import Any

import numpy as np
import polars as pl

from decursus.arrays import Array, Floats, Ints
from decursus.cox.design import Block, Design
from decursus.errors import InputError
from decursus.estimators.survival.expressions import Expression
from decursus.estimators.survival.table import Category, Table, category_of, numbers_of, refuse
from decursus.limits import MAX_COX_TERMS
from decursus.notices import warn
from decursus.tables.text import listed

Source = str | Expression  # a column's name, or part of a formula


class Factor:
    """A number, a spline's several numbers, or a category."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.name = source.name if isinstance(source, Expression) else source
        self.levels: list[str] = []

    def learn(self, table: Table, is_category: bool) -> Array:
        """Gives the training rows' codes or numbers."""
        value = self._value(table)
        if is_category or isinstance(value, Category | pl.Series):
            self.levels, codes = self._category(value)
            self._shares = np.bincount(codes) / table.rows
            return codes
        self._width = value.shape[1] if value.ndim == 2 else 1
        return value

    def labels(self, with_reference: bool) -> list[str]:
        if self.levels:
            return [f"{self.name}[{level}]" for level in self.levels[not with_reference :]] or [
                str(self.name)
            ]
        return [f"{self.name}[{k + 1}]" for k in range(self._width)] if self._width > 1 else [str(self.name)]

    def numbers(self, value: Any) -> Floats:
        """By term and row."""
        if len(value.shape) == 1:
            return numbers_of(self.name, value)[None]
        return np.array([numbers_of(self.name, line) for line in value.T])

    def dummies(self, with_reference: bool) -> Floats:
        """By term and level, with a last level for those not seen in training: the average of the others."""
        count = len(self.levels)
        table = np.column_stack([np.eye(count), self._shares])
        return table if with_reference else table[1:] if count > 1 else 0 * table

    def read(self, table: Table, refuse_unseen: bool) -> Array:
        """Another table's codes or numbers."""
        value = self._value(table)
        if not self.levels:
            return value
        known, (levels, codes) = {level: k for k, level in enumerate(self.levels)}, self._category(value)
        codes = np.array([known.get(level, len(known)) for level in levels], dtype=np.int64)[codes]
        if new := [level for level in levels if level not in known]:
            unseen = codes == len(known)
            if refuse_unseen:
                fault = f"has a level not seen in training ({listed(new, 5)})"
                refuse(self.name, unseen, fault, f"The model knows {listed(self.levels)}.")
            warn(
                f"`{self.name}` has a level not seen in training in {unseen.sum():,} rows; "
                "they get its average effect."
            )
        return codes

    def _value(self, table: Table) -> Any:
        return self._source.read(table) if isinstance(self._source, Expression) else table.column(self.name)

    def _category(self, value: Any) -> Category:
        return value if isinstance(value, Category) else category_of(self.name, value)


@dataclass
class Effect:
    """The terms of one factor, or of a product of factors. The first factor's vary fastest, as in R."""

    factors: list[Factor]
    with_reference: list[bool]
    centres: Floats | float = 0.0

    @property
    def name(self) -> str:
        return (
            self.factors[0].name if len(self.factors) == 1 else ":".join(each.name for each in self.factors)
        )

    @cached_property
    def parts(self) -> list[list[str]]:
        return [each.labels(whole) for each, whole in zip(self.factors, self.with_reference, strict=True)]

    @cached_property
    def width(self) -> int:
        return prod(map(len, self.parts))

    @property
    def is_category(self) -> bool:
        return len(self.factors) == 1 and bool(self.factors[0].levels)

    def values(self, read: dict[Factor, Array]) -> Floats:
        """By term and row, before centring."""
        each = [
            factor.dummies(whole)[:, read[factor]] if factor.levels else factor.numbers(read[factor])
            for factor, whole in zip(self.factors, self.with_reference, strict=True)
        ]
        return reduce(lambda fast, slow: (slow[:, None] * fast).reshape(len(slow) * len(fast), -1), each)

    def times(self, read: dict[Factor, Array], coefficients: Floats) -> Floats:
        if self.is_category:
            return (self.factors[0].dummies(False).T @ coefficients)[read[self.factors[0]]]
        return (self.values(read).T - self.centres) @ coefficients


@dataclass
class Terms:
    effects: list[Effect]

    @classmethod
    def fit(
        cls, table: Table, products: Sequence[Sequence[Source]], categorical: list[str], pack: bool
    ) -> tuple["Terms", Design]:
        """With `pack`, neighbouring 0/1 columns that exclude each other share a block, as a category."""
        factors = {source: Factor(source) for sources in products for source in sources}
        read = {factor: factor.learn(table, factor.name in categorical) for factor in factors.values()}
        terms = cls([])
        for place, sources in enumerate(products):
            # R's rule: a category keeps its reference level unless an earlier term holds the other factors.
            rests = [set(sources) - {source} for source in sources]
            whole = [bool(rest) and not any(map(rest.issubset, products[:place])) for rest in rests]
            terms.effects.append(Effect([factors[source] for source in sources], whole))
        terms._check_width(list(factors.values()))
        blocks = [_block(effect, read) for effect in terms.effects]
        design = Design.of(list(_packed(blocks)) if pack else blocks, table.rows)
        centres = [each.centres for each, block in zip(terms.effects, blocks, strict=True) if block.numbers]
        np.subtract(design.values, np.hstack([[], *centres])[:, None], out=design.values)
        return terms, design

    @property
    def names(self) -> list[str]:
        return [effect.name for effect in self.effects]

    @property
    def labels(self) -> list[str]:
        return [":".join(each[::-1]) for effect in self.effects for each in product(*effect.parts[::-1])]

    @property
    def centres(self) -> Floats:
        return np.concatenate([[], *(effect.centres + np.zeros(effect.width) for effect in self.effects)])

    def spans(self) -> list[Ints]:
        widths = np.array([effect.width for effect in self.effects], dtype=np.int64)
        return np.split(np.arange(widths.sum()), widths.cumsum())[:-1]

    def times(self, table: Table, coefficients: Floats, refuse_unseen: bool) -> Floats:
        """The centred terms of each row, times a vector or a matrix."""
        factors = dict.fromkeys(factor for effect in self.effects for factor in effect.factors)
        read = {factor: factor.read(table, refuse_unseen) for factor in factors}
        total = np.zeros((table.rows, *coefficients.shape[1:]))
        for effect, span in zip(self.effects, self.spans(), strict=True):
            total += effect.times(read, coefficients[span])
        return total

    def _check_width(self, factors: list[Factor]) -> None:
        if (width := sum(effect.width for effect in self.effects)) > MAX_COX_TERMS:
            widest = max(factors, key=lambda factor: len(factor.levels))
            cause = f" `{widest.name}` has {len(widest.levels):,} levels: pool them, or make it `strata`."
            raise InputError(
                f"The model would have {width:,} terms; the limit is {MAX_COX_TERMS:,}."
                + (cause if widest.levels else "")
            )


def _block(effect: Effect, read: dict[Factor, Array]) -> Block:
    first = read[effect.factors[0]]
    if effect.is_category:
        return Block(codes=first, levels=effect.width)
    if len(effect.factors) == first.ndim == 1 and (flags := _as_flags(first)) is not None:
        return Block(codes=flags, levels=1)
    values = effect.values(read)
    # Centred on a sample's median, which one huge outlier cannot move.
    sample = np.sort(values[:, :: max(1, values.shape[1] // 100)])
    effect.centres = sample[:, sample.shape[1] // 2]
    return Block(values=values)


def _packed(blocks: list[Block]) -> Iterator[Block]:
    codes, levels = None, 0
    for block in blocks:
        flags = block.codes if block.codes is not None and block.codes.dtype == np.uint8 else None
        if codes is not None and flags is not None and levels < 255 and not (codes * flags).max():
            codes, levels = codes + flags * (levels + 1), levels + 1
            continue
        if codes is not None:
            yield Block(codes=codes, levels=levels)
        codes, levels = flags, 1
        if flags is None:
            yield block
    if codes is not None:
        yield Block(codes=codes, levels=levels)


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
