"""Fits a risk model on each training part of a cohort, and evaluates it on the rest."""

import numpy as np
import polars as pl

from decursus.arrays import Floats, Ints, State
from decursus.cohort.cohort import Cohort
from decursus.cohort.risk_data import RiskData
from decursus.follow_up import CENSORED, COMPETING, EVENT
from decursus.learners.ensemble import RiskModel, make_model
from decursus.notices import notice
from decursus.results.common import Fitted
from decursus.risk.evaluate import FoldRisks, evaluate
from decursus.risk.predictor import state_of
from decursus.running.jobs import Runner, seed_for
from decursus.study.schema import ModelSettings

_HELD_OUT = "held-out risks"
_ENDS = {EVENT: "event", COMPETING: "no event", CENSORED: "censored"}


def fit_risk(data: RiskData, runner: Runner) -> Fitted:
    tested, final = fit_models(data, runner)
    if why_training_stopped := final.training.summary:
        notice(why_training_stopped)
    findings = evaluate(data, tested, final, runner)
    return Fitted(findings, _held_out(data, tested), state_of(final, data.vocabulary))


def _held_out(data: RiskData, tested: list[FoldRisks]) -> pl.DataFrame:
    rows, cohort = data.splits.held_out, data.cohort
    risks = np.full((len(cohort), len(cohort.horizons)), np.nan)
    for fold in tested:
        risks[fold.test] = fold.risks
    return with_outcomes(data, risks[rows])


def with_outcomes(data: RiskData, risks: Floats) -> pl.DataFrame:
    """`outcome` is a held-out row's label at the first horizon. Where that is not all, `end` is given."""
    rows, cohort = data.splits.held_out, data.cohort
    table = data.table(rows, risks).with_columns(
        outcome=pl.Series(cohort.labels[rows], nan_to_null=True).cast(pl.Int64),
        fold=data.splits.fold[rows] + 1,
    )
    follow_up = cohort.follow_up.take(rows)
    if follow_up.ended.all() and len(cohort.horizons) == 1:
        return table
    ends = pl.Series(follow_up.cause).replace_strict(_ENDS, return_dtype=pl.String)
    return table.with_columns(
        hours_followed=pl.Series(
            np.where(np.isinf(follow_up.exit), np.nan, follow_up.duration), nan_to_null=True
        ),
        end=ends,
    )


def fit_models(data: RiskData, runner: Runner) -> tuple[list[FoldRisks], RiskModel]:
    """The model of each fold with its held-out risks, and the model to save."""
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
        risks = arrays.pop(_HELD_OUT)
        fitted[key] = FoldRisks(
            make_model(settings).restore((plain, arrays)), cohorts[key], *parts[key], risks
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
    return plain, arrays | {_HELD_OUT: model.risks(cohort, test, runner)}
