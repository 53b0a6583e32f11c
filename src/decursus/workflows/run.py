"""A fitted run: its results, and its model applied to new data."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from decursus.arrays import State
from decursus.errors import InputError
from decursus.store.folder import Destination, whole_folder
from decursus.store.model_files import MISSING_PART, damaged, load_model, save_model
from decursus.store.results_file import load_results, save_results
from decursus.store.study_text import study_text
from decursus.study.linked_tables import with_linked_tables
from decursus.study.load import StudySource
from decursus.study.now import Now
from decursus.study.omop_new_data import reads_another_cdm, with_new_cdm
from decursus.study.schema import Study
from decursus.tasks.catalogue import task_of
from decursus.workflows.output import PAGES, output

if TYPE_CHECKING:
    from decursus.report.charts.chart import Chart
    from decursus.report.course.explanation import CourseExplanation
    from decursus.report.risk.explanation import RiskExplanation
    from decursus.report.stay.explanation import StayExplanation
    from decursus.report.view import Report
    from decursus.results.common import Results


class Run:
    """Made by `fit` or `load`. `folder` is None until the run is saved."""

    def __init__(
        self,
        study: Study,
        state: State,
        record: "Results | None" = None,
        predictions: pl.DataFrame | None = None,
        folder: Path | None = None,
    ) -> None:
        self.study, self.state, self.folder = study, state, folder
        self._task, self._record, self._predictions = task_of(study), record, predictions

    @property
    def record(self) -> "Results":
        """`results`, as typed attributes."""
        if self._record is None:
            assert self.folder is not None
            try:
                self._record = self._task.results(load_results(self.folder))
            except (OSError, ValueError, TypeError):
                raise damaged(self.folder, "results.json cannot be read") from None
        return self._record

    @cached_property
    def results(self) -> dict[str, Any]:
        """Every figure in the report, as results.json has it."""
        return self.record.to_json()

    @property
    def metrics(self) -> dict[str, Any]:
        return self.results["metrics"]

    @property
    def predictions(self) -> pl.DataFrame:
        """The held-out rows, each with its observed outcome and its fold."""
        if self._predictions is None:
            assert self.folder is not None
            path = self.folder / "predictions.csv"
            if not path.exists():
                raise InputError(
                    f"{path} is not there. It holds patients' rows, so it may have been removed."
                )
            # An id that a spreadsheet would take for a formula was written with a quote before it.
            self._predictions = pl.read_csv(
                path.read_bytes(),
                schema_overrides={"id": pl.String},
                try_parse_dates=True,
                infer_schema_length=None,
            ).with_columns(pl.col("id").str.replace(r"^'([\s=+\-@])", "$1"))
        return self._predictions

    @cached_property
    def predictor(self) -> object:
        try:
            return self._task.predictor(self.study, self.state)
        except MISSING_PART as error:
            raise damaged(self.folder, "its model lacks a part") from error

    @cached_property
    def report(self) -> "Report":
        return self._task.report(self.record)

    @property
    def charts(self) -> dict[str, "Chart"]:
        return self.report.charts

    def study_for(
        self,
        measurements: Any = None,
        subjects: Any = None,
        admissions: Any = None,
        data: Destination | None = None,
        study: StudySource | None = None,
        accept_shift: str | Sequence[str] = (),
        join: Any = None,
        codes: Any = None,
    ) -> Study:
        """The run's study with these paths or frames, or another `study`'s tables, in place of its own."""
        given = {"measurements": measurements, "subjects": subjects, "admissions": admissions, "data": data}
        given = {section: source for section, source in given.items() if source is not None}
        place = with_new_cdm if reads_another_cdm(self.study, study) else self._task.with_new_data
        new = place(self.study, study, given)
        new = with_linked_tables(self.study, new, join, codes, own=study is not None)
        names = [accept_shift] if isinstance(accept_shift, str) else list(accept_shift)
        return new.model_copy(update={"accept_shift": [*new.accept_shift, *names]}) if names else new

    def predict(
        self,
        measurements: Any = None,
        subjects: Any = None,
        *,
        admissions: Any = None,
        join: Any = None,
        codes: Any = None,
        data: Destination | None = None,
        study: StudySource | None = None,
        accept_shift: str | Sequence[str] = (),
        now: Now = None,
        out: Destination | None = None,
        force: bool = False,
    ) -> pl.DataFrame:
        """Scores new data, given as paths or frames. With `out`, also writes it as CSV or Parquet."""
        new = self.study_for(measurements, subjects, admissions, data, study, accept_shift, join, codes)
        with output(out, force, [new]) as draft:
            return self._task.predict(self.predictor, new, now, draft)

    def explain(
        self, id: object, out: Destination | None = None, force: bool = False, now: Now = None, **data: Any
    ) -> "RiskExplanation | StayExplanation | CourseExplanation":
        """What drove one prediction, as frames and a page. `data` is as for `predict`."""
        if out is not None and Path(out).suffix.lower() not in PAGES:
            raise InputError(
                f"{out}: the explanation is a web page, so give --out a name that ends in .html."
            )
        new = self.study_for(**data)
        with output(out, force, [new], is_table=False) as draft:
            explanation = self._task.explain(self.predictor, self.record, new, str(id).strip(), now)
            if draft is not None:
                draft.write_text(explanation.html, encoding="utf-8")
        return explanation

    def save(self, out: Destination, force: bool = False) -> "Run":
        with whole_folder(out, force) as folder:
            self.write(folder.draft)
        self.folder = Path(out).absolute()
        return self

    def write(self, folder: Path) -> None:
        """Writes the run's files into an empty folder."""
        (folder / "study.toml").write_text(study_text(self.study), encoding="utf-8")
        save_results(folder, self.record)
        (folder / "report.html").write_text(self.report.html, encoding="utf-8")
        self._task.write_held_out(self.study, self.predictions, folder)
        save_model(folder / "model", self.study, self.state)

    def __repr__(self) -> str:
        return repr(self.report)

    def _repr_html_(self) -> str:
        return self.report._repr_html_()


def load(path: Destination) -> Run:
    """Opens a saved run. Predicting needs only its `model` folder.

    >>> import decursus as dc
    >>> from decursus.simulate.measurements import hospital
    >>> study = hospital(150).study(model={"name": "logistic"}, validation={"test": 0.3})  # simulated
    >>> saved = dc.fit(study, out="run", jobs=1)
    >>> new = hospital(20, seed=1)
    >>> dc.load("run").predict(new.measurements, new.stays).columns
    ['id', 'time', 'risk']
    """
    folder = Path(path).absolute()
    return Run(*load_model(folder), folder=folder)


def opened(run: Run | Destination) -> Run:
    return run if isinstance(run, Run) else load(run)
