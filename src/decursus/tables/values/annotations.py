"""What is written around a number: a laboratory's flag, the plus of an open end, or a unit."""

import polars as pl

from decursus.tables.factorizing import factorized
from decursus.units.sizes import sizes_of

_LEVELS = "high|low|hi|lo|abn|abnormal|normal|crit|critical"
_FLAG_AFTER = (
    rf"(?:(\d)[HL]|\s+(?:HH?|LL?|C[HL]|[AN]|(?i:{_LEVELS}))"
    rf"|\s*[(\[](?i:hh?|ll?|[acn]|{_LEVELS})[)\]]|\s*[*!↑↓]+)+$"
)
_FLAG_BEFORE = r"^(?:[*!↑↓]+\s*|(?:HH?|LL?)\s+)"
_OR_MORE = r"(?i)\s*(or|and|&) (more|over|above|older|longer)$"
_PARTS = (
    r"^(?P<currency>[$€£¥]|R\$)?\s*(?P<number>(?:[<>≤≥]=?\s*)?[+\-\u2212]?(?:\d[\d.,]*|[.,]\d+))(?P<plus>\s*\+)?"
    r"(?P<unit>\s*[%°º\p{L}€$£][^\s:]{0,15}(?: ?Hg)?|\s*/\p{L}\w{0,7}|\s+[x\u00d7]?10\S{1,4}/\S{1,4})?$"
)


def is_unit(text: str) -> bool:
    """Rather than a remark, as in `2 clotted`, or the rest of a name, as in `3 West`."""
    return bool(sizes_of(text)) or "/" in text


def annotations_of(text: pl.Series) -> pl.DataFrame:
    """For each cell: `number`, as text, or null if it is not one with annotations; and those annotations.

    `is_label` marks the forms that grades and names take too, such as `2+` and `4H`.

    >>> annotations_of(pl.Series(["1.9 mg/dL (H)", "90+"])).select("number", "unit", "flagged", "plus").rows()
    [('1.9', 'mg/dL', True, False), ('90', None, False, True)]
    """
    cells, cell = factorized(text), pl.first().str.replace(_OR_MORE, "+")
    bare = cell.str.replace(_FLAG_AFTER, "${1}").str.replace(_FLAG_BEFORE, "")
    parts = (
        cells.distinct.to_frame()
        .select(
            bare.str.extract_groups(_PARTS).struct.unnest(),
            flagged=bare != cell,
            may_be_litres=cell.str.contains(r"\d ?L$"),
            is_label=cell.str.contains(r"^\d+([HL]|\s*\+)$"),
        )
        .with_columns(pl.col("plus").is_not_null())
    )
    # With no space before it, one letter is part of a code, as in `12A`, and so is a word that is no unit.
    glued = parts["unit"].filter(parts["unit"].str.contains(r"^\p{L}")).unique()
    codes = [unit for unit in glued if len(unit) == 1 or not is_unit(unit)]
    parts = parts.with_columns(
        number=pl.when(~pl.col("unit").is_in(codes).fill_null(False)).then("number"),
        unit=pl.coalesce(pl.col("unit").str.strip_chars(), "currency"),
    )
    return parts.drop("currency")[cells.places]
