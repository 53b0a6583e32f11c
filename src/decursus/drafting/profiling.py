"""What `init` can tell about a table's columns, from their values and from the words in their names."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import polars as pl

from decursus.columns.kinds import holds_codes
from decursus.columns.names import ADMITTED, DISCHARGED, ID, NUMBERED, STAY, names_patient, says, time_unit_in
from decursus.columns.outcomes import reads_as_death
from decursus.columns.patients import find_patient_column
from decursus.drafting.draft import Draft
from decursus.errors import AmbiguousInput, InputError
from decursus.study.schema import Table
from decursus.tables.parsing.dates import has_times_of_day, spreadsheet_dates
from decursus.tables.read import read_pieces
from decursus.tables.rows import Rows
from decursus.tables.text import code_spellings, fold, listed
from decursus.tables.value_labels import labelled_text

_MOST_ROWS = 300_000
_MOST_OUTCOME_VALUES = 40

FOLLOW_UP = rf"{DISCHARGED}|\b(fu ?time|follow ?up|last|censor\w*|survival|os|event|outcome|d time)\b"
_WHEN = rf"time|date|\b(charted|taken|when|data)\b|{ADMITTED}|{FOLLOW_UP}"


@dataclass(frozen=True, eq=False)
class ProfiledColumn:
    name: str
    values: pl.Series  # numbers, dates or categories
    text: pl.Series
    error: InputError | None  # why it cannot be read as it stands

    @cached_property
    def distinct(self) -> int:
        return self.text.drop_nulls().n_unique()

    @property
    def needed_setting(self) -> str | None:
        return self.error.setting if isinstance(self.error, AmbiguousInput) else None

    @property
    def is_date(self) -> bool:
        return self.values.dtype.is_temporal() or self.needed_setting == "date_format"

    @property
    def has_times_of_day(self) -> bool:
        return has_times_of_day(self.values)

    @property
    def is_number(self) -> bool:
        return self.values.dtype.is_numeric() and self.values.count() > 0

    @property
    def is_whole(self) -> bool:
        return self.is_number and (self.values == self.values.floor()).all()

    @property
    def could_be_id(self) -> bool:
        return not self.is_date and self.distinct > 0 and (self.is_whole or not self.is_number)

    @property
    def could_be_outcome(self) -> bool:
        return 2 <= self.distinct <= _MOST_OUTCOME_VALUES and not self.is_date

    @property
    def is_named_as_id(self) -> bool:
        return self.says(f"{ID}|{NUMBERED}")

    @property
    def is_unique(self) -> bool:
        return self.distinct == len(self.text)

    @property
    def is_flag(self) -> bool:
        values = set(self.values.drop_nulls().unique().head(3))
        return values in ({0, 1}, {"true", "false"}, {"yes", "no"}, {"y", "n"})

    @property
    def unit(self) -> str | None:
        return time_unit_in(self.name)

    def says(self, pattern: str) -> bool:
        return says(self.name, pattern)

    def levels(self, wanted: Callable[[str], object] = bool) -> list[str]:
        """Its values as written, commonest first."""
        counts = self.text.drop_nulls().rename("cell").value_counts()
        return list(filter(wanted, counts.sort("count", "cell", descending=[True, False])["cell"]))

    def yeses(self) -> list[str]:
        return self.levels(lambda value: "1" in code_spellings(fold(value)))

    def deaths(self) -> list[str]:
        """The values that seem to mean death."""
        if self.is_flag and reads_as_death(self.name):
            return self.yeses()
        return self.levels(reads_as_death)

    def describe(self) -> str:
        return f"`{self.name}` holds {listed(self.levels(), _MOST_OUTCOME_VALUES)}"


@dataclass(frozen=True, eq=False)
class ProfiledTable:
    path: Path
    rows: Rows
    columns: list[ProfiledColumn]  # with those that are joined to stays
    joins: list["FoundJoin"] = field(default_factory=list)
    codes: list["FoundCodes"] = field(default_factory=list)

    @cached_property
    def row_id(self) -> ProfiledColumn | None:
        """A column that differs in every row and is named, or placed, like an id."""
        unique = [column for column in self.columns if column.could_be_id and column.is_unique]
        likely = [
            column
            for column in unique
            if column.is_named_as_id or names_patient(column.name) or column is self.columns[0]
        ]
        return first_saying(unique, STAY) or first_saying(likely, f"{ID}|{NUMBERED}", "")

    def patient(self, stay: ProfiledColumn | None) -> ProfiledColumn | None:
        try:
            name = find_patient_column(self.rows, stay.name if stay else None)
        except InputError:
            return None  # `check` will say what is wrong with the ids
        return next((column for column in self.columns if column.name == name), None)

    def others(self, *used: ProfiledColumn | None) -> list[ProfiledColumn]:
        return [column for column in self.columns if column not in used]

    def introduce(self, draft: Draft) -> None:
        draft.path(self.path)
        if self.rows.height == _MOST_ROWS:
            draft.comment(f"Only the first {_MOST_ROWS:,} rows were looked at.")
        own = [column for column in self.columns if column.name not in self.rows.joined_columns]
        for key, example in (("date_format", "%d/%m/%Y"), ("decimal", ",")):
            if unclear := [column.name for column in own if column.needed_setting == key]:
                draft.leave_open(key, example, f"{listed(unclear)} can be read in more than one way")


class FoundJoin(NamedTuple):
    table: ProfiledTable
    own: str  # the key's name in the table that it is joined to
    theirs: str
    label: str | None = None  # a dictionary's column of names


class FoundCodes(NamedTuple):
    table: ProfiledTable
    name: str
    stay: ProfiledColumn | None
    patient: ProfiledColumn | None
    code: ProfiledColumn
    time: ProfiledColumn | None


def profile(path: Path) -> ProfiledTable:
    rows = next(read_pieces(Table(path=path)))
    rows = rows.filter(pl.int_range(rows.height, eager=True) < _MOST_ROWS)
    columns = []
    for name in rows.columns:
        try:
            text = labelled_text(rows.column(name))
        except InputError:
            continue  # a repeated name or a nested type, which `check` reports unless it is excluded
        try:
            values = rows.predictor(name)
            if values.dtype.is_numeric() and (says(name, _WHEN) or reads_as_death(name)):
                values = values if (dates := spreadsheet_dates(values)) is None else dates
            columns.append(ProfiledColumn(name, values.alias(name), text, None))
        except InputError as error:
            columns.append(ProfiledColumn(name, text.alias(name), text, error))
    return ProfiledTable(path, rows, columns)


def first_saying(columns: Iterable[ProfiledColumn], *patterns: str) -> ProfiledColumn | None:
    """The first column whose name matches the earliest pattern that any matches."""
    candidates = list(columns)
    return next((column for pattern in patterns for column in candidates if column.says(pattern)), None)


def most_exact(date: ProfiledColumn | None, columns: Iterable[ProfiledColumn]) -> ProfiledColumn | None:
    """Some tables give a moment twice: as a date, and with its time of day."""
    if date is None or date.error or not date.is_date or date.has_times_of_day:
        return date
    for column in columns:
        is_alike = column.has_times_of_day and column.values.dtype == date.values.dtype
        if is_alike and column.values.dt.truncate("1d").eq_missing(date.values).all():
            return column
    return date


def propose_codes(draft: Draft, columns: Iterable[ProfiledColumn]) -> None:
    if codes := [column.name for column in columns if column.is_number and holds_codes(column.values)]:
        draft.comment("Numbers that look like codes, not amounts. Add any others.")
        draft.propose("categorical", codes)
