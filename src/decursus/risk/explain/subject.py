"""One subject of new data, explained as frames."""

from datetime import date
from typing import NamedTuple

import numpy as np
import polars as pl

from decursus.cohort.linking import require_included
from decursus.cohort.now import due_predictions, no_longer_at_risk
from decursus.cohort.risk_data import RiskData
from decursus.errors import InputError
from decursus.learners.ensemble import RiskModel
from decursus.results.explaining import unknown_id
from decursus.risk.explain.patient import if_usual, input_effects, record_effects, risk_over_time


class SubjectFrames(NamedTuple):
    risks: pl.DataFrame
    variables: pl.DataFrame
    records: pl.DataFrame
    if_usual: float


def subject_frames(
    model: RiskModel, data: RiskData, id: str, now: str | float | date | None
) -> SubjectFrames:
    """Of the subject's predictions up to `now`, the latest is explained."""
    cohort = data.cohort
    if not len(subjects := np.flatnonzero(cohort.ids == id)):
        raise unknown_id(id, cohort.ids[:1].tolist())
    require_included(data.sources, id)
    own = cohort.point_subjects == subjects[0]
    if not len(rows := np.flatnonzero(own & due_predictions(data, now))):
        later = f"its prediction time comes after {'the latest record' if now is None else now}"
        why = later if own.any() else "it has no start time, or was not there at any time that is predicted"
        if own.any() and no_longer_at_risk(data)[own].all():
            why = "it has had the event already, or cannot have it"
        raise InputError(f"`{id}` has no prediction to explain: {why}.")

    def timed(table: pl.DataFrame) -> pl.DataFrame:
        clock = data.clock_times(table["hours"].to_numpy(), np.full(table.height, subjects[0]))
        return table.insert_column(table.columns.index("hours"), clock.alias("time"))

    risks, records = risk_over_time(model, cohort, rows), record_effects(model, data, rows[-1])
    variables = input_effects(model, data, rows[-1])
    return SubjectFrames(timed(risks), variables, timed(records), if_usual(model, data, rows[-1]))
