"""What every source of data gives: cells under column names, and where each row came from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import polars as pl

from decursus import limits
from decursus.errors import InputError, did_you_mean
from decursus.tables.sources.codebook import Codebooks
from decursus.tables.text import fold_name, listed, pair_source, shown

_PATTERN = re.compile(r"\*|\^.*\$")  # headings that polars would take for patterns


@dataclass(frozen=True, eq=False)
class Cells:
    name: str
    frame: pl.DataFrame  # text, or the source's own types
    lines: pl.Series | range  # each row's number in its source
    # Where a column of text also has cells that the source holds as numbers: those, exactly, and else null.
    typed_numbers: pl.DataFrame | None = None
    encoding: str | None = None  # of a text file
    doubt_points: bool = False  # `1.234` may be a thousand
    repeated: frozenset[str] = field(default_factory=frozenset)  # names that head more than one column
    codebooks: Codebooks = field(default_factory=dict)


class TypedColumn(NamedTuple):
    cells: pl.Series
    numbers: pl.Series | None = None  # if the cells became text because they mix numbers with other types


def check_width(name: str, columns: int) -> None:
    if columns > limits.MAX_COLUMNS:
        raise InputError(
            f"{name} has {columns:,} columns, and the limit is {limits.MAX_COLUMNS:,}. Export fewer columns, "
            "or give measurements with one row per value."
        )


def named_cells(name: str, columns: Sequence[pl.Series], first_line: int = 1) -> Cells:
    """Of columns that share a name the first is kept, and using it is an error."""
    check_width(name, len(columns))
    firsts: dict[str, pl.Series] = {}
    repeated = set()
    for column in columns:
        heading = " ".join(column.name.split())
        if _PATTERN.fullmatch(heading):
            heading = f"({heading})"
        if heading in firsts:
            repeated.add(heading)
        else:
            firsts[heading] = column if heading == column.name else column.alias(heading)
    # From a list, which is the quicker, polars would name a blank heading itself.
    cells = pl.DataFrame(firsts if "" in firsts else list(firsts.values()))
    return Cells(name, cells, range(first_line, first_line + cells.height), repeated=frozenset(repeated))


def cells_of(name: str, columns: Sequence[TypedColumn], first_line: int = 1) -> Cells:
    cells = named_cells(name, [column.cells for column in columns], first_line)
    mixed = [one.numbers.alias(one.cells.name) for one in columns if one.numbers is not None]
    return replace(cells, typed_numbers=named_cells(name, mixed).frame) if mixed else cells


def no_such_column(table: str, name: str, columns: Sequence[str]) -> InputError:
    hint = did_you_mean(name, columns) or f" Its columns are {listed(columns)}."
    return InputError(f"{table} has no column {shown(name)}.{hint}")


def require(cells: Cells, needs: Sequence[str]) -> None:
    present = set(map(fold_name, cells.frame.columns))
    for name in needs:
        if fold_name(name) not in present and fold_name(pair_source(name)) not in present:
            raise no_such_column(cells.name, pair_source(name), cells.frame.columns)
