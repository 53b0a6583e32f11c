"""The kinds of record met in the measurements, each with a number."""

from typing import NamedTuple

from decursus.columns.leaks.copies import copies_of_excluded
from decursus.columns.leaks.findings import Finding
from decursus.tables.rows import Rows
from decursus.tables.text import fold_name

BLANK = ""


class Code(NamedTuple):
    key: str  # the variable's folded name
    text: str | None  # None for a number, BLANK for a record without a value, or the folded result


class Codes:
    def __init__(self) -> None:
        self.numbers: dict[Code, int] = {}
        self.names: dict[str, str] = {}  # by key: the name as written
        self.columns: set[str] = set()  # keys that are columns of a wide table
        self.dates: set[str] = set()  # keys whose values are dates
        self.by_day: set[str] = set()  # keys recorded with no time of day; known only while fitting
        self.kept: set[str] = set()  # keys that the study keeps, whatever the leak check says
        self.scores: set[str] = set()  # keys that are read, even if excluded, only to compare with
        self.copies: dict[str, Finding] = {}  # keys, of baseline columns too, that copy an excluded column

    def __len__(self) -> int:
        return len(self.numbers)

    def key_of(self, name: str) -> str:
        """Of several spellings, the one shown does not depend on which came first."""
        key, name = fold_name(name), " ".join(name.split())
        self.names[key] = min(self.names.get(key, name), name)
        return key

    def note_copies(self, rows: Rows, excluded: list[str], timed: bool) -> None:
        others = [name for name in rows.columns if name not in excluded]
        for name, finding in copies_of_excluded(rows, excluded, others, timed).items():
            self.copies[fold_name(name)] = finding

    def number(self, key: str, text: str | None = None) -> int:
        return self.numbers.setdefault(Code(key, text), len(self.numbers))

    def by_variable(self) -> dict[str, dict[str | None, int]]:
        """For each key in order, the number of each of its texts."""
        grouped: dict[str, dict[str | None, int]] = {key: {} for key in sorted(self.names)}
        for code, number in self.numbers.items():
            grouped[code.key][code.text] = number
        return grouped
