"""The report of a risk model."""

from functools import cached_property

from decursus.report.risk import alerts, decay, performance_charts, reliance_charts, shapes
from decursus.report.risk.words import summarise
from decursus.report.view import Report
from decursus.report.words.summary import Summary
from decursus.risk.results import RiskResults


class RiskReport(Report):
    shown: RiskResults
    ranking = "auroc"
    drawings = (performance_charts.curves, performance_charts.calibration, alerts.chart)
    drawings_of_a_fit = (
        reliance_charts.importance,
        shapes.curves,
        shapes.levels,
        reliance_charts.look_back,
        decay.rates,
        reliance_charts.contrasts,
        reliance_charts.attention,
        performance_charts.learning,
    )

    @cached_property
    def summary(self) -> Summary:
        return summarise(self.shown)

    @cached_property
    def html(self) -> str:
        return self._page("risk/templates/report.html", direction=shapes.direction)
