"""What each column does to the expected stay, in days, with discharge and death both allowed for."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from decursus.arrays import Floats
from decursus.encoding.cells import MISSING, as_numbers, as_text
from decursus.evaluation.privacy import MIN_PATIENTS, shared_range
from decursus.records import json_values
from decursus.stay.data.spelling import AS_COMPARED, Spelling
from decursus.stay.data.stays import Stays
from decursus.stay.explain.results import Effect, EffectPoint
from decursus.stay.hazards.model import StayModel
from decursus.stay.under_way import UnderWay

_AVERAGED = 300  # about how many stays each mean is taken over
_POINTS, _MOST_LEVELS = 20, 30
_PATH_STEPS = 32


def effects_in_days(model: StayModel, stays: Stays, spelling: Spelling = AS_COMPARED) -> list[Effect]:
    """For each column, the mean expected stay if everyone had each of its values in turn."""
    rows, effects = stays.select(model.columns).columns.gather_every(max(1, len(stays) // _AVERAGED)), []
    design, owners = model.encoding.design(rows), model.encoding.owners()
    predictors, spans = model.predictors(design), design.spans()
    usual, coefficients = model.days(predictors)[:, 0].mean(), np.vstack([model.typical, model.coefficients])
    for name, kind in model.kinds.items():
        values, counts = (_common_levels if kind == "category" else _grid)(stays.columns[name], stays)
        if not len(values):
            continue
        # Only the terms that hold this column change. The first copy of the rows is as they are.
        touched = model.encoding.involving(name)
        terms = np.concatenate([span for span, own in zip(spans, owners, strict=True) if name in own])
        base = rows[touched.columns]
        copies = [
            base,
            *(base.with_columns(values.new_from_index(at, base.height)) for at in range(len(values))),
        ]
        changed = touched.design(pl.concat(copies))
        logs = np.column_stack([changed.times(own[terms]) for own in coefficients]).reshape(
            len(copies), base.height, -1
        )
        moves = logs[1:] - logs[0]
        days = np.array([model.days(predictors + move[:, 1:])[:, 0].mean() for move in moves])
        points = {
            "label": values.dt.to_string("%Y-%m-%d")
            if kind == "date"
            else as_text(spelling.of_column(values)),
            "value": values if kind == "number" else [None] * len(values),
            "stays": counts,
            "days": days,
            "change_days": days - usual,
            "hazard_ratio": np.exp(moves[:, :, 0].mean(axis=1)),
        }
        spread = np.average(np.abs(days - np.average(days, weights=counts)), weights=counts)
        effects.append(
            Effect(
                column=name,
                kind=kind,
                spread_days=spread,
                points=[EffectPoint(**point) for point in pl.DataFrame(points).to_dicts()],
            )
        )
    return effects


def explain(model: StayModel, admission: pl.DataFrame, spelling: Spelling = AS_COMPARED) -> dict[str, Any]:
    """One admission's curves, and the days that each column adds to those of the average stay."""
    found = _effects(model, admission, spelling, lambda predictors: model.days(predictors)[:, 0])
    curve = _curves(model, model.predictors_of(admission))
    return json_values({**model.predict(admission).row(0, named=True), **found, "curve": curve})


def explain_under_way(stays: UnderWay, row: int) -> dict[str, Any]:
    """The same, against an average stay that has lasted as long."""

    def expected(predictors: Floats) -> Floats:
        remaining = stays.onward(np.full(len(predictors), row)).remaining(predictors)
        return remaining.days_so_far + remaining.remaining_days

    rows, predictors = np.array([row]), stays.predictors[[row]]
    own, typical = stays.remaining(rows), stays.onward(rows).remaining(0 * predictors)
    shown = own.days[0] <= max(own.day_by(0.99)[0], own.days[0, 1])
    left, died = 1 - own.still_in[0], stays.onward(rows).died_by(predictors)[0]
    curve = {
        "days": (own.days_so_far[0], own.days[0]),
        "still_in": (1, own.still_in[0]),
        "discharged": (0, left - died),
        "died": (0, died),
        "typical_still_in": (1, typical.still_in[0]),
    }
    found = _effects(stays.predictor.model, stays.columns[row], Spelling(stays.table), expected)
    found["curve"] = {name: np.append(first, values[shown]) for name, (first, values) in curve.items()}
    return json_values(own.table(stays.study.outcome.horizons).row(0, named=True) | found)


def _effects(
    model: StayModel, admission: pl.DataFrame, spelling: Spelling, expected: Callable[[Floats], Floats]
) -> dict[str, Any]:
    """`expected` gives the days for rows of log hazard ratios.

    The log hazards are moved in a straight line from the average stay's to this one's, and each column gets
    the days gained along its own part of the move (Aumann-Shapley). An interaction is halved between its two.
    """
    design = model.encoding.design(admission)
    centred, own = design.sums(np.ones(1)) - model.means, model.predictors(design)
    moves = {name: np.zeros(own.shape[1]) for name in model.columns}
    for owners, span in zip(model.encoding.owners(), design.spans(), strict=True):
        for name in owners:
            moves[name] += model.coefficients[:, span] @ centred[span] / len(owners)
    path = (np.arange(_PATH_STEPS)[:, None] + 0.5) / _PATH_STEPS * own
    halves = [move / _PATH_STEPS / 2 for move in moves.values()]
    days = np.array([(expected(path + half) - expected(path - half)).sum() for half in halves])
    predicted, typical = expected(own)[0], expected(0 * own)[0]
    if days.any():  # share out the small error of a path in steps, so that the effects add up exactly
        days += (predicted - typical - days.sum()) * np.abs(days) / np.abs(days).sum()
    effects = [
        {"column": name, "value": _shown(spelling.of_column(admission[name])), "days": effect}
        for name, effect in zip(model.columns, days, strict=True)
    ]
    return {"typical_days": typical, "effects": effects}


def _curves(model: StayModel, predictors: Floats) -> dict[str, Floats]:
    """Those who leave in each step are shared between discharge and death as the two hazards are."""
    still_in, typical = model.still_in(np.vstack([predictors, 0 * predictors]))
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
    return {
        name: np.append([first] * int(model.times[0] > 0), values[shown])
        for name, (first, values) in curves.items()
    }


def _shown(cell: pl.Series) -> str | None:
    if cell.dtype.is_temporal():
        cell = cell.cast(pl.Datetime).dt.to_string("%Y-%m-%d %H:%M").str.strip_suffix(" 00:00")
    text = as_text(cell.round_sig_figs(10) if cell.dtype.is_float() else cell)[0]
    return None if text == MISSING else text


def _common_levels(column: pl.Series, stays: Stays) -> tuple[pl.Series, list[int]]:
    table = pl.DataFrame({"value": column, "patient": stays.patients})
    levels = table.group_by("value").agg(pl.len(), patients=pl.col("patient").n_unique())
    levels = levels.filter(pl.col("patients") >= MIN_PATIENTS).sort("len", "value", descending=[True, False])
    return levels["value"].head(_MOST_LEVELS).alias(column.name), levels["len"].head(_MOST_LEVELS).to_list()


def _grid(column: pl.Series, stays: Stays) -> tuple[pl.Series, list[int]]:
    """Quantiles with ten patients or more at or beyond them on each side, and the stays nearest each."""
    numbers = as_numbers(column)
    known = np.flatnonzero(~np.isnan(numbers))
    known = known[np.argsort(numbers[known])]
    low, high = shared_range(numbers, stays.patients)
    if low > high:
        return column.clear(), []
    first, last = np.searchsorted(numbers[known], low), np.searchsorted(numbers[known], high, "right") - 1
    places = np.clip(np.linspace(0.01, 0.99, _POINTS) * len(known), first, last).astype(int)
    values = column.gather(known[places])
    if column.dtype.is_temporal():
        values = values.dt.truncate("1w")  # all on one weekday
    elif column.dtype.is_float():
        values = values.round(int(np.clip(2 - np.log10(np.ptp(numbers[known[places]]) or 1), -1, 12)) + 1)
    values = values.unique().sort()
    grid = as_numbers(values)
    nearest = np.searchsorted((grid[1:] + grid[:-1]) / 2, numbers[known])
    return values, np.bincount(nearest, minlength=len(grid)).tolist()
