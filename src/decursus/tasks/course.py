"""The stay task with measurements. Each method imports what it needs, so that no command waits for more."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from decursus.arrays import State
from decursus.course.check import describe
from decursus.course.data import CourseData, prepare_course
from decursus.course.new_data import with_new_data
from decursus.errors import InputError
from decursus.learners.catalogue import FOR_DAYS_LEFT
from decursus.learners.recipes import filled
from decursus.notices import collecting
from decursus.results.check_table import CheckTable
from decursus.risk.unused import used_model_settings
from decursus.study.load import StudySource
from decursus.study.new_data import Given
from decursus.study.schema import CourseStudy, Selection
from decursus.study.unused import used_validation, without
from decursus.tables.omop.views import without_absent_conditions
from decursus.tables.unused import used_codes, used_settings
from decursus.tables.write import write_table
from decursus.tasks.protocol import Now, Task

if TYPE_CHECKING:
    from decursus.course.predictor import CoursePredictor
    from decursus.report.comparison import Comparison
    from decursus.report.course.explanation import CourseExplanation
    from decursus.report.view import Report
    from decursus.results.common import Fitted, Results, Validated
    from decursus.results.comparison import Compared, ComparisonResults
    from decursus.results.present import Present
    from decursus.running.jobs import Runner
    from decursus.stay.beds.ward import Ward


class CourseTask(Task[CourseStudy, CourseData, "CoursePredictor"]):
    def prepare(self, study: CourseStudy, models: Sequence[str] = ()) -> CourseData:
        if study.model.name == "score":
            raise InputError(
                "`score` gives a risk, and not the days left in a stay. Leave out `name` under [model], or "
                f"choose from {', '.join(FOR_DAYS_LEFT)}."
            )
        study = without_absent_conditions(study)
        why = "with measurements, [model] decides how columns are used"
        changes = {
            "admissions": used_settings(study.admissions, "admissions"),
            "codes": used_codes(study.codes),
            "measurements": [used_settings(table, "measurements") for table in study.measurements],
            "model": filled(used_model_settings(study.model, models or [study.model.name])),
            "selection": without(study.selection, Selection.model_fields, "selection", why),
            "validation": used_validation(study.validation),
        }
        return prepare_course(study.model_copy(update=changes))

    def describe(self, data: CourseData) -> list[CheckTable]:
        return describe(data)

    def fit(self, data: CourseData, runner: Runner) -> Fitted:
        from decursus.course.fitting import fit_course

        return fit_course(data, runner)

    def models(self, study: CourseStudy) -> list[str]:
        return list(FOR_DAYS_LEFT)

    def compare(
        self, data: CourseData, written: CourseStudy, names: Sequence[str], runner: Runner
    ) -> Compared:
        from decursus.course.compare import compare_models

        return compare_models(data, written, names, runner)

    def predictor(self, study: CourseStudy, state: State) -> CoursePredictor:
        from decursus.course.predictor import CoursePredictor

        return CoursePredictor(study, state)

    def with_new_data(self, saved: CourseStudy, other: StudySource | None, given: Given) -> CourseStudy:
        return with_new_data(saved, other, given)

    def predict(
        self, predictor: CoursePredictor, study: CourseStudy, now: Now, out: Path | None
    ) -> pl.DataFrame:
        predictions = predictor.predict(study, now)
        if out is not None:
            write_table(predictions, out)
        return predictions

    def ward(self, predictor: CoursePredictor, study: CourseStudy, now: Now) -> Ward:
        from decursus.course.present import CoursesUnderWay

        return CoursesUnderWay(predictor, study, now).ward

    def present(self, predictor: CoursePredictor, study: CourseStudy, now: Now, by: str | None) -> Present:
        from decursus.course.present import CoursesUnderWay

        return CoursesUnderWay(predictor, study, now).present(by)

    def explain(
        self, predictor: CoursePredictor, results: Results, study: CourseStudy, id: str, now: Now
    ) -> CourseExplanation:
        from decursus.course.explain import course_frames
        from decursus.course.results import CourseResults
        from decursus.report.course.explanation import CourseExplanation

        assert isinstance(results, CourseResults)
        with collecting() as said:
            frames = course_frames(predictor, study, id, now)
        return CourseExplanation(id, said.warnings, results, **frames._asdict())

    def validate(
        self, predictor: CoursePredictor, study: CourseStudy, recalibrate: bool, runner: Runner
    ) -> Validated:
        from decursus.course.validate import validate_course

        return validate_course(predictor, study, recalibrate, runner)

    def results(self, fields: Mapping[str, Any]) -> Results:
        from decursus.course.results import CourseFit, CourseValidation

        return CourseValidation(**fields) if "development" in fields else CourseFit(**fields)

    def report(self, results: Results) -> Report:
        from decursus.course.results import CourseResults
        from decursus.report.course.report import CourseReport

        assert isinstance(results, CourseResults)
        return CourseReport(results)

    def comparison(self, results: ComparisonResults) -> Comparison:
        from decursus.report.course.comparison import CourseComparison

        return CourseComparison(results)
