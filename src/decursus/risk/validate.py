"""A saved risk model on another cohort, and a copy recalibrated to it."""

from dataclasses import replace

import numpy as np

from decursus.arrays import Floats
from decursus.cohort.inputs import input_names
from decursus.errors import InputError
from decursus.evaluation.calibration import recalibration
from decursus.evaluation.sample_size import enough_events
from decursus.learners.correction import log_odds
from decursus.learners.log import TrainingLog
from decursus.results.common import APPLIED_UNCHANGED, Validated
from decursus.results.recalibrating import warn_if_few
from decursus.risk.card import card_of
from decursus.risk.fitting import with_outcomes
from decursus.risk.performance import Judge, judges_of, performance
from decursus.risk.population import describe, period, whole_cohort
from decursus.risk.predictor import RiskPredictor
from decursus.risk.results import Correction, RiskRecalibration, RiskValidationFindings
from decursus.running.jobs import Runner
from decursus.study.schema import RiskStudy


def validate_risk(predictor: RiskPredictor, study: RiskStudy, recalibrate: bool, runner: Runner) -> Validated:
    data = predictor.data(study, labelled=True)
    cohort, rows = data.cohort, data.splits.held_out
    events, others = (int((cohort.labels[rows] == label).sum()) for label in (1, 0))
    if not events or not others:
        raise InputError(
            f"The cohort has {events:,} predictions with the event and {others:,} without, not counting "
            "any that were censored. Validation needs both: check [outcome]."
        )
    judges = judges_of(data)
    risks = predictor.model.risks(cohort, rows, runner)
    change = _recalibration(judges, risks, data.horizon_names) if recalibrate else None
    findings = RiskValidationFindings.extending(
        performance(data, judges, risks),
        validation=APPLIED_UNCHANGED,
        training=TrainingLog(weights=predictor.model.training.weights),
        cohort=whole_cohort(cohort),
        characteristics=describe(cohort),
        events=enough_events(None, judges[0].outcomes.patients_with_rarer_outcome),
        flow=data.flow,
        period=period(data, data.splits.held_out),
        changed_cells=data.changed_cells,
        left_out={},
        drift=[replace(line, name=name) for line, name in zip(data.drift, input_names(cohort), strict=True)],
        recalibration=change,
        **card_of(predictor.model, data),
    )
    predictions = with_outcomes(data, risks)
    if change is None:
        return Validated(findings, predictions, data.fingerprint, None)
    warn_if_few(findings.events)
    copy = RiskPredictor(study, predictor.state())
    lines = change.horizons.values() or [change]
    copy.model.recalibrate(*np.array([(line.slope, line.intercept) for line in lines]).T)
    findings = RiskValidationFindings.extending(findings, **card_of(copy.model, data))
    return Validated(findings, predictions, data.fingerprint, copy.state())


def _recalibration(judges: list[Judge], risks: Floats, names: list[str]) -> RiskRecalibration:
    lines = []
    for horizon, judge in enumerate(judges):
        slope, intercept = recalibration(judge.outcomes, log_odds(risks[judge.places, horizon]))
        if not slope > 0:
            why = "its risks either part the outcomes perfectly or do not rise with them"
            raise InputError(
                f"The model cannot be recalibrated{f' within {names[horizon]}' if names else ''}: here, "
                f"{why if judge.outcomes.is_followed else 'follow-up gives out sooner'}. "
                "Leave out --recalibrate to see the report."
            )
        lines.append(Correction(slope=slope, intercept=intercept))
    if len(lines) == 1:
        return RiskRecalibration.extending(lines[0])
    return RiskRecalibration.extending(lines[0], horizons=dict(zip(names, lines, strict=True)))
