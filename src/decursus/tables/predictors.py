"""A column as a model's input: amounts, dates or categories, or the results of a long table."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from decursus.arrays import Ints
from decursus.errors import InputError
from decursus.tables.column_cells import ColumnCells
from decursus.tables.factorizing import Factorized
from decursus.tables.formats import ColumnFormat, ValueKind
from decursus.tables.headings import is_named
from decursus.tables.parsing.numbers import finite, mostly_numbers
from decursus.tables.text import YES_NO, fold_name, spread
from decursus.tables.times import predictor_dates
from decursus.tables.value_labels import categories, is_labelled_category
from decursus.tables.values.amounts import Amounts, Variable
from decursus.tables.values.flags import learn_yes_no, respellings
from decursus.tables.values.tally import Change

# Gives each row's unit, if another column has it. It takes the variables of a long table's rows.
FindUnits = Callable[[Ints | None], Factorized | None]
AreCodes = Callable[[pl.Series], bool]


class NumbersAndWords(NamedTuple):
    """The cells of a long table's column of values."""

    numbers: pl.Series
    words: pl.Series  # the folded text of the other cells
    faults: dict[str, InputError]  # by folded variable: what must stop the run if the model uses it


def predictor_of(
    column: ColumnCells, categorical: bool, are_codes: AreCodes | None, units: FindUnits
) -> pl.Series:
    """Of the kind that an earlier reading found, or else that the cells look like."""
    kind: ValueKind | None = "category" if categorical else column.known.kind
    if kind is None and is_labelled_category(column):
        kind = "category"
    if kind in (None, "date") and (dates := predictor_dates(column)) is not None:
        kind, values = "date", dates
    elif kind == "number":
        values = amounts_of(column, units)
    elif kind is None and (amounts := _if_amounts(column, are_codes, units)) is not None:
        kind, values = "number", _settled(column, amounts)
    else:
        kind, values = "category", _levels(column)
    if values.count():
        column.known.kind = kind
    return values


def amounts_of(column: ColumnCells, units: FindUnits) -> pl.Series:
    return _settled(column, _one_variable(column, units))


def results_of(column: ColumnCells, variables: Factorized, units: FindUnits) -> NumbersAndWords:
    """Each of `variables` is read by a format of its own."""
    names = {fold_name(name): name for name in variables.distinct.sort(descending=True)}
    index = {key: at for at, key in enumerate(names)}
    # Spellings of one name are one variable.
    places = np.array([*(index[fold_name(name)] for name in variables.distinct), -1], np.int32)[
        variables.places
    ]
    for key in names:
        column.formats.setdefault(key, ColumnFormat(is_variable=True))
    described = [_variable(column, name, keeps_words=True) for name in names.values()]
    amounts = _annotated(column, places, described, units(places))
    amounts.settle()
    for change, rows in amounts.changes.items():
        column.count_by_variable(change, rows)
    faults = {key: column.error(amounts.faults[at]) for key, at in index.items() if at in amounts.faults}
    return NumbersAndWords(amounts.numbers, amounts.words, faults)


def _variable(column: ColumnCells, name: str, keeps_words: bool = False) -> Variable:
    as_written = is_named(name, getattr(column.settings, "as_written", ()))
    convert: dict[str, dict[str, float]] = getattr(column.settings, "convert", {})
    factors = next((own for pattern, own in convert.items() if is_named(name, [pattern])), {})
    known = column.formats.setdefault(fold_name(name), ColumnFormat())
    return Variable(name, known, as_written, keeps_words, factors)


def _one_variable(column: ColumnCells, units: FindUnits) -> Amounts:
    return _annotated(
        column, np.zeros(len(column.raw), np.int32), [_variable(column, column.name)], units(None)
    )


def _annotated(
    column: ColumnCells, places: Ints, variables: Sequence[Variable], units: Factorized | None
) -> Amounts:
    amounts = Amounts(*column.plain_numbers(lenient=True), places, variables)
    amounts.read_annotated(lambda text: column.numbers_in(text, lenient=True), units)
    return amounts


def _if_amounts(column: ColumnCells, are_codes: AreCodes | None, units: FindUnits) -> Amounts | None:
    text = None if column.typed.dtype.is_numeric() else column.text
    if text is not None and len(sample := spread(text)):
        is_wordy = sample.str.contains(r"\d").sum() * 2 < len(sample) < 50
        if is_wordy and not mostly_numbers(text, finite(text.cast(pl.Float64, strict=False))):
            return None
    amounts = _one_variable(column, units)
    if text is not None and text.count() and not mostly_numbers(text, amounts.numbers):
        return None
    if are_codes is None or _variable(column, column.name).as_written:
        return amounts
    return None if are_codes(amounts.numbers) else amounts


def _settled(column: ColumnCells, amounts: Amounts) -> pl.Series:
    amounts.settle()
    if amounts.faults:
        raise column.error(amounts.faults[0])
    for change, rows in amounts.changes.items():
        column.count_by_variable(change, rows)
    column.count_stray(Change.NOT_A_NUMBER, amounts.word_rows)
    return amounts.numbers


def _levels(column: ColumnCells) -> pl.Series:
    levels, known = categories(column), column.known
    if not known.is_fitted and any(levels.first(ignore_nulls=True) in pair for pair in YES_NO):
        learn_yes_no(dict(levels.drop_nulls().rename("level").value_counts().rows()), known)
    if (spellings := respellings(known.yes_no)) and (other := levels.is_in(list(spellings))).any():
        column.count(Change.YES_NO, other.arg_true().to_numpy())
        return levels.replace(spellings)
    return levels
