"""One admission of new data, explained as frames."""

from typing import NamedTuple

import numpy as np
import polars as pl

from decursus.errors import InputError
from decursus.results.explaining import unknown_id
from decursus.stay.data.spelling import Spelling
from decursus.stay.explain.effects import explain, explain_under_way
from decursus.stay.predictor import StayPredictor
from decursus.stay.under_way import UnderWay
from decursus.study.now import Now
from decursus.study.schema import StayStudy


class AdmissionFrames(NamedTuple):
    days: dict[str, float | None]
    curve: pl.DataFrame
    effects: pl.DataFrame


def admission_frames(predictor: StayPredictor, study: StayStudy, id: str, now: Now = None) -> AdmissionFrames:
    """With `now`, the stay and the typical one have both lasted until then."""
    if now is None:
        new = predictor.read(study)
        new.links.inclusion.require(row := _row_of(id, new.ids), id)
        included = np.flatnonzero(new.links.inclusion.included)
        columns = predictor.columns(new, included, study)
        found = explain(predictor.model, columns[int(included.searchsorted(row))], Spelling(new.table))
    else:
        stays = UnderWay(predictor, study, now)
        stays.inclusion.require(_row_of(id, stays.all_ids), id)
        if not stays.census.is_in[_row_of(id, stays.all_ids)]:
            raise InputError(f"`{id}` is not in at {now}. Without --now, it is explained as at admission.")
        found = explain_under_way(stays, _row_of(id, stays.ids))
    schema = {"column": pl.String, "value": pl.String, "days": pl.Float64}
    effects = pl.DataFrame(found.pop("effects"), schema).sort(pl.col("days").abs(), descending=True)
    curve = pl.DataFrame(found.pop("curve"))
    return AdmissionFrames(found, curve, effects)


def _row_of(id: str, ids: pl.Series) -> int:
    if (row := ids.cast(pl.String).index_of(id)) is None:
        raise unknown_id(id, ids[:1].to_list())
    return row
