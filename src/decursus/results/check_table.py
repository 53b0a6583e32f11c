"""One table of what `check` understood."""

from dataclasses import dataclass

from decursus.tables.values.tally import Tally


@dataclass(frozen=True)
class CheckTable:
    title: str
    header: tuple[str, ...]
    rows: list[tuple[object, ...]]


def reading_tables(tally: Tally) -> list[CheckTable]:
    """What reading did to the files of either task."""
    changes = [(line.name, line.cells, line.example, line.change.value) for line in tally.lines]
    return [
        CheckTable("Text files", ("file", "encoding"), [*tally.encodings.items()]),
        CheckTable(
            "Cells that are not read as they stand", ("name", "cells", "example", "which"), [*changes]
        ),
    ]
