"""A saved risk model, applied to new data."""

import numpy as np
import polars as pl

from decursus.arrays import State
from decursus.cohort.build import read_for_model
from decursus.cohort.completeness import tell_of_unmeasured
from decursus.cohort.linking import with_ruled_out
from decursus.cohort.now import due_predictions
from decursus.cohort.risk_data import RiskData
from decursus.cohort.vocabulary import Vocabulary
from decursus.learners.ensemble import RiskModel, make_model
from decursus.notices import warn
from decursus.running.jobs import Runner
from decursus.study.now import Now
from decursus.study.schema import RiskStudy


class RiskPredictor:
    """A saved model with what it needs to read new data."""

    def __init__(self, study: RiskStudy, state: State) -> None:
        saved, arrays = state
        self.vocabulary = Vocabulary.restored(saved["vocabulary"])
        self.model = make_model(study.model).restore((saved["model"], arrays))
        self._fit_again: str | None = saved.get("fit_again")  # why, if an earlier version fitted it wrongly
        self.runner = Runner()  # made once, since counting the cores reads files

    def state(self) -> State:
        return state_of(self.model, self.vocabulary)

    def data(
        self, study: RiskStudy, labelled: bool = False, now: Now = None, at_now: bool = False
    ) -> RiskData:
        if self._fit_again:
            warn(self._fit_again)
        return read_for_model(study, self.vocabulary, labelled, now, at_now)

    def predict(self, study: RiskStudy, now: Now = None, with_labels: bool = False) -> pl.DataFrame:
        data = self.data(study, now=now)
        rows = np.arange(len(data.cohort.labels))
        due = rows[due_predictions(data, now)]
        tell_of_unmeasured(data.cohort, due)
        risks = np.full((len(rows), len(self.model.intervals.horizons)), np.nan)
        risks[due] = self.model.risks(data.cohort, due, self.runner)
        table = data.table(rows, risks)
        if with_labels:
            table = table.with_columns(label=pl.Series(data.cohort.labels, nan_to_null=True))
        return with_ruled_out(table, data.sources)


def state_of(model: RiskModel, vocabulary: Vocabulary) -> State:
    saved, arrays = model.state()
    return {"vocabulary": vocabulary.saved(), "model": saved}, arrays
