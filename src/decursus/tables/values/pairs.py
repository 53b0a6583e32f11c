"""Two numbers in one cell, such as a blood pressure of `120/80`, which become two variables."""

import polars as pl

from decursus.tables.formats import Formats
from decursus.tables.text import PAIR_ENDINGS, fold_name, spread

_NUMBER = r"[1-9]\d{0,2}(?:[.,]\d\d?)?|0"
# A mean pressure in brackets, a unit or a flag may follow.
_PAIR = rf"^\s*(?P<first>{_NUMBER})\s*/\s*(?P<second>{_NUMBER})(?:\s*\(\d+\))?(?P<rest>\s*[\p{{L}}*(][^/]*)?$"
_LEAST_SHARE = 0.1  # the other cells may hold the first number alone
_MOST_CODES = 10


def pair_names(name: str) -> list[str]:
    return [name + ending for ending in PAIR_ENDINGS]


def was_split(name: str, formats: Formats) -> bool:
    return any(fold_name(one) in formats for one in pair_names(name))


def holds_pairs(text: pl.Series, cells: int) -> bool:
    """`text` has every pair among a variable's cells. `1/2` and `3/4` are more likely beds or doses."""
    pairs = text.filter(text.str.contains(_PAIR))
    if not len(pairs) or len(pairs) < _LEAST_SHARE * cells:
        return False
    first, second = (half.str.extract(r"(\d+)").cast(pl.Int32) for half in halves(spread(pairs)))
    is_measured = len(first) > _MOST_CODES or (first >= 20).all()
    return is_measured and (first > second).sum() >= 0.9 * len(first)


def halves(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """A cell that is no pair stays in the first half."""
    first, second, rest = text.str.extract_groups(_PAIR).struct.unnest()
    rest = rest.fill_null("")
    return (first + rest).fill_null(text), second + rest
