"""The stay task. Each method imports what it needs, so that no command waits for another's libraries."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from decursus.arrays import State
from decursus.notices import collecting
from decursus.results.check_table import CheckTable
from decursus.stay.catalogue import MODELS
from decursus.stay.check import describe
from decursus.stay.data.preparation import StayData, prepare
from decursus.stay.new_data import with_new_data
from decursus.study.load import StudySource
from decursus.study.new_data import Given
from decursus.study.now import Now
from decursus.study.schema import StayStudy
from decursus.study.unused import used_validation
from decursus.tables.omop.views import without_absent_conditions
from decursus.tables.unused import used_codes, used_settings
from decursus.tables.write import write_table
from decursus.tasks.protocol import Task

if TYPE_CHECKING:
    from decursus.report.comparison import Comparison
    from decursus.report.stay.explanation import StayExplanation
    from decursus.report.view import Report
    from decursus.results.common import Fitted, Results, Validated
    from decursus.results.comparison import Compared, ComparisonResults
    from decursus.results.present import Present
    from decursus.running.jobs import Runner
    from decursus.stay.beds.ward import Ward
    from decursus.stay.predictor import StayPredictor


class StayTask(Task[StayStudy, StayData, "StayPredictor"]):
    def prepare(self, study: StayStudy, models: Sequence[str] = ()) -> StayData:
        study = without_absent_conditions(study)
        changes = {
            "admissions": used_settings(study.admissions, "admissions"),
            "codes": used_codes(study.codes),
            "validation": used_validation(study.validation),
        }
        return prepare(study.model_copy(update=changes))

    def describe(self, data: StayData) -> list[CheckTable]:
        return describe(data)

    def fit(self, data: StayData, runner: Runner) -> Fitted:
        from decursus.stay.fitting import fit_stays

        return fit_stays(data, runner)

    def models(self, study: StayStudy) -> list[str]:
        return list(MODELS)

    def compare(self, data: StayData, written: StayStudy, names: Sequence[str], runner: Runner) -> Compared:
        from decursus.stay.compare import compare_models

        return compare_models(data, names, runner)

    def predictor(self, study: StayStudy, state: State) -> StayPredictor:
        from decursus.stay.predictor import StayPredictor

        return StayPredictor(state)

    def with_new_data(self, saved: StayStudy, other: StudySource | None, given: Given) -> StayStudy:
        return with_new_data(saved, other, given)

    def predict(self, predictor: StayPredictor, study: StayStudy, now: Now, out: Path | None) -> pl.DataFrame:
        from decursus.stay.under_way import UnderWay

        predictions = (
            predictor.predict(study) if now is None else UnderWay(predictor, study, now).predictions()
        )
        if out is not None:
            write_table(predictions, out)
        return predictions

    def ward(self, predictor: StayPredictor, study: StayStudy, now: Now) -> Ward:
        from decursus.stay.under_way import UnderWay

        return UnderWay(predictor, study, now).ward

    def present(self, predictor: StayPredictor, study: StayStudy, now: Now, by: str | None) -> Present:
        from decursus.stay.explain.reasons import main_reasons
        from decursus.stay.under_way import UnderWay

        stays = UnderWay(predictor, study, now)
        reasons = main_reasons(stays, stays.ward.remaining.remaining_days)
        return stays.ward.present(study.outcome.horizons, by, stays.due, reasons)

    def explain(
        self, predictor: StayPredictor, results: Results, study: StayStudy, id: str, now: Now
    ) -> StayExplanation:
        from decursus.report.stay.explanation import StayExplanation
        from decursus.stay.explain.admission import admission_frames
        from decursus.stay.results import StayResults

        assert isinstance(results, StayResults)
        with collecting() as said:
            frames = admission_frames(predictor, study, id, now)
        return StayExplanation(id, [*frames.cautions, *said.warnings], results, *frames[:-1])

    def validate(
        self, predictor: StayPredictor, study: StayStudy, recalibrate: bool, runner: Runner
    ) -> Validated:
        from decursus.stay.validate import validate_stays

        return validate_stays(predictor, study, recalibrate)

    def results(self, fields: Mapping[str, Any]) -> Results:
        from decursus.stay.results import StayFit, StayValidation

        return StayValidation(**fields) if "development" in fields else StayFit(**fields)

    def report(self, results: Results) -> Report:
        from decursus.report.stay.report import StayReport
        from decursus.stay.results import StayResults

        assert isinstance(results, StayResults)
        return StayReport(results)

    def comparison(self, results: ComparisonResults) -> Comparison:
        from decursus.report.stay.comparison import StayComparison

        return StayComparison(results)
