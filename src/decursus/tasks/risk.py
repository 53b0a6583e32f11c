"""The risk task. Each method imports what it needs, so that no command waits for another's libraries."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from decursus.arrays import State
from decursus.cohort.build import build_cohort
from decursus.cohort.risk_data import RiskData
from decursus.learners.catalogue import MODELS, WITHOUT_MEASUREMENTS
from decursus.learners.recipes import filled
from decursus.notices import collecting
from decursus.results.check_table import CheckTable
from decursus.risk.new_data import with_new_data
from decursus.risk.unused import suited_model, used_attention, used_model_settings, used_tables
from decursus.study.load import StudySource
from decursus.study.new_data import Given
from decursus.study.now import Now
from decursus.study.schema import RiskStudy
from decursus.study.unused import used_validation
from decursus.tables.omop.views import without_absent_conditions
from decursus.tables.write import write_meds, write_table
from decursus.tasks.protocol import Task

if TYPE_CHECKING:
    from decursus.report.comparison import Comparison
    from decursus.report.risk.explanation import RiskExplanation
    from decursus.report.view import Report
    from decursus.results.common import Fitted, Results, Validated
    from decursus.results.comparison import Compared, ComparisonResults
    from decursus.results.present import Present
    from decursus.risk.predictor import RiskPredictor
    from decursus.running.jobs import Runner


class RiskTask(Task[RiskStudy, RiskData, "RiskPredictor"]):
    def prepare(self, study: RiskStudy, models: Sequence[str] = ()) -> RiskData:
        from decursus.risk.explain.attention_groups import named_groups

        study = without_absent_conditions(study)
        model = suited_model(study)
        model = filled(used_model_settings(model, models or [model.name]))
        changes = {
            "model": model,
            "validation": used_validation(study.validation),
            "attention": used_attention(study, model),
        }
        data = build_cohort(used_tables(study).model_copy(update=changes))
        named_groups(data)  # so that a wrong name stops `check`, and not the end of a long fit
        return data

    def describe(self, data: RiskData) -> list[CheckTable]:
        from decursus.risk.check import describe

        return describe(data)

    def fit(self, data: RiskData, runner: Runner) -> Fitted:
        from decursus.risk.fitting import fit_risk

        return fit_risk(data, runner)

    def models(self, study: RiskStudy) -> list[str]:
        return list(MODELS if study.has_measurements else WITHOUT_MEASUREMENTS)

    def compare(self, data: RiskData, written: RiskStudy, names: Sequence[str], runner: Runner) -> Compared:
        from decursus.risk.compare import compare_models

        return compare_models(data, written, names, runner)

    def predictor(self, study: RiskStudy, state: State) -> RiskPredictor:
        from decursus.risk.predictor import RiskPredictor

        return RiskPredictor(study, state)

    def with_new_data(self, saved: RiskStudy, other: StudySource | None, given: Given) -> RiskStudy:
        return with_new_data(saved, other, given)

    def predict(self, predictor: RiskPredictor, study: RiskStudy, now: Now, out: Path | None) -> pl.DataFrame:
        if out is not None and _is_meds(study) and out.suffix.lower() == ".parquet":
            labelled = predictor.predict(study, now, with_labels=True)
            write_meds(labelled, out)
            return labelled.drop("label")
        predictions = predictor.predict(study, now)
        if out is not None:
            write_table(predictions, out)
        return predictions

    def present(self, predictor: RiskPredictor, study: RiskStudy, now: Now, by: str | None) -> Present:
        from decursus.risk.present import present_risks

        return present_risks(predictor, study, now, by)

    def write_held_out(self, study: RiskStudy, predictions: pl.DataFrame, folder: Path) -> None:
        super().write_held_out(study, predictions, folder)
        if _is_meds(study) and predictions.height:
            write_meds(predictions.rename({"outcome": "label"}), folder / "predictions.parquet")

    def explain(
        self, predictor: RiskPredictor, results: Results, study: RiskStudy, id: str, now: Now
    ) -> RiskExplanation:
        from decursus.report.risk.explanation import RiskExplanation
        from decursus.risk.explain.subject import subject_frames
        from decursus.risk.results import RiskResults

        assert isinstance(results, RiskResults)
        with collecting() as said:
            data = predictor.data(study, now=now)
        frames = subject_frames(predictor.model, data, id, now)
        return RiskExplanation(id, said.warnings, results, **frames._asdict())

    def validate(
        self, predictor: RiskPredictor, study: RiskStudy, recalibrate: bool, runner: Runner
    ) -> Validated:
        from decursus.risk.validate import validate_risk

        return validate_risk(predictor, study, recalibrate, runner)

    def results(self, fields: Mapping[str, Any]) -> Results:
        from decursus.risk.results import RiskFit, RiskValidation

        return RiskValidation(**fields) if "development" in fields else RiskFit(**fields)

    def report(self, results: Results) -> Report:
        from decursus.report.risk.report import RiskReport
        from decursus.risk.results import RiskResults

        assert isinstance(results, RiskResults)
        return RiskReport(results)

    def comparison(self, results: ComparisonResults) -> Comparison:
        from decursus.report.risk.comparison import RiskComparison

        return RiskComparison(results)


def _is_meds(study: RiskStudy) -> bool:
    return study.data is not None and study.data.format == "meds"
