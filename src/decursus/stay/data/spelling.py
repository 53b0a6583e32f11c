"""Categories are compared in lower case, and shown as their table mostly writes them."""

from collections.abc import Sequence

import polars as pl

from decursus.columns.drift import DriftLine
from decursus.tables.rows import Rows


class Spelling:
    """Looks at a column only once it is to be shown. Levels that the table lacks stay as they are."""

    def __init__(self, table: Rows | None) -> None:
        self._table = table
        self._written: dict[str, dict[str, str]] = {}

    def of_levels(self, name: str, levels: Sequence[str]) -> list[str]:
        written = self._of(name)
        return [written.get(level, level) for level in levels]

    def of_column(self, column: pl.Series) -> pl.Series:
        return column.replace(self._of(column.name)) if column.dtype == pl.String else column

    def of_drift(self, lines: Sequence[DriftLine]) -> list[DriftLine]:
        return [line.spelt(self._of(line.name)) if line.level else line for line in lines]

    def _of(self, name: str) -> dict[str, str]:
        if name not in self._written:
            self._written[name] = self._table.spellings(name) if self._table and self._table.has(name) else {}
        return self._written[name]


AS_COMPARED = Spelling(None)  # for stays that came from no table
