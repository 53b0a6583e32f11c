"""The length-of-stay task, as `check`, `fit` and `predict` call it."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from decursus.arrays import State
from decursus.columns.drift import Distribution, check_columns
from decursus.errors import InputError
from decursus.evaluation.privacy import plain
from decursus.notices import notice
from decursus.running.jobs import Runner
from decursus.stay.check import describe
from decursus.stay.data.admissions import read_admissions, read_ids, read_predictors
from decursus.stay.data.preparation import StayData, prepare, subgroups_of
from decursus.stay.data.spelling import Spelling
from decursus.stay.data.stays import Stays
from decursus.study.schema import StayStudy
from decursus.tables.formats import restored_formats
from decursus.tables.read import read_table
from decursus.task.protocol import Fitted

__all__ = ["Predictor", "describe", "fit", "prepare"]


def fit(prepared: StayData, runner: Runner) -> Fitted:
    from decursus.stay.fitting import fit_stays  # `check` need not wait for numba

    return fit_stays(prepared, runner)


class Predictor:
    """A saved stay model, with what it needs to read new admissions as it read those it learnt from."""

    def __init__(self, study: StayStudy, state: State) -> None:
        from decursus.stay.hazards.model import StayModel

        self._saved, arrays = state
        self._formats = restored_formats(self._saved["formats"])
        self.model = StayModel.restore((self._saved["model"], arrays))
        self._distributions = {name: Distribution(*one) for name, one in self._saved["distributions"].items()}

    def inputs(self, study: StayStudy) -> tuple[pl.Series, pl.DataFrame, Spelling]:
        """The ids and the model's columns, in the table's order, and how the table writes their levels."""
        settings = study.admissions
        needs: list[str | None] = [*self.model.columns] or [settings.id]
        table = read_table(settings, needs, "admissions", self._formats)
        named = settings.id if settings.id is not None and table.has(settings.id) else None
        if named != settings.id:
            notice(f"{table.name} has no column `{settings.id}`, so `id` is the row number.")
        ids, columns = read_ids(table, named), read_predictors(table, self.model.columns)
        return ids, self.model.encoding.respelt(columns), Spelling(table)

    def predict(self, study: StayStudy, now: Any = None) -> pl.DataFrame:
        if now is not None:
            raise InputError(
                "`now` is for risk models. A stay is predicted as at admission, so leave it out."
            )
        ids, columns, _ = self.inputs(study)
        check_columns(columns, self._distributions)
        return self.model.predict(columns).insert_column(0, ids)

    def validate(self, study: StayStudy, seed: int) -> tuple[dict[str, Any], Stays]:
        """The results on another cohort, and the stays they come from: all that have an outcome."""
        from decursus.stay.evaluate import Tested, describe_cohort, evaluate, held_out_predictions

        admissions = read_admissions(study, self.model.columns, self._formats)
        stays = replace(admissions.stays, columns=self.model.encoding.respelt(admissions.stays.columns))
        subgroups = subgroups_of(study, admissions)
        tested = [Tested(self.model, np.arange(len(stays)), self._saved["usual"])]
        results: dict[str, Any] = {
            "flow": admissions.flow,
            "drift": check_columns(stays.columns, self._distributions),
        }
        results |= describe_cohort(
            stays, self.model.columns, admissions.study.admissions.patient is not None, admissions.spelling
        )
        results |= evaluate(stays, tested, held_out_predictions(stays, tested), subgroups, seed)
        return plain(results), stays
