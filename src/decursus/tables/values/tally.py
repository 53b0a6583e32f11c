"""The count of what reading did to the cells of a study's tables, which `check` and the report show."""

from collections.abc import Collection
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from decursus.records import Record
from decursus.tables.text import fold_name


class Change(StrEnum):
    """Each value describes the cells, and then what became of them."""

    NONE_CODE = "hold a code for no value, and count as missing"
    TOO_LARGE = "are too large to be real, and count as missing"
    PLACEHOLDER_DATE = "hold a placeholder for no date, and count as missing"
    NOT_A_NUMBER = "are not a number and count as missing"
    NOT_A_DATE = "are not a date and count as missing"
    NOT_A_TIME = "are not a time of day, so their date stands alone"
    FLAGGED = "have a flag such as H or L, and are read as their number"
    OPEN_ENDED = "are open-ended, and are read as their limit"
    AT_LEAST = "are open-ended, and count as stays of at least that length"
    NEGATIVE = "say negative, and are read as 0"
    TRACE = "say trace, and are read as less than the usual results"
    WITH_UNIT = "have a unit, and are read as their number"
    CONVERTED = "are in another unit, and are converted"
    PAIR = "hold two numbers, and are read as two variables"
    YES_NO = "spell yes or no in another way, and are read alike"


class ChangedCells(Record):
    """One line of a report. It holds no cell."""

    name: str  # of the column, or of a long table's variable
    change: str
    cells: int


class TallyLine(NamedTuple):
    name: str
    change: Change
    cells: int
    example: str  # a cell, so only `check` shows it


@dataclass
class Tally:
    encodings: dict[str, str] = field(default_factory=dict)  # by text file or glob
    _lines: dict[tuple[str, Change], TallyLine] = field(default_factory=dict)

    def note(self, line: TallyLine) -> None:
        """A column may be read twice, so this replaces any earlier count."""
        self._lines[line.name, line.change] = line

    def include(self, other: "Tally") -> None:
        """Adds the counts of other rows."""
        self.encodings |= other.encodings
        for line in other.lines:
            earlier = self._lines.get((line.name, line.change))
            self.note(earlier._replace(cells=earlier.cells + line.cells) if earlier else line)

    @property
    def lines(self) -> list[TallyLine]:
        return sorted(self._lines.values(), key=lambda line: (fold_name(line.name), line.change))

    def reported(self, hidden: Collection[str] = ()) -> list[ChangedCells]:
        """`hidden` are folded names to leave out."""
        return [
            ChangedCells(name=line.name, change=line.change.value, cells=line.cells)
            for line in self.lines
            if fold_name(line.name) not in hidden
        ]
