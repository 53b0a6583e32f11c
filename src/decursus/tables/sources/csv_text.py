"""Bytes to text, and delimited text to a grid of cells. Every CSV file is read through these."""

import re

import numpy as np
import polars as pl

from decursus.errors import InputError
from decursus.tables.sources.cells import check_width
from decursus.tables.sources.files import check_size
from decursus.tables.text import INVISIBLE

_ENCODINGS = ["utf-8", "cp1252"]  # tried in this order, after any byte-order mark
_QUOTED_CELL = re.compile(rb'"[^"]*"')


def as_utf8(name: str, content: bytes, encoding: str | None) -> tuple[bytes, str]:
    """The text in UTF-8, with plain line ends and no invisible marks; and the encoding that it was in."""
    advice = 'Save it as CSV in UTF-8, or set `encoding`, such as "cp1250" or "utf-16-le".'
    if encoding is not None:
        try:
            content = content.decode(encoding).encode()
        except (LookupError, ValueError):
            raise InputError(f"{name} is not text in the encoding {encoding}. {advice}") from None
    elif not content.isascii():
        from bs4 import UnicodeDammit

        decoded = UnicodeDammit(content, user_encodings=_ENCODINGS)
        content, encoding = (decoded.unicode_markup or "").encode(), decoded.original_encoding or "unknown"
        # Past the listed encodings the library guesses, and a wrong guess would garble names.
        if decoded.contains_replacement_characters or not encoding.startswith(("utf-", *_ENCODINGS)):
            raise InputError(f"{name} is not text in a known encoding. {advice}")
    if content[:20].count(0) > 2:
        raise InputError(f"{name} is not text in a known encoding. {advice}")
    for mark in map(str.encode, INVISIBLE):
        content = content.replace(mark, b"") if mark[:1] in content else content
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return content, encoding or "utf-8"


def grid_of(name: str, content: bytes, separator: str, width: int) -> pl.DataFrame:
    """One row for each record, blank ones too, so that rows keep the numbers that a spreadsheet shows.

    The grid is `width` cells wide, or as wide as a longer record.
    """
    if b'"' in content and f'{separator} "'.encode() in content:
        content = with_standard_quotes(name, content, separator)
    try:
        return _parsed(name, content, separator, width)
    except pl.exceptions.PolarsError:  # a stray quotation mark or a long record
        content = with_standard_quotes(name, content, separator)
        return _parsed(name, content, separator, max(width, *record_widths(content, separator)))


def _parsed(name: str, content: bytes, separator: str, width: int) -> pl.DataFrame:
    check_width(name, width)
    if 16 * width * len(content) > 2**30:  # short records are padded, at 16 bytes a cell
        check_size(name, 16 * width * _count_lines(content))
    schema = dict.fromkeys(map(str, range(width)), pl.String)
    return pl.read_csv(
        content,
        has_header=False,
        separator=separator,
        schema=schema,
        missing_columns="insert",
        raise_if_empty=False,
    )


def _count_lines(content: bytes) -> int:
    """Several times as quick as `bytes.count`."""
    parts = np.array_split(np.frombuffer(content, np.uint8), len(content) // 2**18 + 1)
    return sum(int(np.count_nonzero(part == ord("\n"))) for part in parts)


def with_standard_quotes(name: str, content: bytes, separator: str, may_be_open: bool = False) -> bytes:
    """People write `5'10"` without quotes, and spaces around quoted cells. The parser reads neither."""
    if b'"' not in content:
        return content
    mark = re.escape(separator.encode())
    gap = b"" if separator == " " else b" *"
    quoted = rb'%b("(?:[^"]++|"")*+")%b(?![^%b\n])' % (gap, gap, mark)
    other = rb'[^%b\n"]*+"[^%b\n]*' % (mark, mark)  # any other cell with a quotation mark in it

    def standard(cell: re.Match[bytes]) -> bytes:
        if cell[1] is not None:
            return cell[1]
        if cell[0].lstrip().startswith(b'"') and not may_be_open:
            before = with_standard_quotes(name, content[: cell.start()], separator)
            raise InputError(
                f"{name}, row {len(record_widths(before, separator))}: a quotation mark opens a cell and "
                'does not close it. Inside quotes, write a quotation mark twice: "5"" 2".'
            )
        return b'"%b"' % cell[0].replace(b'"', b'""')

    return re.sub(rb"(?<![^%b\n])(?:%b|%b)" % (mark, quoted, other), standard, content)


def record_widths(content: bytes, separator: str) -> list[int]:
    """How many cells each record has, in text with standard quotes."""
    mark = separator.encode()
    return [record.count(mark) + 1 for record in _QUOTED_CELL.sub(b"", content).split(b"\n")]
