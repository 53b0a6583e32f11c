"""What `init` can tell about a table's columns, from their values and from the words in their names."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from decursus.columns.kinds import Kind, holds_codes, kind_of
from decursus.columns.names import words_of
from decursus.drafting.draft import Draft
from decursus.errors import AmbiguousInput, InputError
from decursus.study.schema import Table
from decursus.tables.parsing.dates import spreadsheet_dates
from decursus.tables.read import read_pieces
from decursus.tables.rows import Rows
from decursus.tables.text import listed

_MOST_ROWS = 300_000
MOST_OUTCOME_VALUES = 40

# Each pattern is searched in the words of a name, in lower case, without accents, with single spaces.
ID = r"\b(id|key|no|nr|nbr|num|number|numero|aih|csn)$|^(id|n|nr)\b|^\w*(stay|visit|patient|record|case)id$"
STAY = r"\b(stay|icustay|encounter|admission|hadm|episode|case|internacao|atendimento|aih|csn)\b"
PATIENT = r"\b(patient|pat|pt|subject|person|mrn|nhs|paciente|prontuario|pid)(id)?\b"
ADMITTED = (
    r"admi|\b(adm|start|arriv\w*|in ?time|entry|entrada|inter|internacao|ingreso|enrol\w*|aufnahme\w*)\b"
)
DISCHARGED = r"disch|\b(dis|end|out ?time|left|exit|saida|alta|egreso|entlass\w*)\b"
FOLLOW_UP = (
    rf"{DISCHARGED}|\b(fu ?time|follow ?up|last|censor\w*|survival|os|death|died|dod|event|outcome|d time)\b"
)
DEATH = r"death|dead|died|deceased|expir|mortal|\b(morte|obito|muerte|fallecido|verstorben|dod)\b"
DEAD = rf"^(?!.*\b(no|not|non|nao)\b).*({DEATH})"  # for values, which may deny it
ENDING = (
    r"outcome|disposition|desfecho|cobranca|\b(how left|discharge (type|status|to|location|destination))\b"
)
LATE = (
    rf"{DEATH}|{ENDING}|disch|readmi|\b(alta|saida|los|length of stay|follow ?up|survival|d time|dnr\w*)\b"
    r"|\b(bill\w*|charges?|costs?|\w*cst|paid|payment|val|valor|custo|diarias?)\b"
    r"|\b(drg|complications?|final|diag \d+)\b"
    r"|\b(num|number|total|count) (of )?(lab )?(procedures|medications|diagnoses|tests)\b"
)
_WHEN = rf"time|date|\b(charted|taken|when|data)\b|{ADMITTED}|{FOLLOW_UP}"
_UNITS = {
    "minutes": r"min(ute)?s?",
    "hours": r"h(ou)?rs?|h|horas?|iculos",
    "days": r"days?|dias?",
    "weeks": r"weeks?",
    "years": r"years?",
    "visits": r"visits?|wave|cycle",
}


@dataclass(frozen=True, eq=False)
class ProfiledColumn:
    name: str
    values: pl.Series  # numbers, dates or categories
    text: pl.Series
    error: InputError | None  # why it cannot be read as it stands

    @cached_property
    def words(self) -> str:
        return words_of(self.name)

    @cached_property
    def kind(self) -> Kind:
        return kind_of(self.values.alias(self.name))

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
    def is_number(self) -> bool:
        return self.values.dtype.is_numeric() and self.values.count() > 0

    @property
    def is_whole(self) -> bool:
        return self.is_number and (self.values == self.values.floor()).all()

    @property
    def could_be_id(self) -> bool:
        return not self.is_date and self.distinct > 0 and (self.is_whole or not self.is_number)

    @property
    def is_unique(self) -> bool:
        return self.distinct == len(self.text)

    @property
    def is_flag(self) -> bool:
        return set(self.values.drop_nulls().unique().head(3)) in ({0, 1}, {"true", "false"}, {"yes", "no"})

    @property
    def unit(self) -> str | None:
        return next((unit for unit, words in _UNITS.items() if self.says(rf"\b({words})\b")), None)

    def says(self, pattern: str) -> bool:
        return re.search(pattern, self.words) is not None

    def levels(self, pattern: str = "") -> list[str]:
        """Its values, commonest first, whose words match."""
        counts = (
            self.text.drop_nulls()
            .rename("cell")
            .value_counts()
            .sort("count", "cell", descending=[True, False])
        )
        return [cell for cell in counts["cell"] if re.search(pattern, words_of(cell))]


@dataclass(frozen=True, eq=False)
class ProfiledTable:
    path: Path
    rows: Rows
    columns: list[ProfiledColumn]

    def others(self, *used: ProfiledColumn | None) -> list[ProfiledColumn]:
        return [column for column in self.columns if column not in used]

    def introduce(self, draft: Draft) -> None:
        draft.path(self.path)
        if self.rows.height == _MOST_ROWS:
            draft.comment(f"Only the first {_MOST_ROWS:,} rows were looked at.")
        for key, example in (("date_format", "%d/%m/%Y"), ("decimal", ",")):
            if unclear := [column.name for column in self.columns if column.needed_setting == key]:
                draft.leave_open(key, example, f"{listed(unclear)} can be read in more than one way")


def profile(path: Path) -> ProfiledTable:
    rows = next(read_pieces(Table(path=path)))
    rows = rows.filter(pl.int_range(rows.height, eager=True) < _MOST_ROWS)
    columns = []
    for name in rows.columns:
        try:
            text = rows.text(name)
        except InputError:
            continue  # a repeated name or a nested type, which `check` reports unless it is excluded
        try:
            values = rows.predictor(name)
            if values.dtype.is_numeric() and re.search(_WHEN, words_of(name)):
                values = values if (dates := spreadsheet_dates(values)) is None else dates
            columns.append(ProfiledColumn(name, values, text, None))
        except InputError as error:
            columns.append(ProfiledColumn(name, text, text, error))
    return ProfiledTable(path, rows, columns)


def first_saying(columns: Iterable[ProfiledColumn], *patterns: str) -> ProfiledColumn | None:
    """The first column whose name matches the earliest pattern that any matches."""
    candidates = list(columns)
    return next((column for pattern in patterns for column in candidates if column.says(pattern)), None)


def find_row_id(table: ProfiledTable) -> ProfiledColumn | None:
    """A column that differs in every row and is named, or written, like an id."""
    unique = [column for column in table.columns if column.could_be_id and column.is_unique]
    leading = [column for column in unique if column is table.columns[0]]
    return first_saying(unique, STAY, ID, PATIENT) or next(iter(leading), None)


def find_patient(table: ProfiledTable, row_id: ProfiledColumn | None) -> ProfiledColumn | None:
    return next((column for column in table.others(row_id) if column.kind == Kind.PATIENT), None)


def late_by_name(columns: Iterable[ProfiledColumn]) -> dict[str, str]:
    return {
        column.name: "its name suggests that it is known only later"
        for column in columns
        if column.says(LATE)
    }


def propose_codes(draft: Draft, columns: Iterable[ProfiledColumn]) -> None:
    if codes := [column.name for column in columns if column.is_number and holds_codes(column.values)]:
        draft.comment("Numbers that look like codes, not amounts. Add any others.")
        draft.propose("categorical", codes)


def describe_values(column: ProfiledColumn) -> str:
    return f"`{column.name}` holds {listed(column.levels(), MOST_OUTCOME_VALUES)}"
