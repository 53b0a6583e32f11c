"""Patients' reasons from a model of measurements, by the rule in `results.reasons`."""

import numpy as np
import polars as pl

from decursus.arrays import Floats, Ints
from decursus.cohort.risk_data import RiskData
from decursus.learners.ensemble import RiskModel
from decursus.learners.screening import quick_effects
from decursus.results.reasons import COLUMNS, largest, no_reasons
from decursus.risk.explain.usual import BesideUsual
from decursus.running.jobs import Runner

_UNDERSTATED = 0.5  # a quick guess may be only this share of the effect
_OF_LARGEST = 0.2  # a lesser reason must have this share of the largest one's effect
_ASKED = 2  # inputs for any patient, and as many again for each unit of `logits` that they have to explain
_PAIRS_AT_ONCE = 4_000


def every_reason(model: RiskModel, data: RiskData, rows: Ints, runner: Runner | None = None) -> pl.DataFrame:
    """Each input's effect, for rows of different subjects. It costs a prediction for each.

    `stands_out` says whether it is enough for a main reason, in either direction.
    """
    beside = BesideUsual(data, rows)
    patients, inputs = np.nonzero(np.ones((len(rows), len(beside.inputs))))
    logits = model.logits(beside.own, np.arange(len(rows)), runner)[patients]
    usual, asked = logits.copy(), beside.can_change.ravel()
    usual[asked] = _logits_if_usual(model, beside, patients[asked], inputs[asked], runner)
    stands_out = np.abs(logits - usual) >= beside.least_effects[patients, inputs]
    return _table(model, beside, patients, inputs, logits, usual).with_columns(stands_out=stands_out)


def main_reasons(
    model: RiskModel, data: RiskData, rows: Ints, logits: Floats, runner: Runner | None = None
) -> pl.DataFrame:
    """The few that raise each of these `logits` most. Teachers pick the likely ones, where there are any.

    The effects are always the whole model's.
    """
    if not len(rows):
        return no_reasons()
    beside = BesideUsual(data, rows)
    asked = np.isfinite(beside.least_effects)
    guesses = quick_effects(model, beside.own, beside.usual, [one.places for one in beside.inputs], asked)
    if guesses is not None:
        room = _ASKED * (1 + guesses.sum(1, keepdims=True).clip(0))
        guesses[guesses < _UNDERSTATED * beside.least_effects] = 0
        ranks = (-guesses).argsort(1, kind="stable").argsort(1)
        asked = (ranks + 1 <= room) & (guesses > _OF_LARGEST * guesses.max(1, keepdims=True))
    patients, inputs = np.nonzero(asked)
    usual = _logits_if_usual(model, beside, patients, inputs, runner)
    kept = logits[patients] - usual >= beside.least_effects[patients, inputs]
    return largest(_table(model, beside, patients[kept], inputs[kept], logits[patients[kept]], usual[kept]))


def _logits_if_usual(
    model: RiskModel, beside: BesideUsual, patients: Ints, inputs: Ints, runner: Runner | None
) -> Floats:
    logits = np.empty(len(patients))
    for first in range(0, len(patients), _PAIRS_AT_ONCE):
        pairs = slice(first, first + _PAIRS_AT_ONCE)
        changed = beside.changed(patients[pairs], inputs[pairs])
        logits[pairs] = model.logits(changed, np.arange(len(changed)), runner)
    return logits


def _table(
    model: RiskModel, beside: BesideUsual, patients: Ints, inputs: Ints, logits: Floats, usual: Floats
) -> pl.DataFrame:
    effects = model.of_logits(logits) - model.of_logits(usual)
    lines = [
        (beside.own.ids[row], beside.inputs[number].name, *beside.wording(row, number), effect)
        for row, number, effect in zip(patients.tolist(), inputs.tolist(), effects.tolist(), strict=True)
    ]
    return pl.DataFrame(lines, COLUMNS, orient="row")
