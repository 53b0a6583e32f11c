"""A table whose columns are typed one at a time, as the study uses them. The others are never parsed."""

from collections.abc import Sequence
from copy import copy
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from decursus.arrays import Ints
from decursus.errors import InputError
from decursus.notices import note_label, notice
from decursus.study.schema import Table
from decursus.tables.column_cells import ColumnCells
from decursus.tables.factorizing import Factorized, factorized
from decursus.tables.formats import Formats
from decursus.tables.headings import Headings
from decursus.tables.lengths import Lengths, read_lengths
from decursus.tables.parsing.ids import read_ids
from decursus.tables.predictors import AreCodes, NumbersAndWords, amounts_of, predictor_of, results_of
from decursus.tables.sources.cells import Cells
from decursus.tables.sources.codebook import Codebook, merged
from decursus.tables.sources.stacking import stacked
from decursus.tables.text import as_text, first_true, fold_name, shown
from decursus.tables.times import holds_dates, read_times
from decursus.tables.value_labels import categories, id_cells, spellings, variable_names
from decursus.tables.values.tally import Tally
from decursus.tables.values.unit_columns import holds_units, unit_column_names
from decursus.tables.values.unknown_patients import learn_unknown_patients, without_unknown_patients

_NO_CODEBOOK = Codebook()


class Rows(Headings):
    def __init__(
        self, name: str, files: Sequence[Cells], table: Table, formats: Formats, time_unit: str | None = None
    ) -> None:
        """`time_unit` is that in which `times` gives typed durations. It is hours if there is none."""
        self._frame, self._typed_numbers = stacked(name, files)
        super().__init__(name, self._frame.columns, (one for file in files for one in file.repeated), {})
        self.formats, self._table, self._time_unit = formats, table, time_unit
        self.tally = Tally()
        self.codebooks = merged(name, (file.codebooks for file in files))
        if encodings := sorted({file.encoding for file in files if file.encoding}):
            self.tally.encodings[name] = " and ".join(encodings)
        self.doubt_points = any(file.doubt_points for file in files)
        self._lines = [(file.name, file.lines) for file in files]
        self._kept: pl.Series | None = None  # after `filter`, each row's position among all
        # By column: the table that it is from, and there the row of each of all these rows.
        self._joined: dict[str, tuple[Rows, pl.Series]] = {}
        self._apart: pl.DataFrame | None = None  # the dates and times of day that were made one column

    @property
    def height(self) -> int:
        return self._frame.height

    def raw(self, column: str) -> pl.Series:
        """The cells as the source gave them."""
        return self._frame.get_column(column if column in self._frame else self.find(column))

    def column(self, column: str) -> ColumnCells:
        """Unlike `raw`, this refuses a name that heads several columns."""
        return self._cells(self.find(column))

    def _cells(self, column: str) -> ColumnCells:
        cells = self._cells_of(self.raw(column))
        if self._apart is not None and (time := self._times.get(cells.name)):
            cells.date_and_time = self._cells_of(self._apart[cells.name]), self._cells_of(self._apart[time])
        return cells

    def _cells_of(self, raw: pl.Series) -> ColumnCells:
        typed = (
            None if self._typed_numbers is None else self._typed_numbers.get_column(raw.name, default=None)
        )
        source, settings, place = self, self._table, self.place
        if raw.name in self._joined:
            source, place = self._joined[raw.name][0], partial(self._joined_place, raw.name)
            own = {key: getattr(source._table, key) for key in ("decimal", "date_format", "missing")}
            settings = settings.model_copy(update=own)
        codebook = source.codebooks.get(fold_name(raw.name), _NO_CODEBOOK)
        if codebook.label:
            note_label(raw.name, codebook.label)
        table = source.name, settings, source.doubt_points, place, self.formats, self.tally
        return ColumnCells(raw, typed, *table, codebook)

    def _joined_place(self, column: str, row: int) -> str:
        other, places = self._joined[column]
        place = places[int(row) if self._kept is None else self._kept[int(row)]]
        return self.place(row) if place is None else other.place(place)

    def number_cells(self, column: str) -> pl.Series | None:
        """For a column of text, the exact value of each cell that the source holds as a number."""
        return self._cells(column).typed_numbers

    def place(self, row: int) -> str:
        row = int(row) if self._kept is None else self._kept[int(row)]
        for source, lines in self._lines:
            if row < len(lines):
                return f"{source}, row {lines[row]}"
            row -= len(lines)
        raise IndexError(row)

    def fault(self, column: str, row: int, problem: str) -> InputError:
        return self._cells(column).fault(row, problem)

    def filter(self, keep: pl.Series) -> Self:
        return self.take(keep.arg_true())

    def take(self, rows: pl.Series) -> Self:
        """These rows, which keep their places in messages, and share the table's formats and tally."""
        part = copy(self)
        part._frame = self._frame[rows]
        part._kept = rows if self._kept is None else self._kept.gather(rows)
        part._typed_numbers = None if self._typed_numbers is None else self._typed_numbers[rows]
        part._apart = None if self._apart is None else self._apart[rows]
        return part

    def aside(self, rows: pl.Series) -> Self:
        """These rows, to be read without any effect on the table's formats or tally."""
        part = self.take(rows)
        part.formats, part.tally = {}, Tally()
        return part

    def with_columns(self, replacements: dict[str, list[pl.Series]]) -> Self:
        """Each named column gives way to its replacements."""
        part = copy(self)
        part._frame = pl.DataFrame([one for old in self._frame for one in replacements.get(old.name, [old])])
        Headings.__init__(part, self.name, part._frame.columns, self._repeated, self._times)
        return part

    def with_times_of_day(self, times: dict[str, str]) -> Self:
        """Each of these columns of dates takes in the one with its time of day, as if exported so."""
        replacements: dict[str, list[pl.Series]] = {}
        for day, time in times.items():
            written = self._cells(day).text + (" " + self._cells(time).clock_text).fill_null("")
            replacements |= {day: [written], time: []}
        part = copy(self)
        part._apart, part._times = self._frame.select(list(replacements)), times
        return part.with_columns(replacements)

    def joined(self, other: "Rows", places: pl.Series, columns: Sequence[str]) -> Self:
        """With these columns of `other`, from its row at each place. They are still read by its settings."""
        part = copy(self)
        part._frame = self._frame.hstack([other.raw(name).gather(places) for name in columns])
        Headings.__init__(part, self.name, part._frame.columns, self._repeated | other._repeated, self._times)
        part._joined = self._joined | dict.fromkeys(columns, (other, places))
        typed = [cells.gather(places) for cells in map(other.number_cells, columns) if cells is not None]
        if typed:
            part._typed_numbers = pl.DataFrame(
                [*(() if self._typed_numbers is None else self._typed_numbers), *typed]
            )
        self.tally.include(other.tally)
        return part

    @property
    def joined_columns(self) -> list[str]:
        return [name for name in self.columns if name in self._joined]

    def text(self, column: str) -> pl.Series:
        """The cells without padding, null where they say that there is no value."""
        return self.column(column).text

    def categories(self, column: str) -> pl.Series:
        return categories(self.column(column))

    def spellings(self, column: str) -> dict[str, str]:
        """For each category, the way it is most often written."""
        return spellings(self.column(column))

    def factorized_names(self, column: str) -> Factorized:
        """Names of variables, as written. Only a blank is missing here: `NA` is sodium."""
        cells = self.column(column)
        written = factorized(as_text(cells.typed))
        clean = cells.cleaned(written.distinct, no_value=("",))  # a long table repeats a few
        clean = variable_names(cells, clean)
        if not clean.equals(written.distinct):
            names = factorized(clean)
            written = names._replace(places=np.append(names.places, np.int32(-1))[written.places])
        cells.within_level_limit(written.distinct)
        return written

    def ids(self, column: str, unique: bool = False, may_be_blank: bool = False) -> pl.Series:
        cells = self.column(column)
        with cells.naming_faults():
            ids = read_ids(
                id_cells(cells), may_be_merged=not unique, may_be_blank=may_be_blank, known=cells.known
            )
        if unique and len(ids) > 1 and (row := first_true(~ids.is_first_distinct())) is not None:
            first = self.place(first_true(ids == ids[row]) or 0)
            raise cells.fault(row, f"is also at {first}. Keep one row for each id; `query` can do that.")
        return ids

    def patients(self, column: str, row_is_stay: bool = True) -> pl.Series:
        """Ids, which are null where the patient is not known."""
        cells, ids = self.column(column), self.ids(column, may_be_blank=True)
        if row_is_stay and not cells.known.is_fitted:
            learn_unknown_patients(ids, cells.missing, cells.known)
        patients = without_unknown_patients(ids, cells.missing, cells.known)
        if unknown := ids.count() - patients.count():
            notice(f"In {unknown:,} rows, {shown(cells.name)} stands for nobody, and counts as blank.")
        return patients

    def numbers(self, column: str, lenient: bool = False) -> pl.Series:
        """Stray text stops the run, unless the column is read `lenient`ly, as a predictor is."""
        cells = self.column(column)
        if lenient:
            return amounts_of(cells, partial(self._units, column))
        values, text = cells.plain_numbers(lenient=False)
        cells.refuse_stray(values, text, "number")
        return values

    def lengths(self, column: str, days_per_unit: float) -> Lengths:
        return read_lengths(self.column(column), days_per_unit)

    def times(self, column: str) -> pl.Series:
        """Dates, in their own time zone if they have one, or plain numbers. A placeholder date is null."""
        return read_times(self.column(column), self._time_unit)

    def holds_dates(self, column: str) -> bool:
        return holds_dates(self.column(column))

    def predictor(
        self, column: str, categorical: bool = False, are_codes: AreCodes | None = None
    ) -> pl.Series:
        """Numbers, dates or categories. `are_codes` may rule that what looks like numbers is a category."""
        return predictor_of(self.column(column), categorical, are_codes, partial(self._units, column))

    def results(self, column: str, variables: Factorized | None = None) -> NumbersAndWords:
        """Numbers and words from a column that mixes `variables`."""
        cells = self.column(column)
        if variables is None:
            variables = Factorized(np.zeros(self.height, np.int32), pl.Series([cells.name]))
        return results_of(cells, variables, partial(self._units, column))

    def _units(self, column: str, variables: Ints | None) -> Factorized | None:
        """Each row's unit, if a column gives it. `variables` numbers those of a long table's rows."""
        known, is_long = self.column(column).known, variables is not None
        if is_long and (named := getattr(self._table, "unit", None)):
            return self._unit_cells(named)
        if known.unit_column and self.has(known.unit_column):
            return self._unit_cells(known.unit_column)
        excluded = self.matching(getattr(self._table, "exclude", None) or ()) if is_long else []
        for name in filter(self.has, unit_column_names(column, is_long)):
            if self.find(name) not in excluded:
                cells = self._unit_cells(name)
                if holds_units(cells, None if known.is_fitted else variables):
                    known.unit_column = name
                    return cells
        return None

    def _unit_cells(self, column: str) -> Factorized:
        cells = self.column(column)
        written = factorized(as_text(cells.typed))
        return written._replace(distinct=cells.cleaned(written.distinct))
