"""A fitted run: its results, and its model applied to new data."""

import json
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from decursus.arrays import State
from decursus.errors import InputError
from decursus.store.folder import Destination, whole_folder
from decursus.store.model_files import damaged, load_model, save_model
from decursus.store.study_text import study_text
from decursus.study.load import StudySource
from decursus.study.schema import Study
from decursus.tables.write import write_meds, write_table
from decursus.task.protocol import task_of
from decursus.workflows.new_data import study_for
from decursus.workflows.predict import is_meds, predict

if TYPE_CHECKING:
    from decursus.report.charts.chart import Chart
    from decursus.report.view import Report


class Run:
    """Made by `fit` or `load`. `folder` is None until the run is saved."""

    def __init__(
        self,
        study: Study,
        state: State,
        results: dict[str, Any] | None = None,
        predictions: pl.DataFrame | None = None,
        folder: Path | None = None,
    ) -> None:
        self.study, self.state, self.folder = study, state, folder
        self._results, self._predictions = results, predictions

    @property
    def results(self) -> dict[str, Any]:
        """Every figure in the report."""
        if self._results is None:
            assert self.folder is not None
            try:
                self._results = json.loads((self.folder / "results.json").read_bytes())
            except (OSError, ValueError):
                raise damaged(self.folder, "results.json cannot be read") from None
        return self._results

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
            self._predictions = pl.read_csv(
                path.read_bytes(),
                schema_overrides={"id": pl.String},
                try_parse_dates=True,
                infer_schema_length=None,
            ).with_columns(pl.col("id").str.replace(r"^'([\s=+\-@])", "$1"))  # as written for spreadsheets
        return self._predictions

    @cached_property
    def predictor(self) -> Any:
        try:
            return task_of(self.study).Predictor(self.study, self.state)
        except (KeyError, TypeError, IndexError, RuntimeError) as error:
            raise damaged(self.folder, "its model lacks a part") from error

    @cached_property
    def report(self) -> "Report":
        from decursus.report.view import Report

        return Report(self.results)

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
    ) -> Study:
        """The run's study with these paths or frames, or another `study`'s tables, in place of its own."""
        given = {"measurements": measurements, "subjects": subjects, "admissions": admissions, "data": data}
        return study_for(self.study, study, given)

    def predict(
        self,
        measurements: Any = None,
        subjects: Any = None,
        *,
        admissions: Any = None,
        data: Destination | None = None,
        study: StudySource | None = None,
        now: str | float | date | None = None,
        out: Destination | None = None,
        force: bool = False,
    ) -> pl.DataFrame:
        """Scores new data, given as paths or frames. With `out`, also writes it as CSV or Parquet."""
        return predict(self, self.study_for(measurements, subjects, admissions, data, study), now, out, force)

    def explain(self, id: object, out: Destination | None = None, force: bool = False, **data: Any) -> Any:
        """What drove one prediction, as frames and a page. `data` is as for `predict`."""
        from decursus.workflows.explain import explain

        return explain(self, id, out=out, force=force, **data)

    def save(self, out: Destination, force: bool = False) -> "Run":
        with whole_folder(out, force) as folder:
            self.write(folder.draft)
        self.folder = Path(out).absolute()
        return self

    def write(self, folder: Path) -> None:
        """Writes the run's files into an empty folder."""
        (folder / "study.toml").write_text(study_text(self.study), encoding="utf-8")
        (folder / "results.json").write_text(json.dumps(self.results, indent=1), encoding="utf-8")
        (folder / "report.html").write_text(self.report.html, encoding="utf-8")
        write_table(self.predictions, folder / "predictions.csv")
        if is_meds(self.study) and self.predictions.height:
            write_meds(self.predictions.rename({"outcome": "label"}), folder / "predictions.parquet")
        save_model(folder / "model", self.study, self.state)

    def __repr__(self) -> str:
        return repr(self.report)

    def _repr_html_(self) -> str:
        return self.report._repr_html_()


def load(path: Destination) -> Run:
    """Opens a saved run. Predicting needs only its `model` folder."""
    folder = Path(path).absolute()
    return Run(*load_model(folder), folder=folder)
