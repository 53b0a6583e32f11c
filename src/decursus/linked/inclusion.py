"""Who a study's `include` conditions rule out. A condition may use only what is known in time."""

from collections.abc import Callable, Collection

import numpy as np
import polars as pl

from decursus.arrays import Flags
from decursus.columns.flow import Flow
from decursus.columns.kinds import read_predictor
from decursus.columns.leaks.joined import deaths_in_joins
from decursus.columns.leaks.wording import confirms_a_leak, why_worded_late
from decursus.errors import InputError
from decursus.linked.added_columns import AddedColumns
from decursus.notices import notice, silenced
from decursus.study.schema import LinkedStays
from decursus.tables.conditions import Condition
from decursus.tables.formats import formats_under, keep_under
from decursus.tables.parsing.numbers import CODE_IN_DIGITS
from decursus.tables.rows import Rows
from decursus.tables.text import shown
from decursus.tables.value_labels import cells_for_condition
from decursus.tables.values.none_codes import are_hidden_ages

_LOWEST_HIDDEN_AGE = 90


class Inclusion:
    def __init__(self, rows: Rows, settings: LinkedStays, added: AddedColumns) -> None:
        self._rows, self._settings = rows, settings
        self._columns: dict[str, list[str]] = {}  # the table's own, by the condition that uses them
        self.ruled_out: dict[str, Flags] = {}  # by condition: those who meet the ones before it, and not it
        self.included = np.ones(rows.height, bool)
        for name, sql in settings.include.items():
            condition = Condition(sql, f"{shown(name)} under `include`")
            self._columns[name] = [rows.find(one) for one in condition.columns if one not in added]
            columns = [
                added.column(one) if one in added else self._typed(one, sql) for one in condition.columns
            ]
            holds = condition.holds(pl.DataFrame(columns))
            self.ruled_out[name], self.included = self.included & ~holds, self.included & holds

    def count_in(self, flow: Flow) -> None:
        """Every condition has its row, so that a reader sees them all."""
        for name, rows in self.ruled_out.items():
            flow.remove(f"Do not meet the condition “{name}”", rows, even_if_none=True)

    def tell(self) -> None:
        """For new data."""
        for name, rows in self.ruled_out.items():
            if rows.any():
                notice(
                    f"{rows.sum():,} of {len(rows):,} rows of {self._rows.name} do not meet {shown(name)} "
                    "under `include`, so their predictions are empty."
                )

    def require(self, row: int, id: str) -> None:
        """That the row which is to be explained has a prediction."""
        for name, rows in self.ruled_out.items():
            if rows[row]:
                raise InputError(
                    f"`{id}` has no prediction to explain: it does not meet {shown(name)} under `include`."
                )

    def require_known_in_time(
        self,
        outcome: Collection[str],
        known: Collection[str | None],
        why_late: Callable[[pl.Series], str | None],
        has_ended: bool = False,
    ) -> None:
        """For a fit. `why_late` judges by its values any column that is neither of the `outcome` nor `known`.

        Where the stay `has_ended` by the prediction, a column that tells how it went is known.
        """
        rows, settings = self._aside(), self._settings
        ending, kept = rows.matching(outcome), rows.matching([*settings.keep, *filter(None, known)])
        excluded, deaths = rows.matching(settings.exclude or ()), deaths_in_joins(rows)

        def why_not(column: str) -> str | None:
            if column in ending:
                return "it is part of the outcome"
            if column in kept:
                return None
            if column in deaths:
                return deaths[column].clause
            values = read_predictor(rows, column).alias(column)
            if has_ended:
                return why_late(values)
            if column in excluded:
                return "the study lists it under `exclude`, as known only later"
            return why_late(values) or (why_worded_late(values) if confirms_a_leak(values) else None)

        for name, columns in self._columns.items():
            for column in columns:
                with silenced():
                    why = why_not(column)
                if why:
                    advice = (
                        "" if column in ending else " If the column is known in time, list it under `keep`."
                    )
                    raise InputError(
                        f"{shown(name)} under `include` uses {shown(column)}, but {why}. At the prediction, "
                        f"nobody could tell whom the model is for. Remove the condition.{advice}"
                    )
        if not self.included.any():
            name = next(name for name, rows in reversed(self.ruled_out.items()) if rows.any())
            raise InputError(
                f"No row of {rows.name} is left after {shown(name)} under `include`. Text is compared as it "
                "is written, capitals included."
            )

    def _typed(self, column: str, sql: str) -> pl.Series:
        """In the type that it had at `fit`. Text stays as written, and codes such as `01` stay text."""
        rows = self._aside()
        rows.formats = formats_under(self._rows.formats, "include")
        known = rows.column(column).known
        with silenced():
            if known.kind is None and rows.text(column).str.contains(CODE_IN_DIGITS).any():
                known.kind = "category"
            values = rows.text(column) if known.kind == "category" else rows.predictor(column)
        keep_under(self._rows.formats, "include", rows.formats)
        if known.is_age:  # one that is hidden is missing to a model, but an adult's to a condition
            written = rows.column(column).plain_numbers(lenient=True)[0].to_numpy()
            values = values.clone().scatter(np.flatnonzero(are_hidden_ages(written)), _LOWEST_HIDDEN_AGE)
        if values.dtype != pl.String:
            return values.alias(column)
        if known.yes_no == ("true", "false"):
            return values.replace_strict({"true": True, "false": False}, default=None).alias(column)
        return cells_for_condition(rows.column(column), sql).alias(column)

    def _aside(self) -> Rows:
        return self._rows.aside(pl.int_range(self._rows.height, eager=True, dtype=pl.UInt32))
