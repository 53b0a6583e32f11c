"""Columns as the terms by which a profile of hospitals allows for case mix."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from decursus.arrays import Flags, Ints
from decursus.cox.design import Block
from decursus.encoding.levels import MOST_SHRUNK_LEVELS, Levels
from decursus.encoding.parts import fit_parts
from decursus.evaluation.evidence.case_mix import Kind

_MOST_LEVELS = 4_000  # of all columns together
_FEW_LEVELS = 12


def column_blocks(frame: pl.DataFrame, patients: Ints) -> Iterator[tuple[Kind, Block]]:
    """A model pools its rare levels, but a hospital may be sicker in just those, so here each has a term."""
    is_long = [one.dtype == pl.String and one.n_unique() > MOST_SHRUNK_LEVELS for one in frame]
    for column, has_many in zip(frame, is_long, strict=True):
        is_known = column.is_not_null().to_numpy()
        if column.has_nulls():
            yield Kind.HABIT, Block(codes=~is_known, levels=1)
        for part in fit_parts(column, patients, flexible=True)[1]:
            block = part.block(column)
            if not isinstance(part, Levels):
                yield Kind.NUMBER, block
            elif part.aspect != "missing":
                yield Kind.LEVEL, _blank_as_average(block, is_known)
        if has_many:
            counts = (
                column.drop_nulls().rename("level").value_counts().sort("count", "level", descending=True)
            )
            levels = counts["level"].head(_MOST_LEVELS // sum(is_long))
            codes = column.replace_strict(levels, range(1, len(levels) + 1), default=0)
            yield Kind.LEVEL, Block(codes=codes.to_numpy(), levels=len(levels))


def _blank_as_average(block: Block, is_known: Flags) -> Block:
    """Among many levels, having no term of its own comes near enough to that, and takes less room."""
    codes = np.asarray(block.codes) * is_known
    if is_known.all() or block.levels > _FEW_LEVELS:
        return Block(codes=codes, levels=block.levels)
    dummies = codes == np.arange(1, block.levels + 1)[:, None]
    return Block(values=(dummies - dummies[:, is_known].mean(1, keepdims=True)) * is_known)
