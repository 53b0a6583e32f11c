"""The columns that `history` and [[codes]] add to a table of stays."""

from collections.abc import Sequence

import polars as pl

from decursus.arrays import Floats, Ints
from decursus.errors import InputError
from decursus.linked.codes import StayCodes, looks_back
from decursus.linked.history import (
    HISTORY,
    OF_EARLIER,
    check_earlier_stays,
    history_of,
    note_earlier_stays,
    require_order,
)
from decursus.linked.timeline import Timeline
from decursus.study.schema import CodeTable, LinkedStays
from decursus.tables.formats import formats_under, keep_under
from decursus.tables.read import read_table
from decursus.tables.rows import Rows
from decursus.tables.text import fold_name, shown


def is_added(name: str, settings: LinkedStays, codes: Sequence[CodeTable]) -> bool:
    in_history = settings.history and fold_name(name) in map(fold_name, HISTORY)
    return in_history or any(name.startswith(f"{table.name}: ") for table in codes)


class AddedColumns:
    """Each is made from what was known by a stay's first prediction, so later rows cannot change it."""

    def __init__(
        self,
        stays: Timeline,
        settings: LinkedStays,
        codes: Sequence[CodeTable],
        is_fitted: bool,
        lead: Floats | float = 0,
        accepted: Sequence[str] = (),
    ) -> None:
        """`lead` is the milliseconds from each stay's start to its first prediction."""
        rows, self._settings, self._tables = stays.rows, settings, codes
        self._history: dict[str, Floats] = {}
        if settings.history:
            require_order(stays, "`history`")
            self._history = history_of(stays)
            if not is_fitted:
                _require_own_names(rows, settings)
        self._codes: dict[str, StayCodes] = {}
        for table in codes:
            part = f"codes {table.name}"
            needs = [table.id, table.patient, table.code, table.time, table.version]
            known = formats_under(rows.formats, part)
            read = read_table(table, needs, "the codes", known, is_fitted, stays.columns.time_unit)
            self._codes[f"{table.name}: "] = StayCodes(read, table, stays, lead, is_fitted)
            keep_under(rows.formats, part, read.formats)
        has_past = bool((settings.history or codes) and stays.columns.patient and stays.columns.start)
        if has_past and not is_fitted:
            note_earlier_stays(stays)
        self._stays, self._accepted, self._is_past_unchecked = stays, accepted, has_past and is_fitted

    def __contains__(self, name: str) -> bool:
        return is_added(name, self._settings, self._tables)

    def chosen(self, training: Ints) -> list[str]:
        """Those that a model may use, if it learns from these rows of the table."""
        return [*self._history, *(name for codes in self._codes.values() for name in codes.chosen(training))]

    def column(self, name: str) -> pl.Series:
        """For every row of the table."""
        # A model that does not look back needs no earlier stays.
        if self._is_past_unchecked and (looks_back(name) or fold_name(name) in map(fold_name, OF_EARLIER)):
            self._is_past_unchecked = False
            check_earlier_stays(self._stays, self._accepted)
        for opening, codes in self._codes.items():
            if name.startswith(opening):
                return pl.Series(name, codes.column(name))
        for own, values in self._history.items():
            if fold_name(own) == fold_name(name):
                return pl.Series(name, values, nan_to_null=True)
        raise InputError(f"{shown(name)} needs both the admission and the discharge of each stay. Name them.")


def _require_own_names(rows: Rows, settings: LinkedStays) -> None:
    excluded = rows.matching(settings.exclude or ())
    for name in rows.matching(HISTORY):
        if name not in excluded:
            raise InputError(f"`history` adds {shown(name)}, which {rows.name} has. Exclude or rename that.")
