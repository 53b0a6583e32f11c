"""The stays that are under way at now, as a model of measurements sees them."""

from dataclasses import replace

import numpy as np
import polars as pl

from decursus.arrays import Floats
from decursus.cohort.linking import included
from decursus.course.predictor import CoursePredictor
from decursus.results.present import Present
from decursus.risk.explain.reasons import main_reasons
from decursus.risk.in_now import InNow, recorded_course
from decursus.stay.beds.ward import Ward
from decursus.stay.data.census import take_census
from decursus.stay.remaining import Remaining
from decursus.study.now import Now
from decursus.study.schema import CourseStudy


class CoursesUnderWay:
    def __init__(self, predictor: CoursePredictor, study: CourseStudy, now: Now) -> None:
        self._predictor, self._study = predictor, study
        data = predictor.data(study, now, at_now=True)
        patients, sources = InNow.of(data, now), data.sources
        assert sources.already_read is not None
        table = sources.already_read.rows
        census = take_census(table, study, patients.now, predictor.model.whole_days)
        # The census also reads statuses, and has the last word. Its order is the table's.
        self._patients = patients = patients.take(census.is_in[sources.table_rows[patients.subjects]])
        places = sources.table_rows[patients.subjects]
        is_modelled = np.isin(np.arange(table.height), places)
        is_modelled[sources.table_rows] |= included(sources) & ~census.is_in[sources.table_rows]
        self._order = np.argsort(places)
        ids = pl.Series("id", sources.ids, pl.String).gather(np.argsort(sources.table_rows))
        self.ward = Ward(table, ids, census, is_modelled, self._remaining().take(self._order))

    def present(self, by: str | None) -> Present:
        patients, model = self._patients, self._predictor.model
        seen = patients.seen[patients.seen >= 0]
        logits = model.logits(patients.data.cohort, seen, self._predictor.runner)
        reasons = main_reasons(model, patients.data, seen, logits, self._predictor.runner)
        found = self.ward.present(self._study.outcome.horizons, by, self._due()[self._order], reasons)
        table = found.table.join(patients.silence(), "id", "left", maintain_order="left")
        return replace(
            found, table=table, course=pl.concat([recorded_course(patients, reasons), found.course])
        )

    def _remaining(self) -> Remaining:
        """A model that was fitted for other times than now is asked at the latest of those.

        Its curve then allows for the days since. Before the first such time, only the days so far count.
        """
        predictor, model, data = self._predictor, self._predictor.model, self._patients.data
        so_far, asked = predictor.days_so_far(data, self._patients.rows), self._patients.seen >= 0
        seen = self._patients.seen[asked]
        rates = model.rates(data.cohort, seen, predictor.runner)
        own = rates.remaining(so_far[asked], predictor.days_so_far(data, seen), model.knows_deaths)
        usual = model.usual.remaining(so_far[~asked], 0, model.knows_deaths)
        order = np.argsort(np.concatenate([np.flatnonzero(asked), np.flatnonzero(~asked)]))
        return Remaining.joined([own, usual]).take(order)

    def _due(self) -> Floats:
        """The end of the range that each stay's first prediction gave."""
        data = self._patients.data
        first = np.searchsorted(data.cohort.point_subjects, self._patients.subjects)
        so_far = self._predictor.days_so_far(data, first)
        table = self._predictor.model.table(data.cohort, first, so_far, (), self._predictor.runner)
        return table["high_days"].to_numpy()
