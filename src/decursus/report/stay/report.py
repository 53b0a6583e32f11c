"""The report of a stay model."""

from functools import cached_property

from decursus.report.stay import effects, lists, model_charts, phylograms, selection_charts
from decursus.report.stay.words import summarise, term_name
from decursus.report.view import Report
from decursus.report.words.summary import Summary
from decursus.stay.results import StayResults


class StayReport(Report):
    shown: StayResults
    ranking = "c_index"
    drawings = (model_charts.curves, model_charts.calibration)
    drawings_of_a_fit = (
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

    @cached_property
    def summary(self) -> Summary:
        return summarise(self.shown)

    @cached_property
    def html(self) -> str:
        return self._page(
            "stay/templates/report.html",
            term_name=term_name,
            inseparable=effects.inseparable,
            kept_by=lists.kept_by,
        )
