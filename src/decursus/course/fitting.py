"""Fits a stay study with measurements on each training part, and evaluates it on the rest."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from decursus.arrays import Ints, State
from decursus.columns.splitting import describe_validation
from decursus.course.beds import beds_of_held_out
from decursus.course.data import CourseData, Training
from decursus.course.evaluate import described, patients_who_left, performance
from decursus.course.explain import importance
from decursus.course.model import CourseModel
from decursus.course.predictor import identified, state_of
from decursus.course.results import CourseFitFindings, CoursePerformance
from decursus.evaluation.privacy import count_patients
from decursus.evaluation.sample_size import TrainingSample, enough_events
from decursus.notices import notice, warn
from decursus.results.common import Fitted
from decursus.risk.population import regression_parameters
from decursus.running.jobs import Runner
from decursus.stay.evaluate import period
from decursus.stay.fitting import tell_leaks
from decursus.stay.results import StaySplit
from decursus.study.schema import ModelSettings


def fit_course(data: CourseData, runner: Runner) -> Fitted:
    splits, cohort, of_stays = data.splits, data.cohort, data.of_stays
    assert of_stays is not None
    tell_of_columns(data)
    final, tested = _models(data, runner)
    if why_training_stopped := final.training.summary:
        notice(why_training_stopped)
    if final.knows_deaths and final.intervals.causes == 1:
        notice("Too few training patients died to learn who does, so `death` is the same for everyone.")
    predicted, usual = held_out(data, tested or [final], runner)
    # Effects are pooled by input, so the saved model stands in for a fold that chose other inputs.
    asked = [
        (model if data.measured.fold_cohorts[fold] is cohort else final, splits.test(fold))
        for fold, model in enumerate(tested)
    ]
    scores = performance(data, predicted, usual) if tested else CoursePerformance(metrics={})
    sample = TrainingSample(
        count_patients(cohort.patients_of(splits.final)),
        patients_who_left(data, splits.final),
        regression_parameters(cohort),
        scores.metrics,
        is_timed=True,
    )
    findings = CourseFitFindings.extending(
        scores,
        **described(data),
        importance=importance(
            cohort, asked or [(final, cohort.followed)], data.study.validation.seed, runner
        ),
        training=final.training,
        beds=beds_of_held_out(data, tested, runner),
        validation=_validation(data),
        period=period(data.admissions, of_stays.splits.final),
        left_out=of_stays.left_out | data.measured.left_out,
        events=enough_events(sample, patients_who_left(data, splits.held_out) if tested else None),
    )
    return Fitted(findings, with_outcomes(data, predicted), state_of(final, data))


def tell_of_columns(data: CourseData) -> None:
    assert data.of_stays is not None
    tell_leaks(data.of_stays)
    for name, reason in data.of_stays.final.screening.suspects.items():
        if name in data.cohort.baseline_names:
            warn(f"`{name}` is used, and {reason}. If it is not known at admission, add it to `exclude`.")


def _models(data: CourseData, runner: Runner) -> tuple[CourseModel, list[CourseModel]]:
    """The model to save, and that of each fold."""
    settings = data.study.model
    if data.splits.kind != "folds":  # not itself a job, so that its members can be
        final = CourseModel(settings).learn(data.training(), runner.within("final"))
        return final, [final] * data.splits.count
    parts = {"final": data.training()}
    parts |= {f"fold-{fold + 1}": data.training(fold) for fold in range(data.splits.count)}
    jobs = {key: (key, settings, runner.within(key)) for key in parts}
    states = runner.keep(_fit_part, jobs, "Folds", shared=[parts])
    final, *tested = (CourseModel(settings).restore(state) for state in states.values())
    return final, tested


def _fit_part(parts: dict[str, Training], key: str, settings: ModelSettings, runner: Runner) -> State:
    return CourseModel(settings).learn(parts[key], runner).state()


def held_out(data: CourseData, models: Sequence[CourseModel], runner: Runner) -> list[pl.DataFrame]:
    """The models' predictions, and those from the days so far alone."""
    within, cohorts = data.study.outcome.horizons, data.measured.fold_cohorts or [data.cohort]
    tests = [data.splits.test(fold) for fold in range(len(models))]
    parts = [
        (
            model.table(cohort, rows, data.days_so_far[rows], within, runner),
            model.usual_table(data.days_so_far[rows], within),
        )
        for model, cohort, rows in zip(models, cohorts, tests, strict=True)
    ]
    return [pl.concat(tables)[np.argsort(np.concatenate(tests))] for tables in zip(*parts, strict=True)]


def with_outcomes(data: CourseData, predicted: pl.DataFrame) -> pl.DataFrame:
    rows = data.splits.held_out
    stays = data.stays.select([]).take(data.stay_of_row[rows])
    return identified(data.measured, rows, predicted).with_columns(
        days=stays.days, outcome=stays.outcomes, fold=data.splits.fold[rows] + 1
    )


def _validation(data: CourseData) -> StaySplit:
    def stays(rows: Ints) -> int:
        return len(np.unique(data.stay_of_row[rows]))

    splits = data.splits
    return StaySplit.extending(
        describe_validation(data.study.validation, splits),
        folds=splits.count,
        training_stays=stays(splits.final),
        test_stays=stays(splits.held_out),
        test_patients=count_patients(data.cohort.patients_of(splits.held_out)),
    )
