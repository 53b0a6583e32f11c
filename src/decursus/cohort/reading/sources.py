"""Reads all the tables of a risk study, and ties each record to a subject and a time from its start."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from decursus.arrays import Floats, Ints
from decursus.cohort.reading.clock import DAY, NUMBERS, Clock, Kind, Times, times_of
from decursus.cohort.reading.codes import Codes
from decursus.cohort.reading.measurements import Log, Reading, check_patterns
from decursus.cohort.reading.records import Records, Spool, translated
from decursus.cohort.reading.roles import (
    outcome_names,
    patient_column,
    reserved_names,
    subject_column,
    wanted_columns,
)
from decursus.cohort.reading.subject_columns import Fact, Facts, Role, Wanted
from decursus.cohort.reading.time_unit import time_unit
from decursus.cohort.vocabulary import Vocabulary
from decursus.columns.patients import look_for_patients, names_no_patient
from decursus.errors import InputError
from decursus.notices import notice, warn
from decursus.study.durations import EVERY_VISIT
from decursus.study.schema import RiskStudy, Subjects
from decursus.tables.read import read_table
from decursus.tables.text import fold_name, listed


class Column(NamedTuple):
    fact: Fact
    values: pl.Series  # by subject
    times: Floats | None  # as read, of the measurement rows that gave the values

    def as_times(self) -> Times:
        return times_of(self.values, self.fact.source)


class Sources:
    """Subjects are in the order of their ids, so the order of rows has no effect."""

    def __init__(
        self, study: RiskStudy, fitted: Vocabulary | None, labelled: bool, points: pl.DataFrame | None
    ) -> None:
        self.study, self.codes = study, Codes()
        self.settings = study.subjects or Subjects()
        self.every_visit = (
            points is None and study.prediction is not None and study.prediction.at == EVERY_VISIT
        )
        self.formats: dict[str, Any] = dict(fitted.formats) if fitted else {}
        self.subject_table: tuple[str, int] | None = None
        self.stray: dict[str, tuple[int, str]] = {}
        self.strangers = self.unstarted = 0  # records of unknown subjects, and of those without a start
        self._order: Ints | None = None
        self._seeks_patients = labelled and names_no_patient(study)

        self._facts = Facts(
            list(wanted_columns(study, fitted, labelled, with_outcome=points is None)), self.settings
        )
        ids = self._read_subjects(fitted) if self._has_table() else None
        self.logs = self._read_logs(fitted)
        self._facts.require_all()
        self._find_varying(fitted)
        if ids is None:
            ids = list({one for log in self.logs if not log.by_patient for one in log.owners})
        order = sorted(range(len(ids)), key=lambda row: (len(ids[row]), ids[row]))
        self.ids, self._order = [ids[row] for row in order], np.array(order, np.int64)
        self.index = {one: subject for subject, one in enumerate(self.ids)}
        patients = self.column("patient")
        names = self.ids
        if patients is not None:  # a subject whose patient is unknown is one of its own
            names = [one or f"\0{own}" for one, own in zip(patients.values.to_list(), self.ids, strict=True)]
        self._patient_index = {
            one: at for at, one in enumerate(sorted(set(names), key=lambda x: (len(x), x)))
        }
        self.patients = np.array([self._patient_index[one] for one in names], np.int64)
        self.kind: Kind | None = next(
            (log.kind for log in self.logs if log.kind), fitted.times if fitted else None
        )
        self.clock = self._clock(time_unit(study, self.kind, fitted), points)
        self.records = Spool()
        if points is None:
            self._delay_whole_days(fitted)
        for log in self.logs:
            self._place_records(log)

    @property
    def dated(self) -> bool:
        """Whether the measurements' times are dates."""
        return self.kind not in (None, NUMBERS)

    def columns(self, role: Role) -> list[Column]:
        return [Column(fact, *fact.by_subject(self.ids, self._order)) for fact in self._facts.of(role)]

    def column(self, role: Role) -> Column | None:
        return next(iter(self.columns(role)), None)

    def placed(self, log: Log, records: Records) -> Records:
        """These records by subject, with times from its start. A patient's go to each of their subjects."""
        index = self._patient_index if log.by_patient else self.index
        owners = translated(records.owners, (index.get(one, -1) for one in log.owners))
        records = records._replace(owners=owners).where(owners >= 0)
        if log.by_patient:
            stays = np.bincount(self.patients)
            copies = stays[records.owners]
            first = (np.cumsum(stays) - stays)[records.owners] - (np.cumsum(copies) - copies)
            subjects = np.argsort(self.patients, kind="stable")[
                np.repeat(first, copies) + np.arange(copies.sum())
            ]
            records = records.take(np.repeat(np.arange(records.size), copies))._replace(
                owners=subjects.astype(np.int32)
            )
        return records._replace(times=self.clock.elapsed(log.times(records.times), records.owners))

    def _find_varying(self, fitted: Vocabulary | None) -> None:
        """One new patient could not show that a column varies, so the model remembers."""
        baseline = {fold_name(fact.column): fact for fact in self._facts.of("baseline")}
        if fitted is None:
            self.formats["varying"] = [key for key, fact in baseline.items() if fact.has_several_values()]
        for key, fact in baseline.items():
            fact.varies = key in self.formats.get("varying", ())

    def _has_table(self) -> bool:
        return self.settings.path is not None or self.settings.url is not None

    def _read_subjects(self, fitted: Vocabulary | None) -> list[str]:
        settings, key = self.settings, subject_column(self.study)
        rows = read_table(settings, [key], "the subjects", self.formats.get("subjects"))
        if self._seeks_patients:
            look_for_patients(rows, key, settings)
        if fitted is None:
            offered = rows.predictors(settings, reserved_names(self.study))
            if settings.exclude is not None and not settings.baseline:
                self._facts.want([Wanted("baseline", column) for column in offered])
        ids = rows.ids(key, unique=True)
        for fact in self._facts.claim(rows, settings):
            fact.column_of_subjects = fact.read(rows)
        self.formats["subjects"], self.subject_table = rows.formats, (rows.name, rows.height)
        self.stray |= rows.stray
        return ids.to_list()

    def _read_logs(self, fitted: Vocabulary | None) -> list[Log]:
        study = self.study
        reading = Reading(
            self.codes,
            self._facts,
            reserved=reserved_names(study),
            excluded=[] if self._has_table() else self.settings.exclude or [],
            never_variables=outcome_names(study),
            with_visits=self.every_visit,
            labels_visits=self.every_visit and study.outcome is not None and study.outcome.time is None,
            modelled={series.key for series in fitted.series} if fitted else None,
            by_patient=patient_column(study) is not None,
            seeks_patients=self._seeks_patients,
        )
        logs = []
        for at, table in enumerate(study.measurements):
            logs.append(Log(table, reading, self.formats.get(f"measurements {at}")))
            self.formats[f"measurements {at}"] = logs[-1].formats
            self.stray |= logs[-1].stray
        if fitted is None and not self._has_table():
            check_patterns(self.settings, logs)
        if fitted is None and not any(log.kind for log in logs):
            raise InputError(
                f"{logs[0].times(np.empty(0)).source} is blank in every row. Name another `time`."
            )
        return logs

    def _clock(self, unit: str | None, points: pl.DataFrame | None) -> Clock:
        count = len(self.ids)
        start = self.column("start")
        if start is not None:
            starts = start.as_times()
            if starts.kind is None:
                raise InputError(
                    f"{starts.source} is blank in every row. Fill it in, or name another `start`."
                )
            self.formats["named start"] = True
            return Clock(unit, starts)
        if self.kind in (None, NUMBERS):
            return Clock(unit, Times("", None, np.zeros(count)))
        if self.formats.get("named start"):
            warn(
                "The model was fitted on times from a `start`. None is named here, so they count from each "
                "subject's first measurement, which may move the prediction."
            )
        elif not self.every_visit and points is None:
            notice("No `start` is named, so time counts from each subject's first measurement.")
        first = np.full(count, np.nan)
        for log in self.logs:
            if log.by_patient:
                raise InputError(
                    f"{log.name} is tied to patients, so each stay needs its `start` under [subjects]."
                )
            if log.kind == NUMBERS:
                raise InputError(
                    f"The times in {log.name} are plain numbers, and other measurements have dates. Name the "
                    "date from which the numbers count as `start` under [subjects]."
                )
            rows = log.first_rows
            subjects = translated(rows.owners, (self.index.get(one, -1) for one in log.owners))
            np.fmin.at(first, subjects[subjects >= 0], rows.times[subjects >= 0])
        if points is not None:
            np.fmin.at(first, [self.index[one] for one in points["id"]], times_of(points["time"], "").values)
        source = next((log for log in self.logs if log.kind), self.logs[0]).times(first).source
        return Clock(unit, Times(source, self.kind, first))

    def _delay_whole_days(self, fitted: Vocabulary | None) -> None:
        """A record with only its day may have been taken after a prediction that is made during that day."""
        dated = [log for log in self.logs if log.kind not in (None, NUMBERS) and log.records.size]
        by_day = [log for log in dated if log.has_only_days]
        if not by_day:
            return
        during_day = (
            len(by_day) < len(dated) if self.every_visit else np.nansum(self.clock.starts.values % DAY)
        )
        for log in by_day:
            key = f"only days {self.logs.index(log)}"
            # A few new records may fall on midnight by chance.
            if self.formats.get(key) or (during_day and (fitted is None or log.records.size > 100)):
                self.formats[key], log.delay = True, DAY - 1
                notice(f"The times in {log.name} have no time of day, so each counts as the end of its day.")

    def _place_records(self, log: Log) -> None:
        index = self._patient_index if log.by_patient else self.index
        is_stranger = np.array([one not in index for one in log.owners], bool)
        if len(is_stranger) and is_stranger.all():
            raise InputError(
                f"No id of {log.name} is among the subjects. It has {listed(list(log.owners)[:3])}, and they "
                f"have {listed(list(index)[:3])}. Write the ids alike in both, or name other columns."
            )
        total, strangers = log.records.size, 0
        for records in log.records.drain():
            strangers += int(is_stranger[records.owners].sum()) if is_stranger.any() else 0
            records = self.placed(log, records)
            started = ~np.isnan(records.times)
            self.unstarted += int(records.size - started.sum())
            self.records.add(records.where(started))
        self.strangers += strangers
        if strangers:
            (warn if strangers * 10 > total else notice)(
                f"{strangers:,} measurements in {log.name} belong to ids that are not among the subjects, "
                "and are left out."
            )
        if log.undated + log.unnamed:
            notice(
                f"{log.undated + log.unnamed:,} rows of {log.name} lack a time or a variable, and are left "
                "out."
            )
