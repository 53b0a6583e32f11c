"""Text to numbers, by the one format that fits the column."""

import math

import numpy as np
import polars as pl

from decursus.tables.factorizing import Factorized, factorized, on_all_cores, per_distinct
from decursus.tables.formats import ColumnFormat
from decursus.tables.text import CellFault, blanked, first_true, shown

_OTHER_MARK = {".": ",", ",": "."}
BOUND = r"^[<>≤≥]=?\s*"
CODE_IN_DIGITS = r"^(0\d+|\d{16,})$"  # which a number would change
_PADDED = r"^0\d+$"  # a code, since amounts have no leading zero
# A few cells typed with the other mark are slips. More than this share is a column in two formats.
_MOST_SLIPS = 0.02
_SET_DECIMAL = 'Set `decimal = "."` or `decimal = ","` for this table.'


def _pattern(mark: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{_OTHER_MARK[mark]}]\d{{3}})+|[1-9]\d{{0,2}}([ '’]\d{{3}})+)"  # noqa: RUF001
    return rf"^[+-]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?$"


def _bare(text: pl.Series, lenient: bool) -> pl.Series:
    text = text.str.normalize("NFKC").str.replace("\u2212", "-")
    return text.str.replace(BOUND, "") if lenient else text


def _read(bare: pl.Series, mark: str) -> pl.Series:
    digits = bare.str.replace_all(f"[ '\u2019{_OTHER_MARK[mark]}]", "").str.replace(",", ".")
    return blanked(digits.cast(pl.Float64, strict=False), ~bare.str.contains(_pattern(mark)))


def finite(values: pl.Series) -> pl.Series:
    if math.isfinite(values.sum()):
        return values
    array = values.to_numpy()
    return pl.Series(values.name, np.where(np.isfinite(array), array, np.nan), nan_to_null=True)


def read_numbers(
    text: pl.Series, *, lenient: bool, decimal: str | None, doubt_points: bool, known: ColumnFormat
) -> pl.Series:
    """Null where a cell is no number. `known` is what earlier readings of the column found.

    `doubt_points` says that the file may write a thousand as `1.000`.
    """
    plain = on_all_cores(text, lambda cell: cell.cast(pl.Float64, strict=False))
    rest = blanked(text, plain.is_not_null()) if plain.count() < text.count() else text.clear()
    is_open = decimal is None and bool(
        doubt_points or known.thousands == "." or rest.str.contains(",", literal=True).any()
    )
    if is_open or decimal == ",":
        written = factorized(text)
        mark = decimal or _decimal_mark(text, written, lenient, doubt_points, known)
        bare = _bare(written.distinct, lenient)
        values = _read(bare, mark)
        if is_open and lenient:  # `1,5` among points can mean only one thing
            values = values.fill_null(_read(bare, _OTHER_MARK[mark]))
        return finite(written.by_cell(values))
    if not known.is_fitted and known.decimal is None and (plain != plain.floor()).any():
        known.decimal = "."
    if rest.count():
        plain = plain.fill_null(per_distinct(rest, lambda cells: _read(_bare(cells, lenient), ".")))
    return finite(plain)


def _decimal_mark(
    text: pl.Series, written: Factorized, lenient: bool, doubt_points: bool, known: ColumnFormat
) -> str:
    has_mark = written.distinct.str.contains("[.,]")
    cells, counts = written.distinct.filter(has_mark), pl.Series(written.counts).filter(has_mark)
    bare = _bare(cells, lenient)
    fits = {mark: bare.str.contains(_pattern(mark)) for mark in ".,"}
    only = {mark: fits[mark] & ~fits[other] for mark, other in _OTHER_MARK.items()}
    votes = {mark: int(counts.filter(only[mark]).sum()) for mark in ".,"}
    either = fits["."] & fits[","]

    def first_row(chosen: pl.Series) -> int:
        return first_true(text.is_in(cells.filter(chosen).implode())) or 0

    mark = max(votes, key=votes.__getitem__)
    other = _OTHER_MARK[mark]
    if votes[other] > (_MOST_SLIPS * votes[mark] if lenient else 0) and (
        either.any() or not known.is_fitted or not lenient
    ):
        raise CellFault(
            first_row(only[other]),
            f"is written differently from {shown(text[first_row(only[mark])])}: the column mixes decimal "
            'points and decimal commas. Write them one way, or set `decimal = "."` or `decimal = ","` to '
            "read only those.",
            "decimal",
        )
    seen = [one for one in ".," if (either & bare.str.contains(one, literal=True)).any()]
    if votes[mark]:
        if not known.is_fitted:
            known.decimal = mark
            if (fits[mark] & bare.str.contains(other, literal=True)).any():
                known.thousands = other
        # Otherwise a patient's `1.234` would be read one way alone, and another beside these cells.
        elif any(_mark_alone(one, doubt_points, known) == other for one in seen):
            raise CellFault(
                first_row(either),
                f"would be read differently by this file's marks and by those of training. {_SET_DECIMAL}",
                "decimal",
            )
        return mark
    alone = {_mark_alone(one, doubt_points, known) for one in seen} or {"."}
    if len(alone) == 1 and (settled := alone.pop()):
        return settled
    problem = f"could have a decimal mark or a thousands mark, and no other cell tells. {_SET_DECIMAL}"
    raise CellFault(first_row(either), problem, "decimal")


def _mark_alone(written: str, doubt_points: bool, known: ColumnFormat) -> str | None:
    """The decimal mark by which to read a cell such as `1.234`, where no other cell tells."""
    if written in (known.decimal, known.thousands):
        return known.decimal
    return "." if written == "." and not doubt_points else None


def mostly_numbers(text: pl.Series, values: pl.Series) -> bool:
    """Whether a predictor holds amounts with some stray text, rather than categories or codes."""
    if values.count() == text.count() and not text.str.contains(rf"{BOUND}|{_PADDED}").any():
        return True
    numbers = text.filter(values.is_not_null()).unique()
    stray = text.filter(values.is_null()).drop_nulls().unique()
    bounds = numbers.str.contains(BOUND).sum()
    if bounds * 2 >= len(numbers):  # bands, such as `<65` and `>=65`
        return False
    if numbers.str.contains(_PADDED).any():
        return False
    if stray.str.contains(r"^([A-Za-z]{1,2}\d[\d.]*|\d+[A-Za-z])$").sum() >= 5:  # `428` beside `V57`
        return False
    enough = 0.5 if (values != values.floor()).any() else 0.8
    return values.count() >= enough * text.count() or len(numbers) > max(10, len(stray))
