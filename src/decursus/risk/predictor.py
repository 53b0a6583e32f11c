"""A saved risk model, applied to new data."""

from dataclasses import replace
from datetime import date, datetime
from typing import Any

import numpy as np
import polars as pl

from decursus.arrays import Flags, State
from decursus.cohort.build import read_for_model
from decursus.cohort.completeness import tell_of_unmeasured
from decursus.cohort.reading.clock import HOUR, moment
from decursus.cohort.risk_data import RiskData
from decursus.cohort.vocabulary import Vocabulary
from decursus.errors import InputError
from decursus.learners.ensemble import RiskModel, make_model
from decursus.notices import notice
from decursus.running.jobs import Runner
from decursus.study.schema import RiskStudy


class RiskPredictor:
    """A saved model with what it needs to read new data."""

    def __init__(self, study: RiskStudy, state: State) -> None:
        saved, arrays = state
        self.vocabulary = Vocabulary.restored(saved["vocabulary"])
        self.model = make_model(study.model).restore((saved["model"], arrays))
        self._runner = Runner()  # made once, since counting the cores reads files

    def state(self) -> State:
        return state_of(self.model, self.vocabulary)

    def data(self, study: RiskStudy, labelled: bool = False) -> RiskData:
        return read_for_model(study, self.vocabulary, labelled)

    def predict(
        self, study: RiskStudy, now: str | float | date | None = None, with_labels: bool = False
    ) -> pl.DataFrame:
        data = self.data(study)
        rows = np.arange(len(data.cohort.labels))
        due = rows if now is None else rows[reached(data, now)]
        tell_of_unmeasured(data.cohort, due)
        risks = np.full(len(rows), np.nan)
        risks[due] = self.model.risks(data.cohort, due, self._runner)
        table = data.table(rows, risks)
        return (
            table.with_columns(label=pl.Series(data.cohort.labels, nan_to_null=True))
            if with_labels
            else table
        )


def state_of(model: RiskModel, vocabulary: Vocabulary) -> State:
    saved, arrays = model.state()
    return {"vocabulary": vocabulary.saved(), "model": saved}, arrays


def reached(data: RiskData, now: str | float | date) -> Flags:
    """Which prediction times have come by `now`."""
    cohort, clock, when = data.cohort, data.sources.clock, moment(_parsed(now), "--now")
    if clock.starts.dated and data.sources.dated and not when.dated:
        raise InputError(
            f'The data\'s times are dates, so --now must be one, such as "2024-03-01 08:00", not {now}.'
        )
    everyone = replace(when, values=np.repeat(when.values, len(cohort.labels)))
    due = np.rint(cohort.point_times * HOUR) <= clock.elapsed(everyone, cohort.point_subjects)
    if not due.all():
        notice(f"{(~due).sum():,} of {len(due):,} prediction times come after {now}, so their risk is empty.")
    return due


def _parsed(now: Any) -> datetime | float:
    if isinstance(now, datetime):
        return now
    for read in (float, datetime.fromisoformat):
        try:
            when: Any = read(str(now).strip())
        except ValueError:
            continue
        if isinstance(when, datetime) or np.isfinite(when):
            return when
    raise InputError(
        f'Cannot read --now {now}. Write a date as "2024-03-01 08:00", or a number in `time_unit`.'
    )
