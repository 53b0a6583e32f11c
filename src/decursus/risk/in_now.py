"""The patients who are in at now, as any model of measurements finds them."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from decursus.arrays import Flags, Floats, Ints
from decursus.cohort.pace import pace_of
from decursus.cohort.present import are_in_at, elapsed_by
from decursus.cohort.reading.clock import DAY
from decursus.cohort.reading.roles import subject_column
from decursus.cohort.risk_data import RiskData
from decursus.errors import InputError
from decursus.results.present import COURSE, groups_of
from decursus.study.now import Moment, Now, read_now
from decursus.tables.parsing.dates import NUMBERS
from decursus.tables.read import read_table

_QUIET_GAPS = 3  # so many usual gaps between records, and none has come
_CHARTS, _MOST_RECORDS = 4, 24  # of variables for each patient, and in each


@dataclass(frozen=True, eq=False)
class InNow:
    data: RiskData  # read `at_now`
    now: Moment
    rows: Ints  # each patient's row at now
    seen: Ints  # the row at which the model is asked, or -1 if its first time has not come

    @classmethod
    def of(cls, data: RiskData, now: Now) -> Self:
        rows = np.flatnonzero(np.diff(data.cohort.point_subjects, append=-1))
        return cls(
            data, _latest_time(data) if now is None else read_now(now), rows, latest_fitted_for(data, rows)
        )

    def take(self, patients: Flags) -> Self:
        return replace(self, rows=self.rows[patients], seen=self.seen[patients])

    @property
    def subjects(self) -> Ints:
        return self.data.cohort.point_subjects[self.rows]

    def everyone(self, by: str | None) -> pl.DataFrame:
        """Every subject, modelled or not: whether it `is_in`, and its group if its table has that column."""
        sources = self.data.sources
        elapsed = elapsed_by(sources, self.now)
        found = pl.DataFrame(
            {
                "id": pl.Series(sources.ids, dtype=pl.String),
                "days_so_far": (elapsed / DAY).round(9),
                "is_in": are_in_at(sources, elapsed),
            }
        )
        if by is None or sources.subject_table is None:
            return found
        table = read_table(sources.settings, [subject_column(sources.study)], "the subjects")
        return found.with_columns(groups_of(table, by).gather(sources.table_rows)) if table.has(by) else found

    @property
    def has_seen_all(self) -> Flags:
        """Whether a model of visits has been asked at the latest one."""
        at = self.data.cohort.point_times[self.seen]
        return self.data.sources.every_visit & ~(self._last_records > at)

    def silence(self) -> pl.DataFrame:
        """How long since anything that the model reads was recorded, and whether that is unusually long."""
        cohort = self.data.cohort
        ids = pl.Series("id", cohort.ids[self.subjects].tolist(), pl.String)
        if not cohort.variables:
            return ids.to_frame()
        hours = cohort.point_times[self.rows] - np.fmax(self._last_records, 0)
        pace = self.data.vocabulary.pace or (pace_of(cohort, self.rows) if len(self.rows) else None)
        longest = _QUIET_GAPS * pace.usual_gap if pace and pace.usual_gap else np.inf
        return pl.DataFrame(
            [ids, pl.Series("hours_unrecorded", hours.round(2)), pl.Series("quiet", hours > longest)]
        )

    def line(self, name: str, rows: Ints, values: Floats) -> pl.DataFrame:
        """The course of a prediction."""
        cohort = self.data.cohort
        days = (
            cohort.point_times[rows] - cohort.point_times[self.rows[np.searchsorted(self.rows, rows)]]
        ) / 24
        ids = cohort.ids[cohort.point_subjects[rows]].tolist()
        return pl.DataFrame({"id": ids, "name": [name] * len(rows), "days": days, "value": values}, COURSE)

    @cached_property
    def _last_records(self) -> Floats:
        cohort = self.data.cohort
        last = np.where(np.diff(cohort.offsets), np.append(np.nan, cohort.times)[cohort.offsets[1:]], np.nan)
        return np.fmax.reduce(
            last.reshape(len(cohort.ids), len(cohort.variables))[self.subjects], axis=1, initial=np.nan
        )


def latest_fitted_for(data: RiskData, rows: Ints) -> Ints:
    """For each row at now: itself if the model was fitted for such a time, else the one before, or -1."""
    cohort, schedule = data.cohort, data.sources.schedule
    if schedule is None:  # a layout gave the times
        return rows
    subjects, hours = cohort.point_subjects[rows], cohort.point_times[rows]
    if schedule.kind == "visits":
        latest = np.full(len(cohort.ids), -np.inf)
        np.maximum.at(latest, cohort.series_of_records() // len(cohort.variables), cohort.times)
        is_fitted = latest[subjects] == hours
    else:
        is_fitted = schedule.recurs | np.isin(hours, schedule.hours)
    has_earlier = (np.diff(rows, prepend=-1) > 1) & (cohort.point_times[rows - 1] >= 0)
    return np.select([is_fitted & (hours <= schedule.until), has_earlier], [rows, rows - 1], -1)


def recorded_course(patients: InNow, reasons: pl.DataFrame) -> pl.DataFrame:
    """The latest records of each patient's reasons, and then of the variables that they have most of."""
    cohort, width = patients.data.cohort, len(patients.data.cohort.variables)
    numbers = {one.name: at for at, one in enumerate(patients.data.vocabulary.series) if one.kind == "number"}
    series = patients.subjects[:, None] * width + np.array([*numbers.values()], np.int64)
    counts = cohort.offsets[series + 1] - cohort.offsets[series]
    places = {name: place for place, name in enumerate(numbers)}
    rows = {id: row for row, id in enumerate(cohort.ids[patients.subjects])}
    priority = counts.astype(float)
    for id, name in reasons["id", "name"].rows():
        if name in places:
            priority[rows[id], places[name]] = np.inf
    shown = np.argsort(-priority, axis=1, kind="stable")[:, :_CHARTS]
    ends = np.take_along_axis(cohort.offsets[series + 1], shown, 1).ravel()
    lengths = np.take_along_axis(counts, shown, 1).ravel().clip(max=_MOST_RECORDS)
    owners = np.repeat(np.arange(len(ends)), lengths)
    records = np.arange(lengths.sum()) + (ends - lengths.cumsum())[owners]
    patient = owners // max(shown.shape[1], 1)
    points = {
        "id": pl.Series(list(rows), dtype=pl.String).gather(patient),
        "name": pl.Series(list(numbers), dtype=pl.String).gather(shown.ravel()[owners]),
        "days": (cohort.times[records] - cohort.point_times[patients.rows[patient]]) / 24,
        "value": cohort.values[records].astype(float),
    }
    return pl.DataFrame(points)


def _latest_time(data: RiskData) -> datetime:
    """On the hospital's own clock."""
    clock, elapsed = data.sources.clock, elapsed_by(data.sources, None)
    if clock.starts.kind in (None, NUMBERS) or np.isnan(elapsed).all():
        raise InputError("The data has no dates, so it cannot tell the time. Give --now, in `time_unit`.")
    first = np.flatnonzero(~np.isnan(elapsed))[:1]
    latest = clock.written(elapsed[first], first, clock.starts.kind)[0]
    return latest.astimezone(ZoneInfo(clock.starts.zone)) if clock.starts.zone else latest
