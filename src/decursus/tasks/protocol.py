"""All that the commands ask of a task."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, runtime_checkable

import polars as pl

from decursus.arrays import State
from decursus.evaluation.splits import Splits
from decursus.results.check_table import CheckTable
from decursus.study.load import StudySource
from decursus.study.new_data import Given
from decursus.study.now import Now
from decursus.study.schema import Study
from decursus.tables.write import write_table

if TYPE_CHECKING:  # `check` and `predict` need none of these, and start sooner without them
    from decursus.report.comparison import Comparison
    from decursus.report.course.explanation import CourseExplanation
    from decursus.report.risk.explanation import RiskExplanation
    from decursus.report.stay.explanation import StayExplanation
    from decursus.report.view import Report
    from decursus.results.common import Fitted, Results, Validated
    from decursus.results.comparison import Compared, ComparisonResults
    from decursus.results.present import Present
    from decursus.running.jobs import Runner
    from decursus.stay.beds.ward import Ward


class Prepared(Protocol):
    """A study's data, read, checked and split."""

    @property
    def study(self) -> Study:
        """With its defaults filled in."""

    @property
    def splits(self) -> Splits: ...

    @property
    def fingerprint(self) -> str: ...


OwnStudy = TypeVar("OwnStudy", bound=Study)
Data = TypeVar("Data", bound=Prepared)
Predictor = TypeVar("Predictor")


class Task(Protocol[OwnStudy, Data, Predictor]):
    def prepare(self, study: OwnStudy, models: Sequence[str] = ()) -> Data:
        """Raises every error that the input deserves. `models` are any to be fitted in place of its own."""

    def describe(self, data: Data) -> list[CheckTable]: ...

    def fit(self, data: Data, runner: "Runner") -> "Fitted": ...

    def models(self, study: OwnStudy) -> list[str]:
        """Those that can be compared. The first is the default."""

    def compare(self, data: Data, written: OwnStudy, names: Sequence[str], runner: "Runner") -> "Compared":
        """`written` is the study before its defaults were filled in."""

    def predictor(self, study: OwnStudy, state: State) -> Predictor:
        """A saved model, ready to use."""

    def with_new_data(self, saved: OwnStudy, other: StudySource | None, given: Given) -> OwnStudy:
        """A run's study, naming `other`'s tables, or those `given`, in place of its own."""

    def predict(self, predictor: Predictor, study: OwnStudy, now: Now, out: Path | None) -> pl.DataFrame: ...

    def present(self, predictor: Predictor, study: OwnStudy, now: Now, by: str | None) -> "Present":
        """The patients who are in at `now`, by default the latest time in the data."""

    def write_held_out(self, study: OwnStudy, predictions: pl.DataFrame, folder: Path) -> None:
        write_table(predictions, folder / "predictions.csv")

    def explain(
        self, predictor: Predictor, results: "Results", study: OwnStudy, id: str, now: Now
    ) -> "RiskExplanation | StayExplanation | CourseExplanation": ...

    def validate(
        self, predictor: Predictor, study: OwnStudy, recalibrate: bool, runner: "Runner"
    ) -> "Validated": ...

    def results(self, fields: Mapping[str, Any]) -> "Results":
        """The typed results of a fit or of a validation, from the keys of its results.json."""

    def report(self, results: "Results") -> "Report": ...

    def comparison(self, results: "ComparisonResults") -> "Comparison": ...


@runtime_checkable
class ForecastsBeds(Protocol):
    """What the tasks that predict stays can also do."""

    def ward(self, predictor: Any, study: Any, now: Now) -> "Ward": ...
