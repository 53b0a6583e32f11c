"""Results as Python objects that print as text, show in a notebook and save their charts."""

import tomllib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from html import escape
from importlib.resources import files
from itertools import chain
from pathlib import Path
from textwrap import fill
from typing import Any, ClassVar, Literal

from decursus.report.charts import shared
from decursus.report.charts.chart import Chart
from decursus.report.evidence.charts import evidence_charts
from decursus.report.labels import Labels
from decursus.report.shell import render
from decursus.report.words.links import linked_methods
from decursus.report.words.metrics import METRICS
from decursus.report.words.numbers import interval
from decursus.report.words.summary import Summary
from decursus.results.common import External, Results


class Page(ABC):
    @property
    @abstractmethod
    def html(self) -> str: ...

    @property
    @abstractmethod
    def charts(self) -> dict[str, Chart]: ...

    def save_charts(self, folder: str | Path, kind: Literal["svg", "png"] = "svg") -> list[Path]:
        Path(folder).mkdir(parents=True, exist_ok=True)
        return [chart.save(Path(folder, f"{name}.{kind}")) for name, chart in self.charts.items()]

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles and scripts apart from the notebook's.
        return (
            f'<iframe title="decursus" sandbox="allow-scripts allow-downloads" srcdoc="{escape(self.html)}" '
            'style="width: 100%; height: 760px; border: 1px solid #dde2e6; resize: vertical"></iframe>'
        )


class Report(Page):
    """The results of a fit or of a validation. A subclass lists its charts, and its template places them."""

    ranking: ClassVar[str]  # the metric that subgroups are drawn by
    drawings: ClassVar[Sequence[Callable[[Any], shared.Named]]]
    drawings_of_a_fit: ClassVar[Sequence[Callable[[Any], shared.Named]]]

    def __init__(self, record: Results) -> None:
        self.record = record
        self.shown = Labels(record.study.labels).applied(record)

    @property
    @abstractmethod
    def summary(self) -> Summary: ...

    @cached_property
    def charts(self) -> dict[str, Chart]:
        own = [*self.drawings, *(() if isinstance(self.record, External) else self.drawings_of_a_fit)]
        drawn = [draw(self.shown) for draw in (*own, shared.drift, evidence_charts)]
        return dict(chain(*drawn, shared.subgroups(self.shown, self.ranking)))

    @cached_property
    def results(self) -> dict[str, Any]:
        """As results.json has them. `record` has the same as typed attributes."""
        return self.record.to_json()

    @property
    def metrics(self) -> dict[str, Any]:
        return self.results["metrics"]

    def _page(self, template: str, **context: Any) -> str:
        """`template` extends `templates/report.html`."""
        tripod = tomllib.loads((files(__package__) / "templates" / "tripod.toml").read_text(encoding="utf-8"))
        external = isinstance(self.record, External)
        methods = " ".join([self.summary.methods, *linked_methods(self.shown.study)])
        return render(
            template,
            self.charts,
            r=self.shown,
            summary=replace(self.summary, methods=methods),
            external=external,
            tripod=tripod,
            **context,
        )

    def __repr__(self) -> str:
        summary, metrics = self.summary, self.record.metrics
        simulated = " The data are simulated." if self.record.simulated else ""
        blocks = [fill(f"{summary.question}{simulated} {summary.headline}", 100)]
        if metrics:
            figures = [
                f"  {metric.label:<26}{interval(metrics[name], metric.style)}"
                for name, metric in METRICS.items()
                if name in metrics
            ]
            where = "In this cohort" if isinstance(self.record, External) else "On held-out patients"
            blocks.append("\n".join([f"{where}, with 95% intervals", *figures]))
        for heading, sentences in summary.parts.items():
            items = [fill(text, 100, initial_indent="  - ", subsequent_indent="    ") for text in sentences]
            blocks.append("\n".join([heading, *items]))
        return "\n\n".join(blocks)
