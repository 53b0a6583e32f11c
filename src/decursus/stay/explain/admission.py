"""One admission of new data, explained as frames."""

from typing import NamedTuple

import polars as pl

from decursus.results.explaining import unknown_id
from decursus.stay.explain.effects import explain
from decursus.stay.predictor import StayPredictor
from decursus.study.schema import StayStudy


class AdmissionFrames(NamedTuple):
    days: dict[str, float | None]
    curve: pl.DataFrame
    effects: pl.DataFrame


def admission_frames(predictor: StayPredictor, study: StayStudy, id: str) -> AdmissionFrames:
    ids, columns, spelling = predictor.inputs(study)
    if (row := ids.cast(pl.String).index_of(id)) is None:
        raise unknown_id(id, ids[:1].to_list())
    found = explain(predictor.model, columns[row], spelling)
    schema = {"column": pl.String, "value": pl.String, "days": pl.Float64}
    effects = pl.DataFrame(found.pop("effects"), schema).sort(pl.col("days").abs(), descending=True)
    curve = pl.DataFrame(found.pop("curve"))
    return AdmissionFrames(found, curve, effects)
