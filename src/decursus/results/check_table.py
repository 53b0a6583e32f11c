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
    changes = [(line.name, line.cells, line.change.value, line.example) for line in tally.lines]
    return [
        CheckTable("Text files", ("file", "encoding"), [*tally.encodings.items()]),
        CheckTable(
            "Cells that are not read as they stand", ("name", "cells", "which", "example"), [*changes]
        ),
    ]
