"""Gives each half of a pair such as `120/80` a column, or in a long table a variable, of its own."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from decursus.study.schema import Measurements, Table
from decursus.tables.headings import is_named
from decursus.tables.rows import Rows
from decursus.tables.text import PAIR_ENDINGS, fold_name
from decursus.tables.values.pairs import halves, holds_pairs, pair_names, was_split
from decursus.tables.values.tally import Change


def with_pairs_split(rows: Rows, table: Table, needs: Iterable[str]) -> Rows:
    """Columns that the study needs whole, and its categories, are left alone."""
    roles = [getattr(table, key, None) for key in ("id", "patient", "start")]
    whole = [*needs, *filter(None, roles), *getattr(table, "categorical", ())]
    replacements = {}
    for column in rows.columns:
        cells = rows.raw(column)
        if _is_split(rows, column, cells) and not is_named(column, whole):
            text = cells.cast(pl.String)
            replacements[column] = list(map(pl.Series.alias, halves(text), pair_names(column)))
            if not is_named(column, getattr(table, "exclude", None) or ()):
                paired = replacements[column][1].is_not_null().arg_true().to_numpy()
                rows.column(column).count_by_variable(
                    Change.PAIR, {pair_names(column)[0]: paired} if len(paired) else {}
                )
    rows = rows.with_columns(replacements) if replacements else rows
    if isinstance(table, Measurements) and table.variable and table.value:
        return _split_variables(rows, table, rows.find(table.variable), rows.find(table.value))
    return rows


def _is_split(rows: Rows, column: str, cells: pl.Series) -> bool:
    if was_split(column, rows.formats):
        return not any(map(rows.has, pair_names(column))) and not cells.dtype.is_nested()
    if cells.dtype != pl.String or fold_name(column) in rows.formats:
        return False
    present = cells.drop_nulls() if cells.has_nulls() else cells
    sample = present.gather_every(len(present) // 500 + 1)
    return holds_pairs(sample, len(sample)) and not any(map(rows.has, pair_names(column)))


def _split_variables(rows: Rows, table: Measurements, variable: str, value: str) -> Rows:
    cells = rows.raw(value)
    has_slash = cells.cast(pl.Binary).bin.contains(b"/") if cells.dtype == pl.String else None
    has_halves = any(key.endswith(fold_name(PAIR_ENDINGS[0])) for key in rows.formats)
    if not has_halves and (has_slash is None or not has_slash.any()):
        return rows
    places, names = rows.factorized_names(variable)
    split = {at for at, name in enumerate(names) if was_split(name, rows.formats)}
    if has_slash is not None:
        totals = np.bincount(places[(places >= 0) & cells.is_not_null().to_numpy()], minlength=len(names))
        slashed = pl.DataFrame({"place": places, "cell": cells}).filter(has_slash, pl.col("place") >= 0)
        for (at,), own in slashed.group_by("place"):
            if fold_name(names[at]) not in rows.formats and holds_pairs(own["cell"], totals[at]):
                split.add(at)
    keys = {fold_name(names[at]) for at in split if not is_named(names[at], table.categorical)}
    at = np.flatnonzero(
        np.isin(places, [place for place, name in enumerate(names) if fold_name(name) in keys])
    )
    if not len(at):
        return rows
    own_names, text = names.gather(places[at]), cells.cast(pl.String)
    first, second = halves(text.gather(at))
    paired = second.is_not_null()
    if paired.any():
        by_name = pl.DataFrame({"name": own_names + PAIR_ENDINGS[0], "row": at}).filter(paired)
        rows.column(value).count_by_variable(
            Change.PAIR,
            {name: np.array(own) for name, own in by_name.group_by("name").agg("row").rows()},
        )
    written = rows.raw(variable).cast(pl.String)
    replacements = {
        variable: [
            written.scatter(at, own_names + PAIR_ENDINGS[0]).append(
                (own_names + PAIR_ENDINGS[1]).filter(paired)
            )
        ],
        value: [text.clone().scatter(at, first).append(second.filter(paired))],
    }
    longer = np.append(np.arange(rows.height), at[paired.to_numpy()])
    return rows.take(pl.Series(longer, dtype=pl.UInt32)).with_columns(replacements)
