"""Fitting one member of an ensemble: a single learner, or a network with its teachers."""

import numpy as np

from decursus.arrays import Flags, Floats, State, joined
from decursus.cohort.cohort import Cohort
from decursus.evaluation.splits import patient_folds
from decursus.learners.blend import Blend
from decursus.learners.learner import Learner, Lesson, Teacher
from decursus.running.jobs import Runner

_TEACHER_FOLDS = 3


def fit_member(cohort: Cohort, learners: dict[str, type[Learner]], lesson: Lesson, runner: Runner) -> State:
    """A network is taught by the learners before it.

    The state also holds `unseen[kind, stop row, interval, cause]`: log odds for rows that none trained on.
    """
    *teachers, pupil = learners.values()
    states: list[State] = []
    if issubclass(pupil, Teacher):
        states = [teacher.learn(cohort, lesson) for teacher in teachers]
    elif teachers:
        labels, patients = cohort.labels[lesson.train], cohort.patients_of(lesson.train)
        numbers = patient_folds(patients, labels, _TEACHER_FOLDS, lesson.seed)
        folds = [numbers == number for number in np.unique(numbers)]
        jobs = [(teacher, lesson, folds) for teacher in teachers]
        taught = runner.map(_teach, jobs, "Teachers", shared=[cohort])
        states, logits = [state for state, _ in taught], np.array([own for _, own in taught])
        trials, shares = lesson.trials(cohort, lesson.train), [teacher.share for teacher in teachers]
        blend = Blend.fitted(logits, trials, patients, lesson.intervals, shares)
        lesson = lesson._replace(taught=blend.logits(logits).astype(np.float32))
    states.append(pupil.learn(cohort, lesson))
    fitted = zip(learners.values(), states, strict=True)
    unseen = [
        kind.logits([kind(lesson.settings, lesson.intervals, state)], cohort, lesson.stop)
        for kind, state in fitted
    ]
    plain, arrays = joined(dict(zip(learners, states, strict=True)))
    return plain, arrays | {"unseen": np.array(unseen, np.float32)}


def _teach(
    cohort: Cohort, teacher: type[Teacher], lesson: Lesson, folds: list[Flags]
) -> tuple[State, Floats]:
    """The teacher as a part of the model, and its cross-fitted log odds for each training row.

    So no row is judged by a learner that trained on its patient, or that met the patients who stop the
    network and calibrate the blend.
    """
    state, *judges = teacher.cross_fit(cohort, lesson, folds)
    logits = np.empty((len(lesson.train), len(lesson.intervals.ends), lesson.intervals.causes), np.float32)
    for judge, fold in zip(judges, folds, strict=True):
        logits[fold] = teacher.logits(
            [teacher(lesson.settings, lesson.intervals, judge)], cohort, lesson.train[fold]
        )
    return state, logits
