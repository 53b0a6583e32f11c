"""What is left of one stay, explained."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from decursus.course.results import CourseResults
from decursus.report import reasons
from decursus.report.charts.chart import Chart
from decursus.report.charts.marks import WIDE, lines, number, pushes
from decursus.report.course.words import chance_name
from decursus.report.explanation import MeasuredExplanation
from decursus.report.shell import render
from decursus.report.words.numbers import short, tenths

_MOST_POINTS = 300
_LEAST_DAYS = 0.01


@dataclass(frozen=True, repr=False)
class CourseExplanation(MeasuredExplanation):
    run: CourseResults
    predictions: pl.DataFrame  # as `predict` gives them
    curve: pl.DataFrame  # days, still_in, usual_still_in: from the latest prediction

    @property
    def days(self) -> dict[str, Any]:
        """The latest prediction."""
        return self.predictions.row(-1, named=True)

    @cached_property
    def charts(self) -> dict[str, Chart]:
        x, curve = number("x", "Days since admission", nice=False, zero=False), self.curve
        series = {"This patient": "still_in", "Others who stayed this long": "usual_still_in"}
        drawing = lines(
            {name: (curve["days"].to_list(), curve[key].to_list()) for name, key in series.items()},
            x,
            number("y", "Chance", ".0%", domain=[0, 1]),
            width=WIDE,
            interpolate="step-after" if curve.height < 60 else "linear",
        )
        charts = {
            "discharge_curve": Chart("The chance of being still in", "From the latest prediction.", drawing)
        }
        made = self.predictions.reverse().gather_every(1 + self.predictions.height // _MOST_POINTS).reverse()
        if made.height > 1:
            series = {"Median": "median_days", "Low end": "low_days", "High end": "high_days"}
            so_far = made["days_so_far"]
            left = {name: (so_far.to_list(), (made[key] - so_far).to_list()) for name, key in series.items()}
            drawing = lines(left, x, number("y", "Days left", domainMin=0), width=WIDE)
            charts["course"] = Chart("The days left, as the stay went on", "With their 80% range.", drawing)
        if effects := reasons.of_values(self._reasons, _LEAST_DAYS):
            drawing = pushes(effects, "Effect on the days left", ["Lengthens the stay", "Shortens the stay"])
            caption = f"The expected time left, {reasons.CAPTION}"
            charts["effects"] = Chart("What drove the latest prediction", caption, drawing)
        return charts

    @cached_property
    def html(self) -> str:
        chances = {
            chance_name(name).capitalize(): chance
            for name, chance in self.days.items()
            if name.startswith("left_") or name == "death"
        }
        return render(
            "course/templates/patient.html",
            self.charts,
            page=self.shown,
            r=self.shown.run,
            chances=chances,
            absent=reasons.not_measured(self._reasons),
        )

    def __repr__(self) -> str:
        days = self.days
        text = f"After {short(days['days_so_far'])} days, {tenths(days['remaining_days'])} more are expected."
        return f"{text} {reasons.in_brief(self.shown.variables, 'Lengthening', 'Shortening')}"
