"""Text to numbers, by the one format that fits the column."""

import math

import numpy as np
import polars as pl

from decursus.tables.factorizing import Factorized, factorized, on_all_cores, per_distinct
from decursus.tables.formats import ColumnFormat
from decursus.tables.text import CellFault, blanked, first_true, fold_name, shown

_OTHER_MARK = {".": ",", ",": "."}
BOUND = r"^[<>≤≥]=?\s*"
_PADDED = r"^0\d+$"  # a code, since amounts have no leading zero
_WITH_UNIT = r"^([$€£¥]|R\$)?[<>≤≥=\s]*[+-]?\d[\d.,]*(\s*%|\s*°[CF]?|\s+[\p{L}€$£][\p{L}\d/²³%]{0,11})?$"
# A few cells typed with the other mark are slips. More than this share is a column in two formats.
_MOST_SLIPS = 0.02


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
    """Null where a cell is no number. `known` is what earlier readings of the column found, and is updated.

    `doubt_points` says that the file may write a thousand as `1.000`.
    """
    if lenient:
        text = _without_unit(text, known)
    plain = on_all_cores(text, lambda cell: cell.cast(pl.Float64, strict=False))
    rest = blanked(text, plain.is_not_null()) if plain.count() < text.count() else text.clear()
    is_open = decimal is None and (doubt_points or rest.str.contains(",", literal=True).any())
    if is_open or decimal == ",":
        written = factorized(text)
        if decimal == "," or _decimal_mark(text, written, lenient, doubt_points, known) == ",":
            return finite(written.by_cell(_read(_bare(written.distinct, lenient), ",")))
    if known.decimal is None and (plain != plain.floor()).any():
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
    if votes[other] > (_MOST_SLIPS * votes[mark] if lenient else 0):
        raise CellFault(
            first_row(only[other]),
            f"is written differently from {shown(text[first_row(only[mark])])}: the column mixes decimal "
            'points and decimal commas. Write them one way, or set `decimal = "."` or `decimal = ","` to '
            "read only those.",
            "decimal",
        )
    if votes[mark]:
        known.decimal = mark
        if (fits[mark] & bare.str.contains(other, literal=True)).any():
            known.thousands = other
        return mark

    seen = [mark for mark in ".," if (either & bare.str.contains(mark, literal=True)).any()]
    if not seen or (seen == ["."] and not doubt_points):
        return "."
    if known.decimal and (known.thousands or seen == [known.decimal]):
        return known.decimal
    raise CellFault(
        first_row(either),
        'could have a decimal mark or a thousands mark, and no other cell tells. Set `decimal = "."` or '
        '`decimal = ","` for this table.',
        "decimal",
    )


def _without_unit(text: pl.Series, known: ColumnFormat) -> pl.Series:
    """`72 kg` is 72 where most cells carry that unit and none carries another."""
    if known.unit is None:
        start = text.drop_nulls().head(20)
        if not start.str.contains(_WITH_UNIT).any() or start.str.contains(r"^[+-]?[\d.,]+$").all():
            return text
        units = per_distinct(text, units_of).drop_nulls()
        if units.n_unique() != 1 or len(units) * 2 <= text.count():
            return text
        known.unit = units[0]
    unit = known.unit
    return text.str.strip_prefix(unit).str.strip_suffix(unit).str.strip_chars()


def without_own_units(
    text: pl.Series, units: pl.Series, variables: pl.Series, known: ColumnFormat, learn: bool
) -> pl.Series:
    """As `_without_unit`, for each variable of a long table. Null where a cell lacks its variable's unit."""
    keys = per_distinct(
        variables, lambda names: pl.Series([fold_name(name) for name in names], dtype=pl.String)
    )
    cells, unit = pl.DataFrame({"text": text, "unit": units, "key": keys}), pl.col("unit")
    if learn:
        is_shared = (unit.drop_nulls().n_unique() == 1) & (unit.count() * 2 > pl.col("text").count())
        shared = cells.group_by("key").agg(unit.max(), is_shared=is_shared).filter("is_shared").sort("key")
        known.units = dict(zip(shared["key"], shared["unit"], strict=True)) | known.units
    own = pl.col("key").replace_strict(known.units, default=None, return_dtype=pl.String)
    bare = pl.col("text").str.strip_prefix(unit).str.strip_suffix(unit).str.strip_chars()
    return cells.select(pl.when(unit == own).then(bare)).to_series()


def units_of(cells: pl.Series) -> pl.Series:
    parts = cells.str.extract_groups(_WITH_UNIT).struct.unnest()
    return parts.select(pl.coalesce(pl.all()).str.strip_chars()).to_series()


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
