"""Every risk model, searched and fitted on each training part and tested on the rest."""

from collections.abc import Mapping, Sequence
from functools import partial

from decursus.arrays import Ints, State
from decursus.cohort.cohort import Cohort
from decursus.cohort.risk_data import RiskData
from decursus.evaluation.binary import statistic
from decursus.evaluation.privacy import count_patients
from decursus.evaluation.sample_size import enough_events
from decursus.evaluation.splits import Splits
from decursus.learners.ensemble import make_model
from decursus.learners.search import SEARCHED, grid, trial
from decursus.results.comparing import figures, timed
from decursus.results.comparison import Compared, ComparedModel, HeldOutSize, PairedScores
from decursus.risk.performance import Judge, judges_of
from decursus.running.jobs import Runner, seed_for
from decursus.study.schema import ModelSettings, RiskStudy


def compare_models(data: RiskData, written: RiskStudy, names: Sequence[str], runner: Runner) -> Compared:
    """`written` is the study before its defaults were filled in."""
    splits, seed = data.splits, data.study.validation.seed
    grids = {name: grid(written.model.model_copy(update={"name": name})) for name in names}
    folds, shared = range(splits.count), (data.fold_cohorts, splits, seed)
    searched = {name: points for name, points in grids.items() if len(points) > 1}
    jobs = {
        _key(point, fold): (point, fold) for points in searched.values() for point in points for fold in folds
    }
    trials = {
        key: facts
        for key, (facts, _) in runner.within("search").keep(_try, jobs, "Searching", shared).items()
    }

    def best(name: str, fold: int) -> ModelSettings:
        return min(
            grids[name], key=lambda point: trials[_key(point, fold)]["loss"] if name in searched else 0
        )

    jobs = {_key(best(name, fold), fold): (best(name, fold), fold) for name in names for fold in folds}
    states = runner.keep(_fit, jobs, "Fitting", shared)
    fits = {name: [states[_key(best(name, fold), fold)] for fold in folds] for name in names}
    judges = judges_of(data)
    by_horizon = [_figures(fits, judge, place, splits, seed, runner) for place, judge in enumerate(judges)]
    models, outcomes = dict(by_horizon[0]), judges[0].outcomes
    for name in models if len(judges) > 1 else ():
        own = [
            PairedScores(metrics=each[name].metrics, difference=each[name].difference) for each in by_horizon
        ]
        models[name] = ComparedModel.extending(
            models[name], horizons=dict(zip(data.horizon_names, own, strict=True))
        )
    for name, points in searched.items():
        models[name] = ComparedModel.extending(
            models[name],
            search_seconds=sum(trials[_key(point, fold)]["seconds"] for point in points for fold in folds),
            grid=[point.model_dump(include=set(SEARCHED)) for point in points],
            chosen=[best(name, fold).model_dump(include=set(SEARCHED)) for fold in folds],
        )
    return Compared(
        models=models,
        tested=HeldOutSize(patients=count_patients(outcomes.patients), rows=len(outcomes)),
        events=enough_events(None, outcomes.patients_with_rarer_outcome),
        **judges[0].censoring,
    )


def _figures(
    fits: Mapping[str, list[State]], judge: Judge, horizon: int, splits: Splits, seed: int, runner: Runner
) -> dict[str, ComparedModel]:
    own = {
        name: [(facts, {"predictions": arrays["predictions"][:, horizon]}) for facts, arrays in by_fold]
        for name, by_fold in fits.items()
    }
    outcomes = judge.outcomes
    return figures(own, partial(statistic, outcomes), outcomes.patients, splits, seed, runner, judge.places)


def _key(settings: ModelSettings, fold: int) -> str:
    return f"{settings.name}-{fold}-{seed_for(0, repr(settings))}"


def _training(splits: Splits, seed: int, fold: int) -> tuple[Ints, Ints | None, int]:
    """The rows, tuning rows and seed that `fit` uses, so that a model has the same figures there."""
    own_seed = seed_for(seed, f"fold-{fold + 1}" if splits.kind == "folds" else "final")
    return splits.train(fold), splits.tuning if len(splits.tuning) else None, own_seed


def _try(cohorts: list[Cohort], splits: Splits, seed: int, settings: ModelSettings, fold: int) -> State:
    with timed() as facts:
        facts["loss"] = trial(cohorts[fold], settings, *_training(splits, seed, fold))
    return facts, {}


def _fit(cohorts: list[Cohort], splits: Splits, seed: int, settings: ModelSettings, fold: int) -> State:
    train, tuning, seed = _training(splits, seed, fold)
    with timed() as facts:
        model = make_model(settings).fit(cohorts[fold], train, seed, Runner(1), tuning)
    return facts, {"predictions": model.risks(cohorts[fold], splits.test(fold))}
