"""Fits a risk model on each training part of a cohort, and evaluates it on the rest."""

import numpy as np
import polars as pl
from scipy.special import expit

from decursus.arrays import Ints, State
from decursus.cohort.cohort import Cohort
from decursus.cohort.risk_data import RiskData
from decursus.learners.ensemble import RiskModel, make_model
from decursus.notices import notice
from decursus.results.common import Fitted
from decursus.risk.evaluate import FoldLogits, evaluate
from decursus.risk.predictor import state_of
from decursus.running.jobs import Runner, seed_for
from decursus.study.schema import ModelSettings

_HELD_OUT = "held-out logits"


def fit_risk(data: RiskData, runner: Runner) -> Fitted:
    splits = data.splits
    tested, final = fit_models(data, runner)
    if why_training_stopped := final.training.summary:
        notice(why_training_stopped)
    findings = evaluate(data, tested, final, runner)
    risks = np.full(len(splits.fold), np.nan)
    for fold in tested:
        risks[fold.test] = expit(fold.logits.astype(np.float64))
    rows = splits.held_out
    predictions = data.table(rows, risks[rows]).with_columns(
        outcome=pl.Series(data.cohort.labels[rows].astype(np.int64)), fold=pl.Series(splits.fold[rows] + 1)
    )
    return Fitted(findings, predictions, state_of(final, data.vocabulary))


def fit_models(data: RiskData, runner: Runner) -> tuple[list[FoldLogits], RiskModel]:
    """The model of each fold with its held-out log odds, and the model to save."""
    settings, seed, splits = data.study.model, data.study.validation.seed, data.splits
    parts = {"final": (splits.final, splits.held_out[:0] if splits.kind == "folds" else splits.held_out)}
    cohorts = {"final": data.cohort}
    if splits.kind == "folds":
        cohorts |= {f"fold-{fold + 1}": own for fold, own in enumerate(data.fold_cohorts)}
        parts |= {f"fold-{fold + 1}": (splits.train(fold), splits.test(fold)) for fold in range(splits.count)}
    jobs = {
        key: (key, settings, *rows, splits.tuning, seed_for(seed, key), runner.within(key))
        for key, rows in parts.items()
    }
    if len(jobs) == 1:  # not itself a job, so that its members can be
        states = {"final": _fit_part(cohorts, *jobs["final"])}
    else:
        states = runner.keep(_fit_part, jobs, "Folds", shared=[cohorts])
    fitted = {}
    for key, (plain, arrays) in states.items():
        logits = arrays.pop(_HELD_OUT)
        fitted[key] = FoldLogits(
            make_model(settings).restore((plain, arrays)), cohorts[key], *parts[key], logits
        )
    return [part for part in fitted.values() if len(part.test)], fitted["final"].model


def _fit_part(
    cohorts: dict[str, Cohort],
    key: str,
    settings: ModelSettings,
    train: Ints,
    test: Ints,
    tuning: Ints,
    seed: int,
    runner: Runner,
) -> State:
    cohort = cohorts[key]
    model = make_model(settings).fit(cohort, train, seed, runner, tuning if len(tuning) else None)
    plain, arrays = model.state()
    return plain, arrays | {_HELD_OUT: model.logits(cohort, test, runner)}
