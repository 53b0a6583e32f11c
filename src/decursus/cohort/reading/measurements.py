"""One table of measurements, long or wide, to compact records."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from decursus.arrays import Flags, Floats, Ints
from decursus.cohort.reading.clock import DAY, HOUR, Times, times_of
from decursus.cohort.reading.codes import BLANK, Codes
from decursus.cohort.reading.records import Records, Spool, joined, translated
from decursus.cohort.reading.shape import refuse_long_table
from decursus.cohort.reading.subject_columns import SubjectColumn, SubjectColumns
from decursus.cohort.vocabulary import MeasurementFormat
from decursus.columns.kinds import read_predictor
from decursus.columns.patients import look_for_patients
from decursus.columns.precision import TimesOfDay, as_trained
from decursus.errors import InputError, did_you_mean
from decursus.study.schema import Measurements, Predictors
from decursus.tables.factorizing import Factorized, encoded
from decursus.tables.formats import ColumnFormat, Formats
from decursus.tables.headings import is_named
from decursus.tables.parsing.dates import INSTANTS, NUMBERS, TimeKind
from decursus.tables.read import read_pieces
from decursus.tables.rows import Rows
from decursus.tables.text import fold_name, shown
from decursus.tables.values.tally import Tally
from decursus.units.conversion import SAME, conversion

_UNKNOWN = ColumnFormat()
_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class SharedReading:
    """What all of a study's tables of measurements share while they are read."""

    codes: Codes
    subject_columns: SubjectColumns
    reserved: frozenset[str]  # folded names of columns that are never variables
    excluded: Sequence[str]  # names and globs under a [subjects] whose columns are among the measurements
    never_variables: frozenset[str]  # the outcome's names, which a long table may not use either
    with_visits: bool
    labels_visits: bool  # whether an outcome among the measurements labels each visit
    modelled: Collection[str] | None  # a fitted model's variables; None while fitting
    time_unit: str | None
    by_patient: bool  # whether a table without `id` is tied to patients rather than to subjects
    seeks_patients: bool  # whether it matters who comes back, and the study does not say
    formats: Formats = field(default_factory=dict)  # while fitting: of each variable, in its first table


class MeasurementTable:
    """Reads the table when it is made. Its records are not yet tied to subjects: `Sources` does that."""

    def __init__(self, settings: Measurements, reading: SharedReading, format: MeasurementFormat) -> None:
        self.settings, self.format, self._reading = settings, format, reading
        self.by_patient = settings.id is None and reading.by_patient
        self.owners: dict[str, int] = {}
        self.records, self.visits = Spool(), Spool()  # a visit's code is its place in `outcomes`, or -1
        self._firsts = np.empty(0)  # by owner
        self.outcomes: dict[str, int] = {}
        self.visit_outcome: SubjectColumn | None = None
        self.kind: TimeKind | None = None
        self.span: tuple[Any, Any] | None = None  # the first and last time
        self.times_of_day = TimesOfDay()
        self.rows = self.undated = self.unnamed = self.excluded = 0
        self.tally = Tally()
        self.faults: dict[str, InputError] = {}  # by variable: what stops the run if a model is to use it
        self._subject_columns: list[SubjectColumn] | None = None
        self._names: set[str] = set()

        needs = [
            settings.id or settings.patient,
            settings.time,
            settings.variable,
            settings.value,
            settings.unit,
        ]
        fitting = reading.modelled is None
        pieces = read_pieces(
            settings, needs, "the measurements", format.cells, not fitting, reading.time_unit
        )
        for rows in pieces:
            if reading.seeks_patients:
                look_for_patients(rows, settings.id, settings)
            if fitting and not self.rows:
                excluded = rows.matching([*(settings.exclude or ()), *reading.excluded])
                reading.codes.note_copies(rows, excluded, timed=True)
            self._add(rows)
        if fitting and settings.variable is not None:
            check_patterns(settings, [self])
        if fitting:
            self._share_units()

    @property
    def source(self) -> str:
        return f"Column {shown(self.settings.time)} of {self.name}"

    @property
    def delay(self) -> int:
        """Milliseconds from a time as written until a prediction may see it."""
        return DAY - 1 if self.format.only_days and self.kind != NUMBERS else 0

    def times(self, values: Floats) -> Times:
        delayed = values + self.delay if self.delay else values
        return Times(self.source, self.kind, delayed)

    @property
    def zone(self) -> str | None:
        """Of its times, if they have offsets."""
        known = self.format.cells.get(fold_name(self.settings.time))
        return known.time_zone if known and self.kind == INSTANTS else None

    @property
    def with_lone_dates(self) -> set[str]:
        """The keys of the variables for which midnight stands for no time, though the table has times."""
        if self.delay or self.kind in (None, NUMBERS):
            return set()
        return {key for key in map(fold_name, self.names) if self.format.cells.get(key, _UNKNOWN).only_days}

    def is_by_day(self, unit: str | None) -> bool:
        """Whether its times have no time of day. `unit` is that of plain numbers."""
        if precision := self.times_of_day.precision:
            return precision.by_day
        if unit == "days":
            return all((piece.times == np.floor(piece.times)).all() for piece in self.records.pieces)
        return unit not in ("minutes", "hours")

    @property
    def first_rows(self) -> Records:
        """The time of each owner's first row, whichever of its variables a model uses."""
        owners = np.flatnonzero(np.isfinite(self._firsts))
        return Records(owners, np.zeros_like(owners), self._firsts[owners], np.zeros(len(owners)))

    def require_readable(self, variables: Collection[str]) -> None:
        for key in sorted(self.faults.keys() & set(variables)):
            raise self.faults[key]

    def _share_units(self) -> None:
        """A variable that is in several tables keeps the unit of the first."""
        for key in self.format.cells.keys() & self._reading.codes.names.keys():
            known, name = self.format.cells[key], self._reading.codes.names[key]
            first = self._reading.formats.setdefault(key, known)
            named = (known.unit or known.likely_unit, first.unit or first.likely_unit)
            for own, earlier in (named, (known.likely_unit, first.likely_unit)):
                if own and earlier and conversion(own, earlier, name) != SAME:
                    self.faults[key] = InputError(
                        f"{shown(name)} seems to be in {shown(own)} in {self.name}, but in {shown(earlier)} "
                        "in an earlier table. Give the later table a column of units, to have it converted."
                    )

    def _add(self, rows: Rows) -> None:
        settings = self.settings
        self.name, self.format.cells, self._columns = rows.name, rows.formats, rows.columns
        self.rows += rows.height
        ids = rows.ids(settings.id or settings.patient or "")
        places, distinct = encoded(ids)
        owners = translated(places, (self.owners.setdefault(one, len(self.owners)) for one in distinct))
        written = rows.times(settings.time)
        self.times_of_day.note(rows, settings.time, written, owners)
        written = as_trained(written, self.format.precision)
        times = times_of(written, self.name)
        if self.kind and times.kind and times.kind != self.kind:
            raise rows.fault(settings.time, 0, f"is among {times.kind}, but earlier rows hold {self.kind}.")
        self.kind = self.kind or times.kind
        if times.kind:
            ends: list[Any] = [written.min(), written.max(), *(self.span or ())]
            self.span = min(ends), max(ends)
        for column in self._claimed(rows):
            column.note(rows, ids, owners, times.values)
        del ids, places, written
        is_visit = ~np.isnan(times.values)
        self.undated += int(rows.height - is_visit.sum())
        if settings.variable is None:
            self.records.add(joined(self._wide(rows, owners, times)))
        else:
            codes, values = self._long(rows, settings.variable, is_visit)
            is_visit &= codes >= 0
            self.records.add(Records(owners, codes, times.values, values).where(is_visit))
        self._firsts = np.append(self._firsts, np.full(len(self.owners) - len(self._firsts), np.inf))
        dated: Flags | slice = slice(None) if is_visit.all() else is_visit
        np.minimum.at(self._firsts, owners[dated], times.values[dated])
        if self._reading.with_visits:
            self._add_visits(rows, owners, times.values, is_visit)
        self.tally.include(rows.tally)

    def _claimed(self, rows: Rows) -> list[SubjectColumn]:
        if self._subject_columns is None:
            self._subject_columns = (
                [] if self.by_patient else self._reading.subject_columns.claim(rows, self.settings)
            )
            if self._reading.labels_visits:
                self.visit_outcome = next(
                    (column for column in self._subject_columns if column.role == "outcome"), None
                )
        return [column for column in self._subject_columns if column is not self.visit_outcome]

    def _add_visits(self, rows: Rows, owners: Ints, times: Floats, is_visit: Flags) -> None:
        outcomes: Ints = np.full(len(owners), -1, np.int32)
        if self.visit_outcome is not None:
            places, values = encoded(self.visit_outcome.read(rows))
            outcomes = translated(
                places, (self.outcomes.setdefault(one, len(self.outcomes)) for one in values)
            )
        visits = pl.DataFrame({"owner": owners, "outcome": outcomes, "time": times}).filter(is_visit).unique()
        columns = [column.to_numpy() for column in visits]
        self.visits.add(Records(columns[0], columns[1], columns[2], np.zeros(visits.height, np.float32)))

    def _wide(self, rows: Rows, owners: Ints, times: Times) -> Iterator[Records]:
        settings, codes, modelled = self.settings, self._reading.codes, self._reading.modelled
        categorical, kept = rows.matching(settings.categorical), rows.matching(settings.keep)
        dated = ~np.isnan(times.values)
        for column in self._wide_variables(rows):
            key = codes.key_of(column)
            codes.columns.add(key)
            if column in kept:
                codes.kept.add(key)
            if modelled is not None and key not in modelled and key not in codes.scores:
                continue
            cells = read_predictor(rows, column, column in categorical)
            if cells.dtype == pl.String:
                places, texts = encoded(cells)
                at = np.flatnonzero(dated & (places >= 0))
                numbers = translated(places[at], (codes.number(key, text) for text in texts))
                yield Records(owners[at], numbers, times.values[at], np.ones(len(at), np.float32))
                continue
            read = times_of(cells, column)
            values = read.values
            if read.dated:
                codes.dates.add(key)
                values = (values - (times.values if times.dated else 0)) / HOUR
            at = np.flatnonzero(dated & ~np.isnan(values))
            numbers = np.full(len(at), codes.number(key), np.int32)
            yield Records(owners[at], numbers, times.values[at], _single(values[at]))

    def _wide_variables(self, rows: Rows) -> list[str]:
        settings = self.settings
        baseline = [one.name for one in self._subject_columns or () if one.role == "baseline"]
        reserved = [column for column in rows.columns if fold_name(column) in self._reading.reserved]
        reserved += [settings.time, *baseline, *rows.matching(self._reading.excluded)]
        if self._reading.modelled is None:
            variables = rows.predictors(settings, reserved)
            kept = rows.matching(settings.keep)
            refuse_long_table(rows.name, [column for column in variables if column not in kept])
        else:
            offered = rows.columns if settings.columns is None else rows.matching(settings.columns)
            barred = set(rows.matching([*reserved, *(settings.exclude or ())]))
            variables = [column for column in offered if column not in barred]
        scores = [column for column in rows.columns if fold_name(column) in self._reading.codes.scores]
        return list(dict.fromkeys(variables + scores))

    def _long(self, rows: Rows, variable: str, dated: Flags) -> tuple[Ints, Floats]:
        """Each row's code, or -1 if it is not a record, and its value."""
        settings, codes = self.settings, self._reading.codes
        places, distinct = rows.factorized_names(variable)
        names = distinct.to_list()
        self._names.update(names)
        keys = [codes.key_of(name) if self._is_offered(name) else None for name in names]
        codes.kept.update(
            key for key, name in zip(keys, names, strict=True) if key and is_named(name, settings.keep)
        )
        text = BLANK if settings.value is None else None
        numbers = translated(places, (-1 if key is None else codes.number(key, text) for key in keys))
        offered, values = numbers >= 0, np.ones(rows.height, np.float32)
        unnamed = int((dated & (places < 0)).sum())
        self.unnamed += unnamed
        self.excluded += int((dated & ~offered).sum()) - unnamed
        if settings.value is not None:
            at: Flags | slice = slice(None)
            if not offered.all():  # cells of excluded variables have no say in how numbers are read
                at, rows = offered, rows.filter(pl.Series(offered))
            values[at], worded, their_codes = self._results(rows, settings.value, places[at], names)
            numbers[worded if isinstance(at, slice) else np.flatnonzero(at)[worded]] = their_codes
        return numbers, values

    def _results(self, rows: Rows, column: str, places: Ints, names: list[str]) -> tuple[Floats, Ints, Ints]:
        """Each row's value; and the rows that hold text or nothing, with the code of each."""
        codes, categorical = self._reading.codes, self.settings.categorical
        of_amounts = places
        if categorical:
            of_amounts = translated(
                places, (-1 if is_named(one, categorical) else at for at, one in enumerate(names))
            )
        for key in self._reading.formats.keys() & set(map(fold_name, names)):
            first = self._reading.formats[key]
            rows.formats.setdefault(key, ColumnFormat(is_variable=True, unit=first.unit or first.likely_unit))
        results, texts, faults = rows.results(
            column, Factorized(of_amounts, pl.Series(names, dtype=pl.String))
        )
        self.faults = faults | self.faults
        self.require_readable(self._reading.modelled or ())
        values = _single(results.to_numpy())
        is_worded = np.isnan(values)
        if categorical:
            is_worded |= (of_amounts < 0) & (places >= 0)
        worded = np.flatnonzero(is_worded)
        if not len(worded):
            return values, worded, worded
        texts = texts.gather(worded)
        if categorical:
            texts = texts.fill_null(rows.filter(pl.Series(is_worded)).categories(column))
        text_places, words = encoded(texts)
        words.append(BLANK)  # which a blank's place of -1 wraps round to
        pairs = places[worded] * np.int64(len(words)) + text_places % len(words)
        pairs, pair_of_row = np.unique(pairs, return_inverse=True)
        of_pairs = zip(*np.divmod(pairs, len(words)), strict=True)
        found = (codes.number(fold_name(names[name]), words[word]) for name, word in of_pairs)
        values[worded] = 1
        return values, worded, translated(pair_of_row, found)

    def _is_offered(self, name: str) -> bool:
        settings = self.settings
        excluded = [*(settings.exclude or ()), *self._reading.excluded]
        if fold_name(name) in self._reading.codes.scores:
            return True
        if fold_name(name) in self._reading.never_variables or is_named(name, excluded):
            return False
        return settings.columns is None or is_named(name, settings.columns)

    @property
    def names(self) -> list[str]:
        """Its columns and, if it is long, its variables."""
        return [*self._names, *self._columns]


def check_patterns(settings: Predictors, tables: Sequence[MeasurementTable]) -> None:
    """A misspelt exclusion would be a leak."""
    known = [name for table in tables for name in table.names]
    for key in ("columns", "exclude", "categorical", "keep", "as_written", "convert"):
        for pattern in getattr(settings, key) or ():
            if not any(is_named(name, [pattern]) for name in known):
                raise InputError(
                    f"{shown(pattern)} under `{key}` matches no variable of "
                    f"{' or '.join(table.name for table in tables)}.{did_you_mean(pattern, known)}"
                )


def _single(values: Floats) -> Floats:
    return values.clip(-_LARGEST, _LARGEST, out=np.empty(len(values), np.float32))
