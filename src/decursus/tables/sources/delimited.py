"""Delimited text to a table of text cells."""

import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import polars as pl
from charset_normalizer import from_bytes

from decursus import limits
from decursus.errors import InputError
from decursus.study.schema import Table
from decursus.tables.sources.block import Block, check_width
from decursus.tables.sources.files import check_size
from decursus.tables.sources.grid import TOP_ROWS, doubts_points, find_header, under_header
from decursus.tables.text import INVISIBLE

_SEPARATORS = ",;\t|"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_TOP_BYTES = 2**20


def read_delimited(name: str, content: bytes, table: Table, needs: Sequence[str]) -> Block:
    content = _as_utf8(name, content, table.encoding)
    for mark in map(str.encode, INVISIBLE):
        content = content.replace(mark, b"") if mark[:1] in content else content
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    top_lines = [
        line.decode(errors="ignore") for line in islice(io.BytesIO(content[:_TOP_BYTES]), 10 * TOP_ROWS)
    ]
    tops = {separator: _top_rows(name, top_lines, separator) for separator in _separators(name, table)}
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
    width = max([1, len(header), *map(len, top)])
    check_width(name, width)
    if 16 * width * len(content) > limits.MAX_UNPACKED_BYTES:  # short rows are padded to the full width
        check_size(name, 16 * width * content.count(b"\n"))
    body = _grid(name, content, separator, width, is_narrow=not top or len(top[0]) < width).slice(at + 1)
    block = under_header(name, header, body, first_line=at + 2)
    return replace(block, doubt_points=doubts_points(records, by_default=separator == ";"))


def _as_utf8(name: str, content: bytes, encoding: str | None) -> bytes:
    if encoding is None and not content.isascii():
        # Given more candidates, the library reads Portuguese as Polish. Its ranking suits prose, not tables
        # (it prefers cp1252 for `≥5`), so the strictest of those that decode is taken.
        matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=99)
        encoding = min((match.encoding for match in matches), key=_ENCODINGS.index, default="utf_8")
    advice = 'Save it as CSV in UTF-8, or set `encoding`, such as "cp1250" or "utf-16-le".'
    try:
        if encoding is not None:
            content = content.decode(encoding).encode()
    except (LookupError, ValueError):
        raise InputError(f"{name} is not text in the encoding {encoding}. {advice}") from None
    if content[:20].count(0) > 2:
        raise InputError(f"{name} is not text in a known encoding. {advice}")
    return content


def _separators(name: str, table: Table) -> str:
    if table.separator is None:
        return _SEPARATORS
    separator = {"tab": "\t", r"\t": "\t"}.get(table.separator, table.separator)
    if len(separator.encode()) != 1 or separator in '"\r\n\0':
        raise InputError(f'{name}: `separator` must be one plain character, such as ";" or "\\t".')
    return separator


def _records(name: str, lines: Iterator[str], separator: str, strict: bool) -> Iterator[list[str]]:
    row = 1
    try:
        for record in csv.reader(
            lines, delimiter=separator, skipinitialspace=separator != " ", strict=strict
        ):
            yield record
            row += 1
    except csv.Error as error:
        raise InputError(
            f"{name}, row {row}: a quotation mark opens a cell and does not close it ({error}). "
            'Inside quotes, write a quotation mark twice: "5"" 2".'
        ) from None


def _top_rows(name: str, lines: list[str], separator: str) -> list[list[str]]:
    check_width(name, max((line.count(separator) + 1 for line in lines if '"' not in line), default=0))
    rows: list[list[str]] = []
    with suppress(InputError):  # under the wrong separator, quotes need not pair up
        rows.extend(islice(_records(name, iter(lines), separator, strict=False), TOP_ROWS))
    return rows


def _has_row_names(header: list[str], records: list[list[str]]) -> bool:
    """R writes no heading for its row names, so every record is one cell longer than the header."""
    return (
        all(len(record) == len(header) + 1 for record in records[:-1] or records)
        and any(record[-1].strip() for record in records)
        and len({record[0] for record in records}) == len(records)
    )


def _grid(name: str, content: bytes, separator: str, width: int, is_narrow: bool) -> pl.DataFrame:
    """One row for each record, blank ones too, so that rows keep the numbers that a spreadsheet shows."""
    schema = dict.fromkeys(map(str, range(width)), pl.String)
    if b'"' not in content or f'{separator} "'.encode() not in content:
        with suppress(pl.exceptions.PolarsError):
            # polars takes the grid's width from the first line.
            padded = separator.join(schema).encode() + b"\n" + content if is_narrow else content
            return pl.read_csv(padded, has_header=is_narrow, separator=separator, infer_schema=False)
    # polars reads only regular files, and does not say where it stopped. This reads 5'10" and long rows too.
    lines = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8")
    records = _records(name, lines, separator, strict=True)
    pieces = [pl.DataFrame(schema=schema)]
    while batch := list(islice(records, 2**20 // width)):
        # Whatever lies past the known width goes into one more column, where the header check finds it.
        rows = [[*row[:width], *[""] * (width - len(row)), "".join(row[width:])] for row in batch]
        pieces.append(pl.DataFrame(rows, schema=schema | {"beyond": pl.String}, orient="row"))
    return pl.concat(pieces, how="diagonal")
