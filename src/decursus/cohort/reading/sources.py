"""Reads all the tables of a risk study, and ties each record to a subject and a time from its start."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from decursus.arrays import Floats, Ints
from decursus.cohort.defined.deaths import may_mark_deaths
from decursus.cohort.defined.ends import DefinedEnds
from decursus.cohort.reading.by_day import delayed, learn_days, learn_lone_dates, require_times
from decursus.cohort.reading.clock import Clock, Times, moment, times_of
from decursus.cohort.reading.codes import Code, Codes
from decursus.cohort.reading.measurements import MeasurementTable, SharedReading, check_patterns
from decursus.cohort.reading.records import Records, Spool, joined, translated
from decursus.cohort.reading.roles import (
    outcome_names,
    outcome_variables,
    patient_column,
    requested_columns,
    requested_ends,
    reserved_names,
    score_names,
    subject_column,
)
from decursus.cohort.reading.subject_columns import ColumnRequest, Role, SubjectColumn, SubjectColumns
from decursus.cohort.reading.time_unit import time_unit
from decursus.cohort.vocabulary import StudyFormats, Vocabulary
from decursus.columns.leaks.joined import deaths_in_joins
from decursus.columns.patients import look_for_patients, names_no_patient
from decursus.columns.precision import as_trained
from decursus.columns.repeats import StayKeys, without_copies
from decursus.columns.scores import tell_if_in_words
from decursus.errors import InputError, did_you_mean
from decursus.linked.links import Links
from decursus.notices import notice, notice_or_warn
from decursus.study.schema import RiskStudy, Subjects
from decursus.tables.parsing.dates import INSTANTS, NUMBERS, TimeKind, has_times_of_day
from decursus.tables.read import read_table
from decursus.tables.rows import Rows
from decursus.tables.text import fold_name, listed, shown
from decursus.tables.values.tally import Tally


class SubjectValues(NamedTuple):
    origin: SubjectColumn
    values: pl.Series  # by subject
    times: Floats | None  # as read, of the measurement rows that gave the values

    def as_times(self) -> Times:
        return times_of(self.values, self.origin.source)

    def as_written(self) -> pl.Series:
        """Levels as their table mostly spells them."""
        return self.values.replace(self.origin.spellings).alias(self.origin.name)

    @property
    def is_by_day(self) -> bool:
        """Whether it holds dates, and none has a time of day."""
        return self.values.dtype.is_temporal() and not has_times_of_day(self.values)


class ReadSubjects(NamedTuple):
    """A table of subjects whose baseline and outcome are already read, as a stay study's are."""

    rows: Rows
    baseline: list[pl.Series]  # which have passed their leak checks
    ends: Floats | None  # milliseconds from the start; NaN for a stay that goes on, None if nothing says


def _ranks(ids: pl.Series) -> Ints:
    """From 0, with no gaps. Shorter ids come first, so that numbers are in their own order."""
    keys = pl.DataFrame({"length": ids.str.len_chars(), "id": ids}).to_struct()
    return keys.rank("dense").to_numpy().astype(np.int64) - 1


class Sources:
    """Subjects are in the order of their ids, so the order of rows has no effect."""

    def __init__(
        self,
        study: RiskStudy,
        fitted: Vocabulary | None,
        labelled: bool,
        points: pl.DataFrame | None,
        needs_ends: bool = False,
        subjects: ReadSubjects | None = None,
    ) -> None:
        """With `needs_ends`, or on a schedule, new data's outcome is read if it is there."""
        self.study, self.codes = study, Codes()
        self.settings = study.subjects or Subjects()
        self.schedule = study.prediction.schedule if points is None and study.prediction else None
        self.every_visit = self.schedule is not None and self.schedule.kind == "visits"
        self.predicts_once = self.schedule is not None and self.schedule.is_once
        self.formats = (fitted.formats if fitted else StudyFormats()).for_tables(len(study.measurements))
        self.subject_table: tuple[str, int] | None = None
        self.subject_rows: Rows | None = None
        self.links: Links | None = None  # set once the prediction times are known
        self.is_fitted = fitted is not None
        self.tally = Tally()
        self.strangers = self.unstarted = 0  # records of unknown subjects, and of those without a start
        self.defined_ends: DefinedEnds | None = None  # set with the prediction times
        self._order: Ints | None = None
        self._is_labelled = labelled
        self._seeks_patients = labelled and subjects is None and names_no_patient(study)

        requests = list(requested_columns(study, fitted, labelled, with_outcome=points is None))
        if not labelled and (needs_ends or (self.schedule and self.schedule.follows_stay)):
            requests += requested_ends(study)
        self.already_read = subjects
        if subjects is not None:
            requests = [one for one in requests if one.role in ("patient", "start", "score")]
        self._subject_columns = SubjectColumns(requests, self.settings)
        if self.settings.join and not self._has_table():
            raise InputError("A `join` under [subjects] needs that section's own `path`.")
        listed_ids = self._read_subjects(fitted) if self._has_table() else None
        self.codes.scores = score_names(study) - {
            fold_name(one.name) for one in self._subject_columns.of("score")
        }
        self.tables = self._read_measurements(fitted)
        self._subject_columns.require_all()
        self._find_varying(fitted)
        if listed_ids is None:
            listed_ids = list({one for table in self.tables if not table.by_patient for one in table.owners})
        ids = pl.Series(listed_ids, dtype=pl.String)
        self._order = np.argsort(_ranks(ids))
        self._patient_names = ids = ids.gather(self._order)
        self.ids: list[str] = ids.to_list()
        if patients := self.column("patient"):  # a subject whose patient is unknown is one of its own
            self._patient_names = patients.values.cast(pl.String).replace("", None).fill_null("\0" + ids)
        self.patients = _ranks(self._patient_names)
        self.kind: TimeKind | None = next(
            (table.kind for table in self.tables if table.kind), fitted.times if fitted else None
        )
        if not self.tables:
            start = self.column("start")
            self.kind = start.as_times().kind if start else NUMBERS
        self.clock = self._clock(time_unit(study, self.kind, fitted, self.formats), points, fitted)
        self.records = Spool()
        self.latest_record = -np.inf  # in new data with dated starts, as milliseconds since 1970
        during_day = points is None and self._predicts_during_day()
        for table in self.tables:
            if fitted is not None:
                require_times(table, during_day)
            else:
                learn_days(table, self.codes, self.clock.unit, during_day)
                if during_day and not self.every_visit:  # a visit must see its own records
                    learn_lone_dates(table, self.codes)
            self._place_records(table, is_new=fitted is not None)
        self.score_records = self._score_records() if labelled else {}

    @cached_property
    def index(self) -> dict[str, int]:
        return {one: subject for subject, one in enumerate(self.ids)}

    @cached_property
    def _patient_index(self) -> dict[str, int]:
        return dict(zip(self._patient_names.to_list(), self.patients.tolist(), strict=True))

    @cached_property
    def _places_of_owners(self) -> dict[MeasurementTable, Ints]:
        """The subject or patient that each id of a table stands for, or -1. A blank's place is the last."""
        places: dict[MeasurementTable, Ints] = {}
        for table in self.tables:
            index = self._patient_index if table.by_patient else self.index
            places[table] = np.array([*(index.get(one, -1) for one in table.owners), -1], np.int32)
        return places

    @property
    def table_rows(self) -> Ints:
        """Each subject's place in the subjects' table."""
        assert self._order is not None
        return self._order

    @property
    def dated(self) -> bool:
        """Whether the measurements' times, or else the starts, are dates."""
        return self.kind not in (None, NUMBERS)

    def columns(self, role: Role) -> list[SubjectValues]:
        return [
            SubjectValues(column, *column.by_subject(self.ids, self._order))
            for column in self._subject_columns.of(role)
        ]

    def column(self, role: Role) -> SubjectValues | None:
        return next(iter(self.columns(role)), None)

    def placed(self, table: MeasurementTable, records: Records) -> Records:
        """These records by subject, with times from its start. A patient's go to each of their subjects."""
        owners = self._places_of_owners[table][records.owners]
        records = records._replace(owners=owners).where(owners >= 0)
        if table.by_patient:
            stays = np.bincount(self.patients)
            copies = stays[records.owners]
            first = (np.cumsum(stays) - stays)[records.owners] - (np.cumsum(copies) - copies)
            subjects = np.argsort(self.patients, kind="stable")[
                np.repeat(first, copies) + np.arange(copies.sum())
            ]
            records = records.take(np.repeat(np.arange(records.size), copies))._replace(
                owners=subjects.astype(np.int32)
            )
        return records._replace(times=self.clock.elapsed(table.times(records.times), records.owners))

    def _score_records(self) -> dict[str, Records]:
        """By folded name, the numbers recorded for each existing score that is a variable."""
        found = {}
        for name in self.study.validation.scores:
            if (key := fold_name(name)) in self.codes.scores & self.codes.names.keys():
                code = self.codes.numbers.get(Code(key, None), -1)
                found[key] = joined(piece.where(piece.codes == code) for piece in self.records.pieces)
                worded = [number for text, number in self.codes.by_variable()[key].items() if text]
                words = sum(int(np.isin(piece.codes, worded).sum()) for piece in self.records.pieces)
                tell_if_in_words(name, found[key].size, words)
            elif key in self.codes.scores and not self.is_fitted:
                hint = did_you_mean(name, [*self._subject_columns.offered, *self.codes.names.values()])
                raise InputError(
                    f"`scores` under [validation] names {shown(name)}, which is neither a column nor a "
                    f"variable.{hint}"
                )
        return found

    def _find_varying(self, fitted: Vocabulary | None) -> None:
        """One new patient could not show that a column varies, so the model remembers."""
        baseline = {fold_name(column.name): column for column in self._subject_columns.of("baseline")}
        if fitted is None:
            self.formats.varying = [key for key, column in baseline.items() if column.has_several_values()]
        for key, column in baseline.items():
            column.varies = key in self.formats.varying

    def _has_table(self) -> bool:
        return self.settings.path is not None or self.settings.url is not None

    def _read_subjects(self, fitted: Vocabulary | None) -> list[str]:
        if self.already_read is not None:
            return self._take_subjects(self.already_read)
        settings, key = self.settings, subject_column(self.study)
        rows = read_table(
            settings, [key], "the subjects", self.formats.subjects, time_unit=self.study.time_unit
        )
        if key or self._is_labelled:  # new rows without an id are each predicted, under their number
            outcome = self.study.outcome
            keys = StayKeys(key, settings.patient, settings.start, [outcome.time if outcome else None])
            rows = without_copies(rows, keys, settings)
        if self._seeks_patients:
            look_for_patients(rows, key, settings)
        if fitted is None:
            offered = rows.predictors(settings, reserved_names(self.study))
            self.codes.note_copies(rows, rows.matching(settings.exclude or ()), timed=False)
            self.codes.copies |= {fold_name(name): why for name, why in deaths_in_joins(rows).items()}
            if settings.exclude is not None and not settings.baseline:
                self._subject_columns.request([ColumnRequest("baseline", column) for column in offered])
            if self.study.outcome and self.study.outcome.readmitted:
                self._subject_columns.request(
                    [ColumnRequest("death mark", one) for one in may_mark_deaths(rows)]
                )
        return self._claim_subjects(rows)

    def _take_subjects(self, read: ReadSubjects) -> list[str]:
        for one in read.baseline:
            column = SubjectColumn("baseline", one.name, read.rows.name, False, True, column_of_subjects=one)
            if one.dtype == pl.String and read.rows.has(one.name):  # a date's weekday is not in the table
                column.spellings = read.rows.spellings(one.name)
            self._subject_columns.found.append(column)
        return self._claim_subjects(read.rows)

    def _claim_subjects(self, rows: Rows) -> list[str]:
        key = subject_column(self.study)
        ids = rows.ids(key, unique=True) if key else pl.int_range(1, rows.height + 1, eager=True)
        for column in self._subject_columns.claim(rows, self.settings):
            column.column_of_subjects = column.read(rows)
        self.formats.subjects, self.subject_table = rows.formats, (rows.name, rows.height)
        self.subject_rows = rows
        self.tally.include(rows.tally)
        return ids.cast(pl.String).to_list()

    def _read_measurements(self, fitted: Vocabulary | None) -> list[MeasurementTable]:
        study, outcome = self.study, self.study.outcome
        reading = SharedReading(
            self.codes,
            self._subject_columns,
            reserved=reserved_names(study),
            excluded=[] if self._has_table() else self.settings.exclude or [],
            never_variables=outcome_names(study),
            with_visits=self.every_visit,
            labels_visits=self.every_visit
            and outcome is not None
            and not (outcome.time or outcome.is_defined),
            modelled={series.key for series in fitted.series} | outcome_variables(study) if fitted else None,
            time_unit=study.time_unit,
            by_patient=patient_column(study) is not None,
            seeks_patients=self._seeks_patients,
        )
        tables = []
        for at, settings in enumerate(study.measurements):
            tables.append(MeasurementTable(settings, reading, self.formats.measurements[at]))
            self.tally.include(tables[-1].tally)
        if fitted is None and not self._has_table():
            check_patterns(self.settings, tables)
        if fitted is None and tables and not any(table.kind for table in tables):
            raise InputError(f"{tables[0].source} is blank in every row. Name another `time`.")
        return tables

    def _clock(self, unit: str | None, points: pl.DataFrame | None, fitted: Vocabulary | None) -> Clock:
        count = len(self.ids)
        start = self.column("start")
        if start is not None:
            trained = self.formats.start_precision
            starts = times_of(as_trained(start.values, trained), start.origin.source)
            if starts.kind is None:
                raise InputError(
                    f"{starts.source} is blank in every row. Fill it in, or name another `start`."
                )
            if fitted is None:
                self.formats.named_start = True
                self.formats.start_precision = start.origin.times_of_day.precision
            start.origin.times_of_day.require(trained)
            return Clock(unit, starts)
        if self.kind in (None, NUMBERS):
            return Clock(unit, Times("", None, np.zeros(count)))
        if self.formats.named_start:
            raise InputError(
                "The model was fitted on times from a `start`, and counting from each subject's first "
                "measurement would move its predictions. Name the `start` under [subjects]."
            )
        if not self.every_visit and points is None:
            notice("No `start` is named, so time counts from each subject's first measurement.")
        first = np.full(count, np.nan)
        for table in self.tables:
            if table.by_patient:
                raise InputError(
                    f"{table.name} is tied to patients, so each stay needs its `start` under [subjects]."
                )
            if table.kind == NUMBERS:
                raise InputError(
                    f"The times in {table.name} are plain numbers, and other measurements have dates. Name "
                    "the date from which the numbers count as `start` under [subjects]."
                )
            rows = table.first_rows
            subjects = translated(rows.owners, (self.index.get(one, -1) for one in table.owners))
            np.fmin.at(first, subjects[subjects >= 0], rows.times[subjects >= 0])
        if points is not None:
            np.fmin.at(first, [self.index[one] for one in points["id"]], times_of(points["time"], "").values)
        table = next((table for table in self.tables if table.kind), self.tables[0])
        zone = (table.zone or "UTC") if self.kind == INSTANTS else None
        return Clock(unit, Times(table.source, self.kind, first, zone))

    def _predicts_during_day(self) -> bool:
        if self.schedule and self.schedule.falls_within_days:
            return True
        start = None if self.every_visit else self.column("start")
        clocks = [start.origin.times_of_day] if start else [table.times_of_day for table in self.tables]
        return any(one.precision and not one.precision.by_day for one in clocks)

    def _place_records(self, table: MeasurementTable, is_new: bool) -> None:
        index = self._patient_index if table.by_patient else self.index
        is_stranger = self._places_of_owners[table][:-1] < 0
        if len(is_stranger) and is_stranger.all():
            raise InputError(
                f"No id of {table.name} is among the subjects. It has {listed(list(table.owners)[:3])}, and "
                f"they have {listed(list(index)[:3])}. Write the ids alike in both, or name other columns."
            )
        if is_new and table.span and table.kind != NUMBERS:
            last = moment(table.span[1], table.name).values[0]
            self.latest_record = max(self.latest_record, last + table.delay)
        total, strangers = table.records.size, 0
        for records in delayed(table, self.codes):
            strangers += int(is_stranger[records.owners].sum()) if is_stranger.any() else 0
            records = self.placed(table, records)
            started = ~np.isnan(records.times)
            if is_new and self.clock.starts.dated and table.kind == NUMBERS:
                dates = records.times + self.clock.starts.values[records.owners]
                self.latest_record = np.fmax.reduce(dates, initial=self.latest_record)
            self.unstarted += int(records.size - started.sum())
            self.records.add(records.where(started))
        self.strangers += strangers
        if strangers:
            notice_or_warn(
                f"{strangers:,} measurements in {table.name} belong to ids that are not among the subjects, "
                "and are left out.",
                strangers,
                total,
            )
        if table.undated + table.unnamed:
            notice(
                f"{table.undated + table.unnamed:,} rows of {table.name} lack a time or a variable, and "
                "are left out."
            )
