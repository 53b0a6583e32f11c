"""The report of a stay model with measurements."""

from functools import cached_property

from decursus.course.results import CourseResults
from decursus.report.course import charts
from decursus.report.course.words import chance_name, days_name, summarise
from decursus.report.risk import shapes
from decursus.report.view import Report
from decursus.report.words.summary import Summary


class CourseReport(Report):
    shown: CourseResults
    ranking = "c_index"
    drawings = (charts.by_day, charts.calibration)
    drawings_of_a_fit = (charts.importance, shapes.curves, shapes.levels)

    @cached_property
    def summary(self) -> Summary:
        return summarise(self.shown)

    @cached_property
    def html(self) -> str:
        return self._page("course/templates/report.html", chance_name=chance_name, days_name=days_name)
