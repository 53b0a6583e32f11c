"""The report of a stay model. To add a section, list its chart here and place it in templates/."""

from functools import cached_property
from itertools import chain

from decursus.report.charts import shared
from decursus.report.charts.chart import Chart
from decursus.report.evidence.charts import evidence_charts
from decursus.report.stay import effects, lists, model_charts, phylograms, selection_charts
from decursus.report.stay.words import summarise, term_name
from decursus.report.view import Report
from decursus.report.words.summary import Summary
from decursus.stay.results import StayFit, StayResults

CHARTS = (model_charts.curves, model_charts.calibration)
CHARTS_OF_A_FIT = (
    effects.chart,
    model_charts.forest,
    model_charts.shapes,
    selection_charts.front,
    selection_charts.sizes,
    selection_charts.methods,
    selection_charts.frequencies,
    lists.dominance,
    phylograms.phylograms,
)


class StayReport(Report):
    shown: StayResults

    @cached_property
    def summary(self) -> Summary:
        return summarise(self.shown)

    @cached_property
    def charts(self) -> dict[str, Chart]:
        record = self.shown
        drawn = [draw(record) for draw in CHARTS]
        if isinstance(record, StayFit):
            drawn += [draw(record) for draw in CHARTS_OF_A_FIT]
        return dict(
            chain(*drawn, shared.subgroups(record, "c_index"), shared.drift(record), evidence_charts(record))
        )

    @cached_property
    def html(self) -> str:
        return self._page(
            "stay/templates/report.html",
            term_name=term_name,
            inseparable=effects.inseparable,
            kept_by=lists.kept_by,
        )
