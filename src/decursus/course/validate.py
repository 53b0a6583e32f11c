"""A saved stay model with measurements on another cohort, and a copy recalibrated to it."""

from dataclasses import replace

import numpy as np

from decursus.cohort.inputs import input_names
from decursus.course.beds import beds_of_held_out
from decursus.course.evaluate import described, patients_who_left, performance
from decursus.course.fitting import with_outcomes
from decursus.course.model import CourseModel
from decursus.course.predictor import CoursePredictor
from decursus.course.results import CourseValidationFindings
from decursus.evaluation.sample_size import enough_events
from decursus.learners.log import TrainingLog
from decursus.results.common import APPLIED_UNCHANGED, Validated
from decursus.results.recalibrating import warn_if_few
from decursus.running.jobs import Runner
from decursus.stay.evaluate import period
from decursus.study.schema import CourseStudy


def validate_course(
    predictor: CoursePredictor, study: CourseStudy, recalibrate: bool, runner: Runner
) -> Validated:
    data, model, within = predictor.with_outcomes(study), predictor.model, study.outcome.horizons
    rows, cohort = data.splits.held_out, data.cohort
    predicted = model.table(cohort, rows, data.days_so_far[rows], within, runner)
    drift = zip(data.measured.drift, input_names(cohort), strict=True)
    findings = CourseValidationFindings.extending(
        performance(data, predicted, model.usual_table(data.days_so_far[rows], within)),
        **described(data),
        validation=APPLIED_UNCHANGED,
        training=TrainingLog(weights=model.training.weights),
        period=period(data.admissions, np.arange(len(data.stays))),
        beds=beds_of_held_out(data, [model], runner),
        left_out={},
        drift=[replace(line, name=name) for line, name in drift],
        events=enough_events(None, patients_who_left(data, rows)),
        recalibration=recalibrate,
    )
    predictions = with_outcomes(data, predicted)
    if not recalibrate:
        return Validated(findings, predictions, data.fingerprint, None)
    warn_if_few(findings.events)
    copy = CourseModel(study.model).restore(model.state())
    copy.recalibrate_to(data.training())
    return Validated(findings, predictions, data.fingerprint, predictor.state_with(copy))
