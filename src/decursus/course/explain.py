"""What moves the expected days left: over a sample of patients, and for one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from decursus.arrays import Ints
from decursus.cohort.cohort import Cohort
from decursus.cohort.inputs import input_names
from decursus.cohort.linking import require_included
from decursus.cohort.present import Now
from decursus.course.model import CourseModel
from decursus.course.predictor import CoursePredictor, identified
from decursus.course.results import DaysImportance
from decursus.errors import InputError
from decursus.evaluation.privacy import MIN_PATIENTS, count_patients
from decursus.evaluation.proportions import mean
from decursus.results.explaining import unknown_id
from decursus.risk.explain.patient import if_usual, input_effects
from decursus.risk.explain.reliance import sample_moments, without_each_input
from decursus.risk.population import shareable_inputs
from decursus.running.jobs import Runner
from decursus.study.schema import CourseStudy

_CURVE_ENDS = 0.98  # the share of such stays that have ended where a patient's curve stops


def importance(
    cohort: Cohort, models: Sequence[tuple[CourseModel, Ints]], seed: int, runner: Runner
) -> list[DaysImportance]:
    """Each model is asked only about the rows that come with it."""
    sample = sample_moments(cohort, models, seed)
    patients = sample.gathered(lambda piece: piece.cohort.patients)
    if count_patients(patients) < MIN_PATIENTS:
        return []
    shifts = sample.shifts(without_each_input, runner, "Withholding variables")
    moves = np.abs(np.expm1(shifts)) * np.exp(sample.gathered(lambda piece: piece.logits))
    names, shareable = input_names(cohort), shareable_inputs(cohort)
    ranked = [place for place in np.argsort(-moves.mean(axis=1), kind="stable") if shareable[place]]
    shapes = sample.shapes(cohort, ranked, moves, runner)
    return [
        DaysImportance.extending(
            shapes[place],
            name=names[place],
            kind="measured" if place < len(cohort.variables) else "baseline",
            days_moved=mean(moves[place], patients),
        )
        for place in ranked
    ]


class CourseFrames(NamedTuple):
    predictions: pl.DataFrame
    curve: pl.DataFrame
    variables: pl.DataFrame
    if_usual: float


def course_frames(predictor: CoursePredictor, study: CourseStudy, id: str, now: Now) -> CourseFrames:
    """Of the stay's predictions up to `now`, the latest is explained."""
    data, model = predictor.data(study, now), predictor.model
    cohort = data.cohort
    if id not in data.sources.index:
        raise unknown_id(id, cohort.ids[:1].tolist())
    require_included(data.sources, id)
    rows = np.flatnonzero((cohort.point_subjects == data.sources.index[id]) & predictor.due(data, now))
    if not len(rows):
        raise InputError(f"`{id}` has no prediction to explain: it was not in at any time that is predicted.")
    so_far = predictor.days_so_far(data, rows)
    latest = model.remaining(cohort, rows[-1:], so_far[-1:])
    days = np.append(so_far[-1], latest.days[latest.days <= latest.day_by(_CURVE_ENDS)])
    repeated = np.zeros(len(days), int)
    curves = {"still_in": latest, "usual_still_in": model.usual.remaining(so_far[-1:], 0, False)}
    curve = {name: one.take(repeated).still_in_after(days - so_far[-1]) for name, one in curves.items()}
    return CourseFrames(
        identified(data, rows, model.table(cohort, rows, so_far, study.outcome.horizons)),
        pl.DataFrame({"days": days, **curve}),
        input_effects(model, data, rows[-1]),
        if_usual(model, data, rows[-1]),
    )
