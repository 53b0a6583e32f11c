"""When a column's codes are read as their labels, so that every kind of file gives the same levels."""

import re

import polars as pl

from decursus.evaluation.privacy import MIN_PATIENTS
from decursus.tables.column_cells import ColumnCells
from decursus.tables.factorizing import per_distinct
from decursus.tables.sources.codebook import LabelledValue
from decursus.tables.text import fold, folded, spread

_MOST_UNLABELLED = 0.05  # share of the rows of a category. A scale has labels only here and there.


def is_labelled_category(column: ColumnCells) -> bool:
    if not (labels := _labels_of_numbers(column)):
        return False
    codes = column.text.drop_nulls()
    unlabelled = ~codes.is_in(list(labels))
    # A count that is nearly always 0, labelled `none`, is still a count.
    return (
        unlabelled.sum() < _MOST_UNLABELLED * len(codes)
        and 2 * codes.filter(unlabelled).n_unique() < codes.n_unique()
    )


def _with_labels(column: ColumnCells, cells: pl.Series) -> pl.Series:
    if not (labels := _labels_in_use(column)):
        return cells
    return per_distinct(
        cells,
        lambda codes: pl.Series([code and labels.get(fold(code), code) for code in codes], dtype=pl.String),
    )


def _learn_levels(column: ColumnCells, cells: pl.Series) -> None:
    """Notes how a category is written. A rare label may point to a patient, so it is not kept."""
    known = column.known
    if known.is_fitted:
        return
    if labels := _labels_of_numbers(column):
        counts = column.text.drop_nulls().rename("code").value_counts().sort("code").rows()
        known.value_labels |= {
            code: labels[code] for code, rows in counts if code in labels and rows >= MIN_PATIENTS
        }
    known.is_worded |= bool(labels) or _are_words(spread(cells))


def spellings(column: ColumnCells) -> dict[str, str]:
    """For each category, the way it is most often written."""
    labels = _labels_in_use(column)
    aliases = (column.codebook.value_labels or column.known.value_labels) | {
        fold(label): code for code, label in labels.items()
    }
    counts = (
        _with_labels(column, column.text).drop_nulls().rename("cell").value_counts().sort("count", "cell")
    )
    written = {fold(cell): " ".join(cell.split()) for cell in counts["cell"]}
    return written | {key: LabelledValue.of(written[key], aliases[key]) for key in written.keys() & aliases}


def categories(column: ColumnCells) -> pl.Series:
    levels = column.within_level_limit(folded(_with_labels(column, column.text)))
    _learn_levels(column, column.text)
    return levels


def variable_names(column: ColumnCells, distinct: pl.Series) -> pl.Series:
    """For the distinct cells of a long table's column of variables."""
    _learn_levels(column, distinct)
    return _with_labels(column, distinct)


def labelled_text(column: ColumnCells) -> pl.Series:
    """As its author would read it."""
    if not is_labelled_category(column):
        return column.text
    return column.text.replace(column.codebook.value_labels)


def cells_for_condition(column: ColumnCells, sql: str) -> pl.Series:
    """Labels if the condition quotes one, as in `sex <> 'Male'`, and else codes, as in `sex = 1`."""
    labels = _labels_of_numbers(column) or column.known.value_labels
    quoted = {fold(text.replace("''", "'")) for text in re.findall(r"'((?:[^']|'')*)'", sql)}
    if any(fold(label) in quoted - labels.keys() for label in labels.values()):
        return column.text.replace(labels)
    if not column.known.value_labels:
        return column.text
    codes = {fold(label): code for code, label in labels.items()} if _may_be_codes(column) else {}
    return folded(column.text).replace(codes).cast(pl.Float64, strict=False)


def code_text(column: ColumnCells) -> pl.Series:
    """For diagnoses or drugs. Numbers that only count the labels off are no codes, and differ by file."""
    numbers = _labels_of_numbers(column).keys()
    only_count = all(number.isdecimal() and int(number) <= len(numbers) for number in numbers)
    return labelled_text(column) if only_count else column.text


def id_cells(column: ColumnCells) -> pl.Series:
    """Where ids are labels, their codes only number them within one file."""
    return labelled_text(column) if is_labelled_category(column) else column.typed


def _labels_of_numbers(column: ColumnCells) -> dict[str, str]:
    """Codes in letters stay as they are: they already make a category, and diagnoses group by prefix."""
    return column.codebook.value_labels if column.typed.dtype.is_numeric() else {}


def _labels_in_use(column: ColumnCells) -> dict[str, str]:
    """A model that was fitted on bare codes goes on reading codes. One fitted on labels recalls them."""
    known = column.known
    if not known.is_fitted:
        return _labels_of_numbers(column)
    if not known.is_worded:
        return {}
    # Stata numbers the labels anew in each file, so a file's own come first.
    return _labels_of_numbers(column) or (known.value_labels if _may_be_codes(column) else {})


def _may_be_codes(column: ColumnCells) -> bool:
    """Where labels are numbers themselves, a bare 2 could be either."""
    return not any(fold(label) in column.known.value_labels for label in column.known.value_labels.values())


def _are_words(cells: pl.Series) -> bool:
    return bool(2 * cells.cast(pl.Float64, strict=False).count() < len(cells))
