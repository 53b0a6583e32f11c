"""A delimited file to a table: finding its separator and its header."""

import io
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from decursus.errors import InputError
from decursus.study.schema import Table
from decursus.tables.sources.cells import Cells
from decursus.tables.sources.csv_text import as_utf8, grid_of, record_widths, with_standard_quotes
from decursus.tables.sources.grid import TOP_ROWS, doubts_points, find_header, under_header

_SEPARATORS = ",;\t|"
_TOP_BYTES = 2**20


def read_delimited(name: str, content: bytes, table: Table, needs: Sequence[str]) -> Cells:
    content, encoding = as_utf8(name, content, table.encoding)
    start = b"".join(islice(io.BytesIO(content[:_TOP_BYTES]), 3 * TOP_ROWS)).decode(errors="ignore").encode()
    tops = {separator: _top_rows(name, start, separator) for separator in _separators(name, table, start)}
    headers = {separator: find_header(rows, needs) for separator, rows in tops.items()}

    def fit(separator: str) -> tuple[int, int, int]:
        """Needed names found, then rows as wide as the header, then words in it."""
        (found, words), at = headers[separator]
        widths = [len(row) for row in tops[separator][at:]]
        return found, sum(0 <= width - widths[0] <= 1 < widths[0] for width in widths), words

    separator = max(headers, key=fit)
    top, at = tops[separator], headers[separator][1]
    header, records = (top or [[]])[at], [row for row in top[at + 1 :] if any(row)]
    if _has_row_names(header, records):
        header = ["", *header]
    body = grid_of(name, content, separator, max([1, len(header), *map(len, top)])).slice(at + 1)
    cells = under_header(name, header, body, first_line=at + 2)
    return replace(cells, encoding=encoding, doubt_points=doubts_points(records, by_default=separator == ";"))


def _separators(name: str, table: Table, start: bytes) -> list[str]:
    if table.separator is None:
        return [one for one in _SEPARATORS if one == "," or one.encode() in start]
    separator = {"tab": "\t", r"\t": "\t"}.get(table.separator, table.separator)
    if len(separator.encode()) != 1 or separator in '"\r\n\0':
        raise InputError(f'{name}: `separator` must be one plain character, such as ";" or "\\t".')
    return [separator]


def _top_rows(name: str, start: bytes, separator: str) -> list[list[str]]:
    """Each as long as it is written. Under the wrong separator, quotes need not pair up."""
    start = with_standard_quotes(name, start, separator, may_be_open=True)
    widths = record_widths(start, separator)
    rows = grid_of(name, start, separator, max(widths)).head(TOP_ROWS).rows()
    return [[cell or "" for cell in row[:width]] for row, width in zip(rows, widths, strict=False)]


def _has_row_names(header: list[str], records: list[list[str]]) -> bool:
    """R writes no heading for its row names, so every record is one cell longer than the header."""
    return (
        all(len(record) == len(header) + 1 for record in records[:-1] or records)
        and any(record[-1].strip() for record in records)
        and len({record[0] for record in records}) == len(records)
    )
