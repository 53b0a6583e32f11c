"""Each of the learners on the same stays and splits."""

from collections.abc import Sequence
from functools import partial

from decursus.arrays import Floats, Ints, State
from decursus.course.data import CourseData, Training
from decursus.course.evaluate import days_left, patients_who_left
from decursus.course.fitting import tell_of_columns
from decursus.course.model import CourseModel
from decursus.evaluation.bootstrap import Statistic
from decursus.evaluation.privacy import count_patients
from decursus.evaluation.sample_size import enough_events
from decursus.results.comparing import figures, timed
from decursus.results.comparison import Compared, HeldOutSize
from decursus.running.jobs import Runner
from decursus.stay.data.stays import Stays
from decursus.stay.evaluate import statistic
from decursus.study.schema import CourseStudy, ModelSettings


def compare_models(data: CourseData, written: CourseStudy, names: Sequence[str], runner: Runner) -> Compared:
    """`written` is the study before its defaults were filled in, so that each model gets its own."""
    splits, folds = data.splits, range(data.splits.count)
    tell_of_columns(data)
    settings = {name: written.model.model_copy(update={"name": name}) for name in names}
    jobs = {f"{name}-{fold}": (settings[name], fold, splits.test(fold)) for name in names for fold in folds}
    states = runner.keep(_fit, jobs, "Fitting", [[data.training(fold) for fold in folds], data.days_so_far])
    fits = {name: [states[f"{name}-{fold}"] for fold in folds] for name in names}
    rest = data.rest_of_stays(splits.held_out)
    return Compared(
        models=figures(
            fits, partial(_scorer, rest), rest.patients, splits, data.study.validation.seed, runner
        ),
        tested=HeldOutSize(patients=count_patients(rest.patients), rows=len(rest)),
        events=enough_events(None, patients_who_left(data, splits.held_out)),
    )


def _fit(parts: list[Training], so_far: Floats, settings: ModelSettings, fold: int, rows: Ints) -> State:
    with timed() as facts:
        model = CourseModel(settings).learn(parts[fold], Runner(1))
    table = model.table(parts[fold].cohort, rows, so_far[rows], ())
    return facts, {"predictions": days_left(table)}


def _scorer(rest: Stays, guesses: Floats, rows: Ints) -> Statistic:
    return statistic(rest.take(rows), guesses[rows])
