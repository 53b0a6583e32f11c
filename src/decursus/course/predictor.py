"""A saved stay model with measurements, applied to new data."""

from dataclasses import asdict, replace

import numpy as np
import polars as pl

from decursus.arrays import Flags, Floats, Ints, State
from decursus.cohort.build import data_for_model
from decursus.cohort.completeness import tell_of_unmeasured
from decursus.cohort.labelling import unlabelled
from decursus.cohort.linking import with_ruled_out
from decursus.cohort.now import due_predictions
from decursus.cohort.points import PredictedUntil, find_points
from decursus.cohort.present import Now, known_ends
from decursus.cohort.reading.clock import DAY, HOUR
from decursus.cohort.risk_data import RiskData
from decursus.cohort.vocabulary import Vocabulary
from decursus.columns.flow import Flow
from decursus.columns.presence import Statuses
from decursus.columns.repeats import one_row_each
from decursus.course.data import CourseData, read_with_outcomes
from decursus.course.model import CourseModel
from decursus.course.reading import days_of_stay, read_sources, time_of_day, with_id
from decursus.running.jobs import Runner
from decursus.stay.data.admissions import read_predictors
from decursus.stay.data.calendar import DatePart, source_columns, with_date_parts
from decursus.stay.data.lengths import days_between, days_per_unit
from decursus.stay.data.links import link_admissions, of_the_table
from decursus.stay.data.stays import frame_of
from decursus.study.schema import CourseStudy
from decursus.tables.formats import of_links
from decursus.tables.read import read_table
from decursus.tables.rows import Rows
from decursus.tables.text import fold_name


class CoursePredictor:
    def __init__(self, study: CourseStudy, state: State) -> None:
        self._saved, arrays = state
        self.vocabulary = Vocabulary.restored(self._saved["vocabulary"])
        self.model = CourseModel(study.model).restore((self._saved["model"], arrays))
        self._date_parts = [DatePart(**part) for part in self._saved["date_parts"]]
        self.runner = Runner()  # made once, since counting the cores reads files

    def state_with(self, model: CourseModel) -> State:
        saved, arrays = model.state()
        return self._saved | {"model": saved}, arrays

    def with_outcomes(self, study: CourseStudy) -> CourseData:
        return read_with_outcomes(study, self.vocabulary, self._date_parts, self.model.whole_days)

    def data(self, study: CourseStudy, now: Now = None, at_now: bool = False) -> RiskData:
        """As `cohort.build.read_for_model` gives it."""
        study, vocabulary = with_id(study), self.vocabulary
        names, key = [column.name for column in vocabulary.baseline], str(study.admissions.id)
        read = source_columns(names, self._date_parts)
        formats = vocabulary.formats.subjects
        needs = [key, *of_the_table(read, study)]
        table = read_table(study.admissions, needs, "admissions", formats, time_unit=study.time_unit)
        table = one_row_each(table, [key])
        links = link_admissions(table, study, is_fitted=True)
        columns = with_date_parts(read_predictors(table, read, links.added), self._date_parts)
        baseline = frame_of([columns[name] for name in names], table.height)
        sources = read_sources(study, table, baseline, self._ends(table, study), vocabulary, labelled=False)
        sources.links = links
        present = PredictedUntil(now, at_now, vocabulary.pace.usual_gap if vocabulary.pace else 0)
        flow = Flow()
        points = find_points(sources, None, flow, present)
        return data_for_model(
            sources.study, sources, points, unlabelled(sources, points), vocabulary, False, flow
        )

    def days_so_far(self, data: RiskData, rows: Ints) -> Floats:
        subjects, hours = data.cohort.point_subjects[rows], data.cohort.point_times[rows]
        return days_of_stay(data.sources, subjects, hours, self.model.whole_days)

    def due(self, data: RiskData, now: Now) -> Flags:
        """The rows whose time has come, and at which the patient was in."""
        cohort, ends = data.cohort, known_ends(data.sources)
        had_left = (
            False if ends is None else ends[cohort.point_subjects] <= np.rint(cohort.point_times * HOUR)
        )
        return due_predictions(data, now) & (cohort.point_times >= 0) & np.logical_not(had_left)

    def predict(self, study: CourseStudy, now: Now = None) -> pl.DataFrame:
        data = self.data(study, now)
        due = np.flatnonzero(self.due(data, now))
        tell_of_unmeasured(data.cohort, due)
        table = self.model.table(
            data.cohort, due, self.days_so_far(data, due), study.outcome.horizons, self.runner
        )
        places = pl.Series([None] * len(data.cohort), dtype=pl.Int64).scatter(due, np.arange(len(due)))
        predictions = identified(data, np.arange(len(data.cohort)), table.select(pl.all().gather(places)))
        return with_ruled_out(predictions, data.sources)

    def _ends(self, table: Rows, study: CourseStudy) -> Floats | None:
        """New data need not have the outcome's columns. Where it does, they show who has left."""
        outcome = study.outcome
        admitted = table.times(outcome.admitted) if outcome.admitted and table.has(outcome.admitted) else None
        if outcome.length and table.has(outcome.length):
            days, open_ended = table.lengths(outcome.length, days_per_unit(study))
            days, by_date = np.where(open_ended, np.nan, days), self.model.whole_days
        elif outcome.discharged and table.has(outcome.discharged) and admitted is not None:
            days, by_date = days_between(table, admitted, table.times(outcome.discharged), study), False
        else:
            return None
        says = Statuses.of_admissions(table, outcome)
        # One that is over, on a day that is not known, may not have been in at any prediction.
        days = says.in_until(np.where(says.is_over, np.nan_to_num(days), days))
        return np.rint((days - (time_of_day(admitted) if by_date else 0)) * DAY)


def identified(data: RiskData, rows: Ints, table: pl.DataFrame) -> pl.DataFrame:
    """With the `id` and `time` of these rows in front."""
    ids = pl.Series("id", data.cohort.ids[data.cohort.point_subjects[rows]].tolist(), pl.String)
    return pl.DataFrame([ids, data.point_clock(rows), *table])


def state_of(model: CourseModel, data: CourseData) -> State:
    vocabulary, study = data.measured.vocabulary, data.study
    names = [column.name for column in vocabulary.baseline]
    parts = [part for part in data.admissions.calendar.parts if part.name in names]
    roles = (study.admissions.id, study.admissions.patient, study.outcome.admitted, study.outcome.discharged)
    read_again = {fold_name(name) for name in (*source_columns(names, parts), *roles) if name}
    subjects = {name: known for name, known in vocabulary.formats.subjects.items() if name in read_again}
    subjects |= of_links(vocabulary.formats.subjects)
    vocabulary = replace(vocabulary, formats=replace(vocabulary.formats, subjects=subjects))
    saved, arrays = model.state()
    return {"vocabulary": vocabulary.saved(), "model": saved, "date_parts": list(map(asdict, parts))}, arrays
