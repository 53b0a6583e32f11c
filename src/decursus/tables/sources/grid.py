"""From a grid of text to a table: finding the header, and leaving out what is not data."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from decursus.errors import InputError
from decursus.notices import notice
from decursus.tables.sources.cells import Cells, named_cells
from decursus.tables.text import first_true, fold_name, shown, trimmed

TOP_ROWS = 100
_FOOTER = re.compile(r"(grand )?totals?( general| geral)?:?|sum:?|\(\d+ rows?( affected)?\)|```", re.I)
Row = Sequence[str | None]


def find_header(rows: Sequence[Row], needs: Sequence[str]) -> tuple[tuple[int, int], int]:
    """A score and the index of the row that holds most of the needed names and, after that, most words."""
    wanted = set(map(fold_name, needs))

    def score(row: Row) -> tuple[int, int]:
        names = {fold_name(cell) for cell in row if cell}
        return len(names & wanted), sum(any(map(str.isalpha, name)) for name in names)

    scores = [score(row) for row in rows] or [(0, 0)]
    return max(scores), scores.index(max(scores))


def doubts_points(rows: Sequence[Row], by_default: bool) -> bool:
    """Whether the first rows show decimal commas or, `by_default`, do not show decimal points."""

    def shows(mark: str) -> bool:
        pattern = re.compile(rf"-?[\d.,]*\d[{mark}](\d\d?|\d{{4,}})|-?0[{mark}]\d+")
        return any(pattern.fullmatch(cell.strip()) for row in rows for cell in row if cell)

    return shows(",") or (by_default and not shows("."))


def under_header(
    name: str, header: Row, body: pl.DataFrame, first_line: int, typed_numbers: pl.DataFrame | None = None
) -> Cells:
    """`body` is the grid below the header, whose first row has the number `first_line`."""
    headings = [(cell or "").strip() for cell in header] + [""] * (body.width - len(header))
    if not any(headings):
        raise InputError(f"{name} is empty. Export it again, with the column names in its first row.")
    is_data = _data_rows(name, headings, body)
    unnamed = [column for column, heading in zip(body, headings, strict=True) if not heading]
    filled = [column for column in unnamed if (is_data & trimmed(column).is_not_null()).any()]
    if filled and not any(headings[: body.get_column_index(filled[0].name)]):
        notice(f"{name}: the first column has no name, so it was taken for row names and is not used.")
        filled = filled[1:]
    if filled:
        row = first_true(is_data & trimmed(filled[0]).is_not_null()) or 0
        raise InputError(
            f"{name}, row {first_line + row}: {shown(filled[0][row])} is in column "
            f"{body.get_column_index(filled[0].name) + 1}, which has no name. Name the column, or put quotes "
            "around cells that contain the separator."
        )

    def table_of(grid: pl.DataFrame) -> Cells:
        named = [column.alias(heading) for column, heading in zip(grid, headings, strict=True) if heading]
        cells = named_cells(name, named, first_line)
        if is_data.all():
            return cells
        return replace(cells, frame=cells.frame.filter(is_data), lines=is_data.arg_true() + first_line)

    numbers = None if typed_numbers is None else table_of(typed_numbers).frame
    return replace(table_of(body), typed_numbers=numbers)


def _data_rows(name: str, headings: list[str], body: pl.DataFrame) -> pl.Series:
    """False at blank rows, at copies of the header, and at a closing row of totals."""
    blank, headers = _rows_equal_to(body, [""] * body.width, headings)
    if len(headers):
        notice(f"{name}: {len(headers):,} rows repeat the header and were left out.")
    is_data = pl.repeat(True, body.height, eager=True).scatter(blank, False).scatter(headers, False)
    if is_data.any() and _is_footer(body, last := is_data.arg_true()[-1]):
        notice(f"{name}: the last row is a total, not a record, and was left out.")
        is_data[last] = False
    return is_data


def _rows_equal_to(body: pl.DataFrame, *examples: list[str]) -> Iterator[pl.Series]:
    """Only the fullest column is searched whole."""
    fullest, *others = sorted(range(body.width), key=body.null_count().row(0).__getitem__)
    text = trimmed(body.to_series(fullest), ())
    for cells in examples:
        rows = (text == cells[fullest]).fill_null(not cells[fullest]).arg_true()
        for at in others:
            if len(rows):
                rows = rows.filter(
                    body.to_series(at).gather(rows).str.strip_chars().fill_null("") == cells[at]
                )
        yield rows


def _is_footer(body: pl.DataFrame, row: int) -> bool:
    """A label such as `Total`, which no other row has, and after it nothing but numbers."""
    filled = [
        (column, cell) for column, cell in zip(body, body.row(row), strict=True) if cell and cell.strip()
    ]
    if not filled or body.height == 1:
        return False
    (column, label), *others = filled
    return (
        bool(_FOOTER.fullmatch(label.strip()))
        and all(re.fullmatch(r"[\d\s.,+-]*", cell) for _, cell in others)
        and (column == label).sum() == 1
    )
