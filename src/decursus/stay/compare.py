"""Both recipes and their usual rivals, on the same stays and the columns that pass the leak checks."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from decursus.arrays import Floats, Ints, State
from decursus.evaluation.bootstrap import Statistic
from decursus.evaluation.privacy import count_patients
from decursus.evaluation.sample_size import enough_events
from decursus.notices import notice
from decursus.results.comparing import figures, timed
from decursus.results.comparison import Compared, ComparedModel, HeldOutSize
from decursus.running.jobs import Runner, seed_for
from decursus.stay import evaluate
from decursus.stay.boosted import boosted_guesses
from decursus.stay.data.preparation import StayData
from decursus.stay.data.stays import Stays
from decursus.stay.fitting import fit_fold, tell_leaks
from decursus.stay.hazards.column_fits import ColumnFits
from decursus.stay.hazards.linear import fit_linear
from decursus.stay.hazards.model import StayModel


def compare_models(data: StayData, names: Sequence[str], runner: Runner) -> Compared:
    splits, folds = data.splits, range(data.splits.count)
    tell_leaks(data)
    if data.admissions.export.kind:
        notice(data.admissions.export.description)
    jobs = {f"{name}-{fold}": (name, fold) for name in names for fold in folds}
    states = runner.keep(_fit, jobs, "Fitting", (data,))
    fits = {name: [states[f"{name}-{fold}"] for fold in folds] for name in names}
    held = data.admissions.stays.select([]).take(splits.held_out)
    scorer = partial(_scorer, held)
    models = figures(fits, scorer, held.patients, splits, data.study.validation.seed, runner)
    for name, by_fold in fits.items():
        columns = np.mean([facts["columns"] for facts, _ in by_fold])
        models[name] = ComparedModel.extending(models[name], columns=columns)
    return Compared(
        models=models,
        tested=HeldOutSize(patients=count_patients(held.patients), rows=len(held)),
        events=enough_events(None, count_patients(held.patients[held.ended])),
    )


def _fit(data: StayData, name: str, fold: int) -> State:
    new = data.admissions.stays.columns[data.splits.test(fold)]
    with timed() as facts:
        if name == "trees":
            training = data.training(data.splits.train(fold)).stays
            guesses = boosted_guesses(training, new, seed_for(data.study.validation.seed, name, fold))
            facts["columns"] = training.columns.width
        else:
            model = _cox_model(data, name, fold)
            mean, median, low, high = model.days(model.predictors_of(new)).T
            low, high = np.nan_to_num([low, high], nan=model.times[-1])
            guesses = np.column_stack([mean, low, np.nan_to_num(median, nan=model.horizon), high])
            facts["columns"] = len(model.columns)
    return facts, {"predictions": guesses}


def _cox_model(data: StayData, name: str, fold: int) -> StayModel:
    settings = data.study.selection
    if name in ("tuned", "paper"):
        study = data.study.model_copy(update={"selection": settings.model_copy(update={"recipe": name})})
        return StayModel.restore(fit_fold(replace(data, study=study), fold))
    stays = data.training(data.splits.train(fold)).stays
    if name == "cox":
        return fit_linear(stays, stays.columns.columns)
    fits = ColumnFits(stays, settings.criterion)
    force = [column for column in settings.force if column in fits.columns]
    return fit_linear(
        stays, [column for column, _ in fits.forward(fits.columns, force, settings.max_columns)]
    )


def _scorer(held: Stays, guesses: Floats, rows: Ints) -> Statistic:
    return evaluate.statistic(held.take(rows), guesses[rows])
