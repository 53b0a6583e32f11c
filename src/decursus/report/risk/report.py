"""The report of a risk model. To add a section, list its chart here and place it in templates/."""

from functools import cached_property
from itertools import chain

from decursus.report.charts import shared
from decursus.report.charts.chart import Chart
from decursus.report.evidence.charts import alerts, evidence_charts
from decursus.report.risk import decay, performance_charts, reliance_charts, shapes
from decursus.report.risk.words import summarise
from decursus.report.view import Report
from decursus.report.words.summary import Summary
from decursus.risk.results import RiskFit, RiskResults

CHARTS = (performance_charts.curves, performance_charts.calibration)
CHARTS_OF_A_FIT = (
    reliance_charts.importance,
    shapes.curves,
    shapes.levels,
    reliance_charts.look_back,
    decay.rates,
    reliance_charts.contrasts,
    reliance_charts.attention,
    performance_charts.learning,
)


class RiskReport(Report):
    shown: RiskResults

    @cached_property
    def summary(self) -> Summary:
        return summarise(self.shown)

    @cached_property
    def charts(self) -> dict[str, Chart]:
        record = self.shown
        drawn = [draw(record) for draw in CHARTS]
        if isinstance(record, RiskFit):
            drawn += [draw(record) for draw in CHARTS_OF_A_FIT]
        return dict(
            chain(
                *drawn,
                shared.subgroups(record, "auroc"),
                shared.drift(record),
                evidence_charts(record),
                alerts(record.alerts),
            )
        )

    @cached_property
    def html(self) -> str:
        return self._page("risk/templates/report.html", direction=shapes.direction)
