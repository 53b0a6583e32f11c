"""A cohort's baseline columns as terms, in the encoding that a stay's columns get."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
import polars as pl

from decursus.arrays import Flags, Floats, Ints
from decursus.cohort.cohort import Cohort
from decursus.cox.design import Block
from decursus.encoding.levels import Levels
from decursus.encoding.parts import Part, fit_parts, part_state, restore_part
from decursus.evaluation.privacy import POOLED

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class Recoding:
    """A `Levels` part for a cohort, which holds the place of a level and not its name."""

    role: ClassVar[str] = "recoding"
    column: str
    codes: list[int]  # for each of the cohort's levels, and last for a missing one; 0 has no term
    width: int

    def block(self, column: pl.Series) -> Block:
        places = np.fmax(column.to_numpy(), -1).astype(np.intp)
        return Block(codes=np.array(self.codes)[places], levels=self.width)


class BaselineTerms(NamedTuple):
    parts: list[Part | Recoding]  # each one's `column` is the place of its column

    @classmethod
    def fitted(cls, cohort: Cohort, rows: Ints, flexible: bool) -> Self:
        subjects, places = np.unique(cohort.point_subjects[rows]), range(len(cohort.baseline_names))
        return cls([part for at in places for part in _parts(cohort, subjects, at, flexible)])

    @property
    def width(self) -> int:
        return sum(part.width if isinstance(part, Recoding) else len(part.labels) for part in self.parts)

    def blocks(self, table: Floats) -> Iterator[Block]:
        """`table` holds rows of a cohort's baseline."""
        columns = [pl.Series(values) for values in table.T.copy()] if self.parts else []
        return (part.block(columns[int(part.column)]) for part in self.parts)

    def dense(self, table: Floats) -> Floats:
        terms, at = np.zeros((len(table), self.width), np.float32), 0
        for block in self.blocks(table):
            if block.values is not None:
                terms[:, at : at + block.width] = block.values.T
            elif block.codes is not None:
                terms[:, at : at + block.width] = block.codes[:, None] == np.arange(1, block.width + 1)
            at += block.width
        return terms

    def after(self, others: int, table: Floats, kind: type) -> "MixedDesign":
        """Room for so many other terms, then the baseline's numbers, then its dummies."""
        from scipy.sparse import csr_array

        blocks = list(self.blocks(table))
        values = [block.values.T for block in blocks if block.values is not None]
        coded = [block for block in blocks if block.codes is not None]
        codes = np.array([block.codes for block in coded], np.int32).reshape(len(coded), len(table)).T
        firsts = np.cumsum([0, *(block.levels for block in coded)], dtype=np.int32)
        places, ends = (codes + firsts[:-1] - 1)[codes > 0], np.append(0, (codes > 0).sum(1).cumsum())
        dummies = csr_array((np.ones(len(places), np.float32), places, ends), (len(table), firsts[-1]))
        numbers: Floats = np.empty((len(table), others + sum(own.shape[1] for own in values)), kind)
        np.concatenate([numbers[:, :0], *values], 1, out=numbers[:, others:])
        return MixedDesign(numbers, dummies)

    def saved(self) -> list[dict[str, Any]]:
        return list(map(part_state, self.parts))

    @classmethod
    def restored(cls, saved: list[dict[str, Any]]) -> Self:
        return cls([restore_part(part, Recoding) for part in saved])


def _parts(cohort: Cohort, subjects: Ints, at: int, flexible: bool) -> list[Part | Recoding]:
    column = pl.Series(str(at), cohort.baseline[subjects, at], nan_to_null=True)
    if (levels := cohort.baseline_levels[at]) is None:
        parts = fit_parts(column, cohort.patients[subjects], flexible)[1]
        # A cohort has been told which numbers are codes, so the others need no dummy for each value.
        return [part for part in parts if not (isinstance(part, Levels) and part.aspect == "value")]
    # To the encoding, that name means no more than an average patient. Having a rare level may say more.
    names = pl.Series(str(at), [*levels, None], pl.String).replace(POOLED, "(rare)")
    parts = fit_parts(names.gather(column.cast(pl.Int64)), cohort.patients[subjects], flexible)[1]
    blocks = (part.block(names) for part in parts)
    return [Recoding(str(at), np.asarray(block.codes).tolist(), block.levels) for block in blocks]


@dataclass(frozen=True, eq=False)
class MixedDesign:
    """A regression's matrix, which keeps only the ones of its dummies: diagnoses may have hundreds."""

    numbers: Floats
    dummies: "csr_array"
    ndim = 2
    __array_ufunc__ = None  # so that numpy leaves `vector @ design` to this class

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.numbers.dtype

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.numbers.shape[1] + self.dummies.shape[1]

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Flags | slice) -> "MixedDesign":
        return MixedDesign(self.numbers[rows], self.dummies[rows])

    def __matmul__(self, slopes: Floats) -> Floats:
        width = self.numbers.shape[1]
        return self.numbers @ slopes[:width] + self.dummies @ slopes[width:]

    def __rmatmul__(self, weights: Floats) -> Floats:
        return np.concatenate([weights @ self.numbers, weights @ self.dummies], -1)
