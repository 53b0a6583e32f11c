"""A study's `join`: each row gains the columns of the one row of another table that has its key."""

from collections.abc import Sequence

import polars as pl

from decursus.errors import InputError
from decursus.notices import notice, silenced
from decursus.study.schema import Join, Measurements, Table
from decursus.tables.dictionary import Dictionary
from decursus.tables.formats import ColumnFormat, Formats
from decursus.tables.pairing_times import are_named_alike
from decursus.tables.parsing.ids import read_ids
from decursus.tables.rows import Rows
from decursus.tables.text import first_true, fold_name, listed, shown
from decursus.tables.value_labels import id_cells

_FEWEST_TO_JUDGE = 20  # new rows; fewer may all be strangers by chance


class Joiner:
    """Joins `other` to a table, which may come in pieces."""

    def __init__(self, table: Table, join: Join, other: Rows, is_fitted: bool) -> None:
        self._table, self._join, self._other, self._is_fitted = table, join, other, is_fitted
        self._is_long = isinstance(table, Measurements) and table.variable is not None
        self._keys = keys_in(other, list(join.keys.values()), self._is_long)
        self._require_one_row_each()
        self._matched: set[int] = set()  # places in `other`
        self._keyed = self._unmatched = 0  # rows of the table
        self._examples: list[str] = []
        self._dictionary: Dictionary | None = None

    def joined(self, rows: Rows, needs: Sequence[str]) -> Rows:
        table, other, keys = self._table, self._other, keys_in(rows, list(self._join.keys), self._is_long)
        places = places_of(keys, self._keys)
        self._matched.update(places.drop_nulls().unique())
        self._keyed += keys.count()
        self._unmatched += keys.count() - places.count()
        self._name, self._examples = (
            rows.name,
            self._examples or keys.drop_nulls().unique().sort()[:3].to_list(),
        )
        columns = [one for one in other.columns if one not in map(other.find, self._join.keys.values())]
        if not (isinstance(table, Measurements) and table.variable):
            if shared := [one for one in columns if rows.has(one)]:
                notice(f"Both {rows.name} and {other.name} have {listed(shared)}. The former's are used.")
            return rows.joined(other, places, [one for one in columns if one not in shared])
        # A long table uses only the columns that the study names.
        wanted = {fold_name(one) for one in needs if not rows.has(one)}
        wanted |= {
            fold_name(one) for one in columns if are_named_alike(table.time, one) and not rows.has(one)
        }
        is_by_code = [fold_name(table.variable)] == list(map(fold_name, self._join.keys))
        is_by_label = fold_name(table.variable) in wanted and other.has(table.variable)
        rows = rows.joined(other, places, [one for one in columns if fold_name(one) in wanted])
        if not (is_by_code or is_by_label):
            return rows
        if self._dictionary is None:
            label = table.variable if is_by_label else None
            self._dictionary = Dictionary(other, self._keys, columns, label, rows.formats)
        variable = rows.find(table.variable)
        return rows.with_columns({variable: [self._dictionary.names(keys).alias(variable)]})

    def require_matches(self, formats: Formats) -> None:
        """Once every row is joined."""
        what = f"{self._name} and {self._other.name}"
        known = formats.setdefault(f"join on {' '.join(map(fold_name, self._join.keys))}", ColumnFormat())
        matched = self._keyed - self._unmatched
        if self._is_fitted:
            too_few = known.mostly_matched and not matched and self._keyed >= _FEWEST_TO_JUDGE
        else:
            known.mostly_matched = 2 * matched >= self._keyed
            too_few = are_few(matched, self._keyed) and are_few(len(self._matched), self._keys.count())
        if too_few and not (self._is_fitted and self._dictionary):
            raise InputError(
                f"{what} are joined on {listed(list(self._join.keys))}, but only {len(self._matched):,} of "
                f"the latter's {self._keys.count():,} keys match. The former has {listed(self._examples)}, "
                f"and the latter {listed(self._keys.drop_nulls().sort()[:3].to_list())}. Write the keys "
                "alike in both, or name other columns as `on`."
            )
        if self._unmatched and not self._dictionary:
            notice(
                f"{self._unmatched:,} of {self._keyed:,} rows of {self._name} have no row in "
                f"{self._other.name}, so its columns are blank for them."
            )

    def _require_one_row_each(self) -> None:
        keys, other = self._keys, self._other
        repeated = keys.is_not_null() & ~keys.is_first_distinct()
        if (row := first_true(repeated)) is not None:
            raise other.fault(
                next(iter(self._join.keys.values())),
                row,
                f"is also at {other.place(keys.index_of(keys[row]) or 0)} ({repeated.sum():,} such repeats), "
                f"so the `join` on {' and '.join(map(shown, self._join.keys))} would repeat rows. Keep one "
                "row for each key, or add a column to `on`. Diagnoses and drugs go under [[codes]].",
            )


def are_few(matched: int, among: int) -> bool:
    """One table may rightly cover a small part of the other, so a fault needs few on both sides."""
    return 2 * matched < max(among, 1)


def keys_in(rows: Rows, columns: Sequence[str], are_tests: bool = False) -> pl.Series:
    """As text. A row with a blank in any of these columns has no key. Among tests, `NA` is sodium."""
    parts = []
    for cells in map(rows.column, columns):
        with cells.naming_faults(), silenced():
            parts.append(
                read_ids(id_cells(cells), may_be_merged=False, may_be_blank=True, known=ColumnFormat())
            )
        if are_tests and parts[-1].has_nulls() and cells.typed.dtype == pl.String:
            parts[-1] = parts[-1].set((cells.typed == "NA").fill_null(False), "NA")
    return parts[0] if len(parts) == 1 else pl.select(pl.concat_str(parts, separator=", ")).to_series()


def places_of(keys: pl.Series, among: pl.Series) -> pl.Series:
    """Where each key is `among` these, which do not repeat. Null for one that is not."""
    places = among.rename("key").to_frame().with_row_index("place")
    return keys.rename("key").to_frame().join(places, on="key", how="left", maintain_order="left")["place"]
