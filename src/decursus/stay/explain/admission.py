"""One admission of new data, explained as frames."""

from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

import numpy as np
import polars as pl

from decursus.arrays import Floats
from decursus.encoding.cells import MISSING, as_levels
from decursus.errors import InputError
from decursus.notices import silenced
from decursus.results.explaining import unknown_id
from decursus.stay.data.spelling import AS_COMPARED, Spelling
from decursus.stay.explain.results import TOGETHER
from decursus.stay.explain.usual import dates_in_words, usual_admission, with_cells
from decursus.stay.hazards.model import StayModel
from decursus.stay.predictor import StayPredictor
from decursus.stay.under_way import UnderWay
from decursus.study.now import Now
from decursus.study.schema import StayStudy

_NOTICEABLE = 1e-7  # days


class AdmissionFrames(NamedTuple):
    days: dict[str, float | None]
    curve: pl.DataFrame
    effects: pl.DataFrame
    time: datetime | float | None
    cautions: list[str]


def admission_frames(predictor: StayPredictor, study: StayStudy, id: str, now: Now = None) -> AdmissionFrames:
    """With `now`, the stay and the usual one have both lasted until then."""
    if now is not None:
        return _under_way(UnderWay(predictor, study, now), id, now)
    new = predictor.read(study)
    new.links.inclusion.require(row := _row_of(id, new.ids), id)
    included = np.flatnonzero(new.links.inclusion.included)
    admission = predictor.columns(new, included, study)[int(included.searchsorted(row))]
    usual = with_cells(admission, *usual_admission(predictor.model.encoding, predictor.distributions))
    return at_admission(predictor.model, admission, usual, Spelling(new.table))


def at_admission(
    model: StayModel, admission: pl.DataFrame, usual: pl.DataFrame, spelling: Spelling = AS_COMPARED
) -> AdmissionFrames:
    own, typical = model.predictors_of(admission), model.predictors_of(usual)
    with silenced():  # it counts admissions; the page has cautions of its own
        predicted = model.predict(admission).row(0, named=True)
    days = predicted | {"typical_days": float(model.days(typical)[0, 0])}
    effects = _effects(model, admission, usual, spelling, lambda each: model.days(each)[:, 0])
    cautions = _cautions(model, admission)
    if np.isnan(model.days(own)[0, 3]):
        cautions.insert(
            0,
            "The range runs past the time that training stays were followed: its end means “at least”.",
        )
    return AdmissionFrames(days, _curves(model, own, typical), effects, None, cautions)


def _under_way(stays: UnderWay, id: str, now: Now) -> AdmissionFrames:
    stays.inclusion.require(_row_of(id, stays.all_ids), id)
    if not stays.census.is_in[_row_of(id, stays.all_ids)]:
        raise InputError(f"`{id}` is not in at {now}. Without --now, it is explained as at admission.")
    row, model = _row_of(id, stays.ids), stays.predictor.model

    def expected(predictors: Floats) -> Floats:
        remaining = stays.onward(np.full(len(predictors), row)).remaining(predictors)
        return remaining.days_so_far + remaining.remaining_days

    rows, admission = np.array([row]), stays.columns[row]
    usual = with_cells(admission, *usual_admission(model.encoding, stays.predictor.distributions))
    onward = stays.onward(rows)
    own, typical = stays.remaining(rows), model.predictors_of(usual)
    shown = own.days[0] <= max(own.day_by(0.99)[0], own.days[0, 1])
    left, died = 1 - own.still_in[0], onward.died_by(stays.predictors[rows])[0]
    curve = {
        "days": (own.days_so_far[0], own.days[0]),
        "still_in": (1, own.still_in[0]),
        "discharged": (0, left - died),
        "died": (0, died),
        "typical_still_in": (1, onward.remaining(typical).still_in[0]),
    }
    cautions = _cautions(model, admission)
    if own.days_so_far[0] > onward.last_day:
        cautions.insert(
            0, "This stay is already longer than nearly all in training, so its days left are a guess."
        )
    return AdmissionFrames(
        own.table(stays.study.outcome.horizons).row(0, named=True)
        | {"typical_days": float(expected(typical)[0])},
        pl.DataFrame({name: np.append(first, values[shown]) for name, (first, values) in curve.items()}),
        _effects(model, admission, usual, Spelling(stays.table), expected),
        stays.census.now,
        cautions,
    )


def _row_of(id: str, ids: pl.Series) -> int:
    if (row := ids.cast(pl.String).index_of(id)) is None:
        raise unknown_id(id, ids[:1].to_list())
    return row


def _cautions(model: StayModel, admission: pl.DataFrame) -> list[str]:
    if model.columns and all(admission[name].is_null().all() for name in model.columns):
        return ["None of the model's columns is filled in, so this says little about this patient."]
    return [
        f"`{name}` has a value that was rare or absent in training. It counts as any other rare value would."
        for name in model.encoding.unseen(admission)
        if admission[name].is_not_null().all()
    ]


def _effects(
    model: StayModel,
    admission: pl.DataFrame,
    usual: pl.DataFrame,
    spelling: Spelling,
    expected: Callable[[Floats], Floats],
) -> pl.DataFrame:
    """`expected` gives the days for rows of log hazard ratios.

    Effects overlap. A last row holds what they leave of the gap to the usual admission.
    """
    copies = [admission, usual, *(admission.with_columns(usual[name]) for name in model.columns)]
    own, typical, *changed = expected(model.predictors_of(pl.concat(copies, how="vertical_relaxed")))
    effects: list[tuple[str, str | None, str | None, float]] = [
        (
            name,
            _shown(spelling.of_column(admission[name])),
            _shown(spelling.of_column(usual[name])),
            round(own - days, 9),
        )
        for name, days in zip(model.columns, changed, strict=True)
    ]
    effects.sort(key=lambda effect: -abs(effect[-1]))
    if abs(rest := own - typical - sum(effect[-1] for effect in effects)) > _NOTICEABLE:
        effects.append((TOGETHER, None, None, rest))
    schema = {"column": pl.String, "value": pl.String, "usual": pl.String, "days": pl.Float64}
    return pl.DataFrame(effects, schema, orient="row").select("column", "value", "days", "usual")


def _curves(model: StayModel, predictors: Floats, usual: Floats) -> pl.DataFrame:
    """Those who leave in each step are shared between discharge and death as the two hazards are."""
    still_in, typical = model.still_in(np.vstack([predictors, usual]))
    steps = np.exp(predictors.T) * np.diff(model.hazards, prepend=0)
    fatal = steps[model.fatal].sum(axis=0) / np.maximum(steps.sum(axis=0), 1e-300)
    leaving = -np.diff(still_in, prepend=1)
    curves = {
        "days": (0, model.times),
        "still_in": (1, still_in),
        "discharged": (0, np.cumsum(leaving * (1 - fatal))),
        "died": (0, np.cumsum(leaving * fatal)),
        "typical_still_in": (1, typical),
    }
    shown = model.times <= model.horizon
    return pl.DataFrame(
        {
            name: np.append([first] * int(model.times[0] > 0), values[shown])
            for name, (first, values) in curves.items()
        }
    )


def _shown(cell: pl.Series) -> str | None:
    if cell.dtype.is_temporal():
        cell = dates_in_words(cell)
    text = as_levels(cell.round_sig_figs(10) if cell.dtype.is_float() else cell)[0]
    return None if text == MISSING else text
