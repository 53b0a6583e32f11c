"""A saved stay model, applied to new admissions."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from decursus.arrays import Flags, Ints, State
from decursus.columns.drift import DriftLine, check_columns, restored_distributions
from decursus.columns.precision import Precision, times_of_day
from decursus.columns.repeats import one_row_each
from decursus.linked.links import Links
from decursus.notices import notice
from decursus.stay.data.admissions import ReadAdmissions, read_admissions, read_predictors, stay_ids
from decursus.stay.data.calendar import DatePart, source_columns, with_date_parts
from decursus.stay.data.links import link_admissions, of_the_table
from decursus.stay.data.stays import Stays
from decursus.stay.hazards.model import StayModel
from decursus.study.schema import StayStudy
from decursus.tables.formats import restored_formats
from decursus.tables.read import read_table
from decursus.tables.rows import Rows


class NewAdmissions(NamedTuple):
    table: Rows
    ids: pl.Series
    links: Links


def with_empty_rows(predictions: pl.DataFrame, is_predicted: Flags) -> pl.DataFrame:
    places = pl.Series(np.cumsum(is_predicted) - 1).set(pl.Series(~is_predicted), None)
    return predictions.select(pl.all().gather(places))


class StayPredictor:
    """A saved stay model, with what it needs to read new admissions as it read those it learnt from."""

    def __init__(self, state: State) -> None:
        self._saved, arrays = state
        self._formats = restored_formats(self._saved["formats"])
        self.model = StayModel.restore((self._saved["model"], arrays))
        self._date_parts = [DatePart(**part) for part in self._saved["date_parts"]]
        self._precisions = {name: Precision(**one) for name, one in self._saved["precisions"].items()}
        self.usual: list[float] = self._saved["usual"]  # the training stays' range and median
        self.distributions = restored_distributions(self._saved["distributions"])

    def read(self, study: StayStudy, with_dates: bool = False) -> NewAdmissions:
        """`with_dates`, the table must also say when stays began."""
        settings, formats = study.admissions, self._formats
        read = of_the_table(source_columns(self.model.columns, self._date_parts), study)
        needs: list[str | None] = [*read] or [settings.id]
        if with_dates:
            needs.append(study.outcome.admitted)
        if with_dates or settings.history or study.codes:
            formats = restored_formats(self._saved.get("date_formats", {})) | formats
        table = read_table(settings, needs, "admissions", formats, time_unit=study.time_unit)
        named = settings.id if settings.id is not None and table.has(settings.id) else None
        if named != settings.id:
            notice(f"{table.name} has no column `{settings.id}`, so `id` is the row number.")
        table = table if named is None else one_row_each(table, [named])
        return NewAdmissions(table, stay_ids(table, named), link_admissions(table, study, is_fitted=True))

    def columns(self, new: NewAdmissions, rows: Ints, study: StayStudy) -> pl.DataFrame:
        """The model's columns, for these rows of the table."""
        self._require_times(new.table.take(pl.Series(rows)))
        names = source_columns(self.model.columns, self._date_parts)
        read = read_predictors(new.table, names, new.links.added, rows)
        columns = self.model.encoding.respelt(with_date_parts(read, self._date_parts))
        self.check(columns, new.table, rows, study)
        return columns

    def check(self, columns: pl.DataFrame, table: Rows, rows: Ints, study: StayStudy) -> list[DriftLine]:
        """Compares the model's columns, from these rows of the table, with those of training."""
        levels = {name: seen.common for name, seen in self.model.encoding.seen.items()}
        return check_columns(
            columns, self.distributions, levels, study.accept_shift, lambda row: table.place(rows[row])
        )

    def predict(self, study: StayStudy) -> pl.DataFrame:
        new = self.read(study)
        included = new.links.inclusion.included
        new.links.inclusion.tell()
        predictions = self.model.predict(self.columns(new, np.flatnonzero(included), study))
        return with_empty_rows(predictions, included).insert_column(0, new.ids)

    def with_outcomes(self, study: StayStudy) -> tuple[ReadAdmissions, Stays]:
        """Another cohort, and its stays with their levels spelt as in training."""
        admissions = read_admissions(study, self.model.columns, self._date_parts, self._formats)
        self._require_times(admissions.table)
        stays = replace(admissions.stays, columns=self.model.encoding.respelt(admissions.stays.columns))
        return admissions, stays

    def state_with(self, model: StayModel, usual: list[float]) -> State:
        """The state of a copy that reads data in the same way, and predicts with another model."""
        saved, arrays = model.state()
        return self._saved | {"model": saved, "usual": usual}, arrays

    def _require_times(self, table: Rows) -> None:
        for name, trained in self._precisions.items():
            times_of_day(table, name).require(trained)
