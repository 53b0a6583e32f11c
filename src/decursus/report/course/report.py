"""The report of a stay model with measurements."""

from functools import cached_property
from itertools import chain

from decursus.course.results import CourseResults
from decursus.report.charts import shared
from decursus.report.charts.chart import Chart
from decursus.report.course import charts
from decursus.report.course.words import chance_name, days_name, summarise
from decursus.report.evidence.charts import evidence_charts
from decursus.report.view import Report
from decursus.report.words.summary import Summary

CHARTS = (charts.by_day, charts.calibration, charts.importance, shared.drift, evidence_charts)


class CourseReport(Report):
    shown: CourseResults

    @cached_property
    def summary(self) -> Summary:
        return summarise(self.shown)

    @cached_property
    def charts(self) -> dict[str, Chart]:
        return dict(chain(*(draw(self.shown) for draw in CHARTS), shared.subgroups(self.shown, "c_index")))

    @cached_property
    def html(self) -> str:
        return self._page("course/templates/report.html", chance_name=chance_name, days_name=days_name)
