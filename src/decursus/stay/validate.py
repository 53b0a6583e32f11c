"""A saved stay model on another cohort, and a copy recalibrated to it."""

from hashlib import sha256

import numpy as np
import polars as pl

from decursus.evaluation.privacy import count_patients
from decursus.evaluation.sample_size import enough_events
from decursus.evaluation.splits import Splits
from decursus.results.common import APPLIED_UNCHANGED, Validated
from decursus.results.recalibrating import warn_if_few
from decursus.stay.beds.past_weeks import beds_with_saved_model
from decursus.stay.data.preparation import subgroups_of
from decursus.stay.data.row_order import row_hashes
from decursus.stay.evaluate import (
    FoldModel,
    describe_cohort,
    evaluate,
    export_found,
    held_out_predictions,
    period,
    usual_stay,
)
from decursus.stay.fitting import with_outcomes
from decursus.stay.hazards.recalibration import recalibrated
from decursus.stay.predictor import StayPredictor
from decursus.stay.results import StayRecalibration, StayValidationFindings
from decursus.study.schema import StayStudy


def validate_stays(predictor: StayPredictor, study: StayStudy, recalibrate: bool) -> Validated:
    model, (admissions, stays) = predictor.model, predictor.with_outcomes(study)
    tested = [FoldModel(model, np.arange(len(stays)), predictor.usual)]
    drift = predictor.check(stays.columns, admissions.table, admissions.places, study)
    clustered, subgroups = admissions.study.admissions.patient is not None, subgroups_of(study, admissions)
    predicted = held_out_predictions(stays, tested)
    predictions = with_outcomes(admissions, stays, predicted)
    findings = StayValidationFindings.extending(
        describe_cohort(stays.select(model.columns), model.columns, clustered, admissions.spelling),
        evaluate(admissions, stays, tested, predicted, subgroups, Splits("test", np.zeros(len(stays), int))),
        validation=APPLIED_UNCHANGED,
        flow=admissions.flow,
        period=period(admissions, np.arange(len(stays))),
        changed_cells=admissions.table.tally.reported(),
        left_out={},
        export=export_found(admissions),
        beds=beds_with_saved_model(admissions, stays, model),
        drift=admissions.spelling.of_drift(drift),
        selected=model.columns,
        horizon_days=model.horizon,
        extrapolates=model.overrun > 0,
        events=enough_events(None, count_patients(stays.patients[stays.ended])),
        recalibration=None,
    )
    fingerprint = sha256(row_hashes([*stays.columns, pl.Series("days", stays.days)]).tobytes()).hexdigest()
    if not recalibrate:
        return Validated(findings, predictions, fingerprint, None)
    warn_if_few(findings.events)
    copy, slopes = recalibrated(model, stays)
    findings = StayValidationFindings.extending(findings, recalibration=StayRecalibration(slopes=slopes))
    return Validated(findings, predictions, fingerprint, predictor.state_with(copy, usual_stay(stays)))
