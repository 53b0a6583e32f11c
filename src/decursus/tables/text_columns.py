"""A table's columns as text and as categories, without the cells that say that there is no value."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from decursus import limits
from decursus.errors import InputError
from decursus.study.schema import Table
from decursus.tables.cells import Cells
from decursus.tables.factorizing import Factorized, factorized, on_all_cores
from decursus.tables.parsing.dates import is_date
from decursus.tables.sources.block import Block
from decursus.tables.text import NO_VALUE, as_text, blanked, first_true, fold, folded, listed, shown, trimmed

_FLAGS = dict.fromkeys(("1", "true", "yes"), True) | dict.fromkeys(("0", "false", "no"), False)


class TooManyLevels(InputError):
    """Most likely an id or free text, which a caller may prefer to leave out."""


class TextColumns(Cells):
    def __init__(self, name: str, blocks: Sequence[Block], table: Table) -> None:
        super().__init__(name, blocks)
        self._table = table
        self._missing = [" ".join(word.lower().split()) for word in table.missing]

    def text(self, column: str) -> pl.Series:
        """The cells without padding, null where they say that there is no value."""
        return self._cleaned(self._cells_of(column))

    def categories(self, column: str) -> pl.Series:
        return self._within_level_limit(folded(self.text(column)))

    def names(self, column: str) -> pl.Series:
        """Names of variables, as written. Only a blank is missing here: `NA` is sodium."""
        names = self.factorized_names(column)
        return names.by_cell(names.distinct)

    def factorized_names(self, column: str) -> Factorized:
        """`names`, each once. A long table repeats a few, so only those are cleaned."""
        written = factorized(as_text(self._cells_of(column)))
        clean = self._cleaned(written.distinct, no_value=("",))
        if not clean.equals(written.distinct):
            names = factorized(clean)
            written = names._replace(places=np.append(names.places, np.int32(-1))[written.places])
        self._within_level_limit(written.distinct)
        return written

    def spellings(self, column: str) -> dict[str, str]:
        """For each category, the way it is most often written."""
        counts = self.text(column).drop_nulls().rename("cell").value_counts().sort("count", "cell")
        return {fold(cell): " ".join(cell.split()) for cell in counts["cell"]}

    def among(self, column: str, values: Sequence[str], key: str | None = None) -> pl.Series:
        """Whether each cell is one of `values`. If they are the study's `key`, some row must match."""
        wanted = {_code(fold(value)) for value in values}
        categories = self.categories(column)
        found = categories.is_in([one for one in categories.drop_nulls().unique() if _code(one) in wanted])
        if key is not None and values and not found.any():
            raise InputError(
                f"`{key}` lists {listed(values)}, which no row of {self.name} has in column "
                f"{shown(self.find(column))}. It holds {listed(sorted(self.spellings(column).values()))}."
            )
        return found

    def flags(self, column: str) -> pl.Series:
        categories = self.categories(column)
        flags = categories.replace_strict(_FLAGS, default=None, return_dtype=pl.Boolean)
        if (row := first_true(flags.is_null() & categories.is_not_null())) is not None:
            found = listed(sorted(self.spellings(column).values()))
            raise self.fault(
                column, row, f"is not 0 or 1. Of {found}, list under `event` what means the event."
            )
        return flags

    def _cells_of(self, column: str) -> pl.Series:
        cells = self.raw(self.find(column))
        if isinstance(cells.dtype, pl.String | pl.Float64 | pl.Int64 | pl.Datetime):
            return cells
        if cells.dtype.is_nested() or cells.dtype.base_type() in (pl.Object, pl.Binary, pl.Duration):
            raise InputError(
                f"Column {shown(cells.name)} of {self.name} has the type {cells.dtype.base_type()}. "
                "Give it as numbers, text or dates, or exclude it."
            )
        if isinstance(cells.dtype, pl.Decimal):
            return cells.cast(pl.Float64 if cells.dtype.scale else pl.String)
        return cells if cells.dtype.is_numeric() or is_date(cells) else cells.cast(pl.String)

    def _cleaned(self, cells: pl.Series, no_value: Sequence[str] = NO_VALUE) -> pl.Series:
        text = trimmed(as_text(cells), no_value)
        if not self._missing:
            return text
        # A typed number or date is written out in full.
        endings = ("", ".0", " 00:00:00", " 00:00:00.000", " 00:00:00.000000", " 00:00:00.000000000")
        words = [word + ending for word in self._missing for ending in endings]
        plain = on_all_cores(text, lambda cell: cell.str.to_lowercase().str.replace_all(r"\s\s+", " "))
        return blanked(text, plain.is_in(words))

    def _within_level_limit(self, levels: pl.Series) -> pl.Series:
        if len(levels) > limits.MAX_LEVELS and levels.drop_nulls().n_unique() > limits.MAX_LEVELS:
            raise TooManyLevels(
                f"Column {shown(levels.name)} of {self.name} has over {limits.MAX_LEVELS:,} different "
                "values, the limit for a category. If it is an id or free text, exclude it."
            )
        return levels


def _code(folded: str) -> str:
    """A study's 1 matches a file's `01`, since TOML cannot write a number with a leading zero."""
    return folded.lstrip("0") or "0" if folded.isdigit() else folded
