"""A table's columns as numbers, with what was learnt of their formats and the cells that were not read."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import polars as pl

from decursus.errors import AmbiguousInput
from decursus.notices import notice, warn
from decursus.study.schema import Table
from decursus.tables.factorizing import per_distinct
from decursus.tables.parsing.numbers import finite, read_numbers, units_of, without_own_units
from decursus.tables.sources.block import Block
from decursus.tables.text import CellFault, blanked, blanks, first_true, fold_name, folded, shown, spread
from decursus.tables.text_columns import TextColumns

# By column: its kind, decimal mark, order of day and month. Plain JSON, kept with a model.
Formats = dict[str, dict[str, Any]]
_IF_NO_VALUE = "Correct it, or list it under `missing` if it means no value."


class NumberColumns(TextColumns):
    def __init__(self, name: str, blocks: Sequence[Block], table: Table, formats: Formats) -> None:
        super().__init__(name, blocks, table)
        self.formats = formats
        self.stray: dict[str, tuple[int, str]] = {}  # by column: how many cells were not read, and one

    def numbers(self, column: str, lenient: bool = False) -> pl.Series:
        """For a predictor, `lenient` reads `<0.5` as 0.5 and counts other stray text as missing."""
        values, text = self._numbers(column, lenient)
        return self._despite_stray(column, values, text, "number", lenient)

    def results(
        self, column: str, variable: str | None = None, learn_units: bool = True
    ) -> tuple[pl.Series, pl.Series]:
        """A column that mixes variables: its numbers, and the folded text of the other cells."""
        values, text = self._numbers(column, lenient=True)
        if variable is not None and text is not None and text.count() > values.count():
            units = per_distinct(blanked(text, values.is_not_null()), units_of)
            if units.count():
                with self._reading(column) as known:
                    bare = without_own_units(text, units, self.names(variable), known, learn_units)
                    values = values.fill_null(self._read_numbers(bare, True, known))
        if text is None or text.count() == values.count():
            return values, blanks(values, pl.String)
        return values, folded(blanked(text, values.is_not_null()))

    @contextmanager
    def _reading(self, column: str) -> Iterator[dict[str, Any]]:
        try:
            yield self.formats.setdefault(fold_name(column), {})
        except CellFault as fault:
            error = self.fault(column, fault.row, fault.problem)
            raise (AmbiguousInput(str(error), fault.setting) if fault.setting else error) from None

    def _numbers(
        self, column: str, lenient: bool, guessing: bool = False
    ) -> tuple[pl.Series, pl.Series | None]:
        """The numbers, and the text that they were read from, if any."""
        cells, text = self._cells_of(column), None
        if cells.dtype.is_numeric():
            values = finite(cells.cast(pl.Float64))
            if not lenient and (row := first_true(cells.cast(pl.Float64).is_infinite())) is not None:
                raise self.fault(column, row, "is not a finite number. Correct it, or leave it blank.")
        else:
            text = self.text(column)
            if (
                guessing
                and len(sample := spread(text))
                and sample.str.contains(r"\d").sum() * 2 < len(sample) < 50
            ):
                return finite(text.cast(pl.Float64, strict=False)), text  # mostly words
            typed = self.number_cells(column)
            with self._reading(column) as known:
                untyped = text if typed is None else blanked(text, typed.is_not_null())
                values = self._read_numbers(untyped, lenient, known)
            if typed is not None:
                values = values.fill_null(blanked(finite(typed), text.is_null()))
        return blanked(values, values.is_in(self._missing_numbers())) if self._missing else values, text

    def _read_numbers(self, text: pl.Series, lenient: bool, known: dict[str, Any]) -> pl.Series:
        decimal = self._table.decimal
        return read_numbers(
            text, lenient=lenient, decimal=decimal, doubt_points=self.doubt_points, known=known
        )

    def _missing_numbers(self) -> list[float]:
        return pl.Series(self._missing, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls().to_list()

    def _despite_stray(
        self, column: str, values: pl.Series, text: pl.Series | None, kind: str, lenient: bool
    ) -> pl.Series:
        if text is None or values.count() == text.count():
            return values
        stray = values.is_null() & text.is_not_null()
        row, count = first_true(stray) or 0, int(stray.sum())
        if not lenient:
            hint = " If it is a date, set `date_format`." if "date" in kind else ""
            raise self.fault(column, row, f"is not a {kind}. {_IF_NO_VALUE}{hint}")
        self.stray[values.name] = (count, text[row])
        (warn if count * 10 > text.count() else notice)(
            f"{self.name}: {count:,} of {text.count():,} cells in {shown(values.name)} are not a {kind} and "
            "count as missing."
        )
        return values
