"""The patients who are in, as a table and as a page. Unlike a report, both hold patients' data."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from importlib.resources import files

import polars as pl

from decursus.report.charts.chart import Chart
from decursus.report.labels import Labels
from decursus.report.shell import render
from decursus.report.today import words
from decursus.report.today.rows import courses, page_rows
from decursus.report.view import Page
from decursus.report.words.numbers import counted
from decursus.results.present import RISK_LINE, STILL_IN_LINE, Present
from decursus.study.now import Moment
from decursus.study.schema import Study


@dataclass(frozen=True, repr=False)
class Today(Page):
    studies: Mapping[str, Study]  # by task
    found: Mapping[str, Present]
    table: pl.DataFrame  # as it is written to CSV or Parquet
    by: str | None
    warnings: list[str]

    @property
    def now(self) -> Moment:
        return next(iter(self.found.values())).now

    @property
    def beds(self) -> pl.DataFrame | None:
        """For everyone, where `group` is empty, and for each group. None unless the data allows it."""
        return self.found["stay"].beds if "stay" in self.found else None

    @property
    def charts(self) -> dict[str, Chart]:
        """The page draws its own, since it may need thousands."""
        return {}

    @cached_property
    def html(self) -> str:
        labels = Labels({name: label for one in self.studies.values() for name, label in one.labels.items()})
        found = {
            task: replace(
                one, reasons=labels.applied(one.reasons), course=_labelled_course(one.course, labels)
            )
            for task, one in self.found.items()
        }
        stay = found.get("stay")
        leaving = next((name for name in self.table.columns if name.startswith("left_")), None)
        data = {
            "now": self.now.replace(tzinfo=None).isoformat() if isinstance(self.now, datetime) else None,
            "beds": [] if self.beds is None else self.beds.with_columns(pl.col("date").cast(str)).to_dicts(),
            "courses": courses(self.table["id"], found),
        }
        return render(
            "today/templates/today.html",
            self.charts,
            script=(files(__package__) / "templates" / "today.js").read_text(encoding="utf-8"),
            page=self,
            by=self.by and labels.of(self.by),
            when=words.moment(self.now, self.studies),
            about=words.about({task: _labelled_outcome(one, labels) for task, one in self.studies.items()}),
            simulated=any(study.simulated for study in self.studies.values()),
            leaving=leaving and leaving.removeprefix("left_").replace("_", " "),
            why_no_beds=stay and stay.why_no_beds,
            rows=page_rows(self.table, found, self.now, leaving),
            data=data,
        )

    def __repr__(self) -> str:
        return f"Today: {counted(self.table.height, 'patient')} in at {words.moment(self.now, self.studies)}."


def _labelled_course(course: pl.DataFrame, labels: Labels) -> pl.DataFrame:
    """The page's own lines keep their names, even if a labelled column is called `risk`."""
    is_own = course["name"].is_in([RISK_LINE, STILL_IN_LINE])
    return labels.applied(course).with_columns(name=pl.when(is_own).then(course["name"]).otherwise("name"))


def _labelled_outcome(study: Study, labels: Labels) -> Study:
    if study.outcome is None:
        return study
    names = {key: labels.of(name) for key, name in study.outcome if key in ("column", "variable") and name}
    return study.model_copy(update={"outcome": study.outcome.model_copy(update=names)})
