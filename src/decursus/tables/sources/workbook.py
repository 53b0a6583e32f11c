"""A sheet of a workbook to a table of text cells, with its number cells kept exactly."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import fastexcel
import polars as pl

from decursus import limits
from decursus.errors import InputError
from decursus.notices import notice
from decursus.study.schema import Table
from decursus.tables.sources.cells import Cells, check_width
from decursus.tables.sources.files import check_unpacked_size, reading
from decursus.tables.sources.grid import TOP_ROWS, doubts_points, find_header, under_header
from decursus.tables.text import blanked, listed, shown

_FAILED_FORMULAS = {"NA": "#N/A", "Div0": "#DIV/0!", "Name": "#NAME?"}


def read_workbook(path: Path, table: Table, needs: Sequence[str]) -> Cells:
    with reading(path):
        _check_size(path)
        try:
            book = fastexcel.read_excel(path.read_bytes())
            sheet, text = _find_sheet(path.name, book, table.sheet, needs)
            numbers = _cells(book, sheet, "float")
            top = text.head(TOP_ROWS).rows()
            at = find_header(top, needs)[1]
            has_commas = any(column.str.contains(r"^[\d.<> -]*\d,\d+\s*$").any() for column in text)
            if has_commas or table.decimal == ",":
                # Text such as `1.234` comes back as a float too, but only number cells come back as dates.
                dates = _cells(book, sheet, "datetime")
                pairs = zip(numbers, dates, strict=True)
                numbers = pl.DataFrame(blanked(one, day.is_null() & (one.abs() < 1e6)) for one, day in pairs)
        except fastexcel.FastExcelError as error:
            cause = str(error).splitlines()[0]
            raise InputError(f"{path.name} is not a readable workbook ({cause}). Save it again.") from None
    pairs = zip(numbers, text, strict=True)
    numbers = pl.DataFrame(blanked(one, cell.is_in(["true", "false"])) for one, cell in pairs)
    header = top[at] if top else []
    cells = under_header(path.name, header, text.slice(at + 1), at + 2, numbers.slice(at + 1))
    return replace(cells, doubt_points=has_commas and doubts_points(top, by_default=False))


def _cells(book: fastexcel.ExcelReader, sheet: str, kind: Any) -> pl.DataFrame:
    return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind).to_polars()


def _text_cells(book: fastexcel.ExcelReader, sheet: str) -> pl.DataFrame:
    """A formula that failed is written out, as in a CSV file. The reader alone would leave a blank."""
    cells, errors = book.load_sheet(
        sheet, header_row=None, skip_rows=0, dtypes="string"
    ).to_arrow_with_errors()
    columns = pl.DataFrame(cells).get_columns()
    failed: dict[tuple[int, str], list[int]] = defaultdict(list)
    for error in errors.errors if errors else ():
        row, column = error.offset_position
        held = error.detail.rpartition("(")[2].partition(")")[0]  # the reader gives the cell only here
        failed[column, _FAILED_FORMULAS.get(held, f"#{held.upper()}!")].append(row)
    for (column, text), rows in failed.items():
        columns[column] = columns[column].scatter(rows, text)
    return pl.DataFrame(columns)


def _find_sheet(
    name: str, book: fastexcel.ExcelReader, sheet: str | int | None, needs: Sequence[str]
) -> tuple[str, pl.DataFrame]:
    """The sheet that is named, or else the first that has the study's columns."""
    sheets = book.sheet_names
    if sheet is not None:
        named = [one for one in sheets if one.strip().casefold() == str(sheet).strip().casefold()]
        numbered = sheets[sheet - 1 : sheet] if isinstance(sheet, int) and sheet > 0 else []
        if not named + numbered:
            raise InputError(
                f"{name} has no sheet {shown(sheet)}. Set `sheet` to one of {listed(sheets)}, or to its "
                "position, counted from 1."
            )
        sheets = (named + numbered)[:1]
    grids = {one: _text_cells(book, one) for one in sheets}
    scores = {one: find_header(grid.head(TOP_ROWS).rows(), needs)[0] for one, grid in grids.items()}
    if not scores:
        raise InputError(f"{name} has no sheets.")
    best = max(scores.values())
    fitting = [one for one in sheets if scores[one] == best]
    if needs and best[0] and len(fitting) > 1:
        raise InputError(f"{name} has the study's columns on the sheets {listed(fitting)}. Set `sheet`.")
    if len(sheets) > 1:
        notice(f"{name} has {len(sheets)} sheets, of which {shown(fitting[0])} was read.")
    check_width(name, grids[fitting[0]].width)
    return fitting[0], grids[fitting[0]]


def _check_size(path: Path) -> None:
    """The reader sets memory aside for every cell up to the farthest, however few are filled."""
    if not zipfile.is_zipfile(path):
        return check_unpacked_size(path, path.stat().st_size)
    with zipfile.ZipFile(path) as archive:
        check_unpacked_size(path, sum(entry.file_size for entry in archive.infolist()))
        for sheet in (name for name in archive.namelist() if re.fullmatch(r"xl/worksheets/[^/]+xml", name)):
            with archive.open(sheet) as stream:
                stated = re.findall(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"', stream.read(4096))
            if stated and _area(stated) <= limits.MAX_SHEET_CELLS:
                continue
            filled = re.findall(rb' r="([A-Z]{1,3})(\d{1,7})"[^>]{0,200}(?<!/)>', archive.read(sheet))
            if filled and _area(filled) > limits.MAX_SHEET_CELLS:
                raise InputError(
                    f"{path.name} has a sheet that spans over {limits.MAX_SHEET_CELLS:,} cells, which is the "
                    "limit. Delete stray cells far from the table, or save it as CSV."
                )
    return None


def _area(cells: list[tuple[bytes, bytes]]) -> int:
    widest = max({letters for letters, _ in cells}, key=lambda letters: (len(letters), letters))
    width = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(widest)))
    return width * max(int(row) for _, row in cells)
