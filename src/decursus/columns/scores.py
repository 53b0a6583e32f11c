"""Reading an existing score, which is compared with the model by its numbers."""

import polars as pl

from decursus.notices import notice
from decursus.tables.rows import Rows
from decursus.tables.text import fold_name, shown
from decursus.tables.values.tally import Change, Tally


def read_score(rows: Rows, name: str) -> pl.Series:
    values = rows.numbers(name, lenient=True)
    if not rows.raw(name).dtype.is_numeric():
        words = rows.text(name).filter(values.is_null()).str.contains(r"^\D+$").sum()
        tell_if_in_words(name, values.count(), int(words))
    return values


def tell_if_in_words(name: str, numbers: int, words: int) -> None:
    if words > numbers:
        notice(
            f"The score {shown(name)} is mostly in words, and only numbers can be compared with the model. "
            "Write its levels as numbers in their order, such as 1, 2 and 3; `query` can do that."
        )


def has_percent_signs(name: str, tally: Tally) -> bool:
    """Bare numbers up to 100 could be points, so only the sign says that a score is a share."""
    return any(
        fold_name(line.name) == fold_name(name) and line.change == Change.WITH_UNIT and "%" in line.example
        for line in tally.lines
    )
