"""One admission's length of stay, explained."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import chain

import polars as pl

from decursus.report.charts.chart import Chart
from decursus.report.explanation import Explanation
from decursus.report.shell import render
from decursus.report.stay import patient_charts
from decursus.report.stay.effects import shared_with
from decursus.report.words.numbers import listed, signed, tenths
from decursus.stay.explain.results import TOGETHER
from decursus.stay.results import StayFit, StayResults

_CURVE_ENDS = 0.02  # the chance of being still in; a long tail would squeeze the days that matter


@dataclass(frozen=True, repr=False)
class StayExplanation(Explanation):
    run: StayResults
    days: dict[str, float | None]  # expected_days, median_days, low_days, high_days, typical_days
    curve: pl.DataFrame  # days, still_in, discharged, died, typical_still_in
    effects: pl.DataFrame  # column, value, days, usual; largest effect first
    time: datetime | float | None = None  # of the prediction, for a stay under way

    @property
    def cautions(self) -> list[str]:
        fit = self.run if isinstance(self.run, StayFit) else None
        return self.warnings + [
            f"The effect of {column} cannot be told apart from that of {listed(twins, 3)}."
            for column, value in self._largest(self.effects)["column", "value"].rows()
            if fit and (twins := shared_with(fit, column, value))
        ]

    @staticmethod
    def _largest(effects: pl.DataFrame) -> pl.DataFrame:
        return effects.filter(pl.col("days").abs() >= 0.05, pl.col("column") != TOGETHER).head(3)

    @cached_property
    def charts(self) -> dict[str, Chart]:
        is_likely = pl.max_horizontal("still_in", "typical_still_in").shift(fill_value=1) > _CURVE_ENDS
        curve = self.curve.filter(is_likely).to_dict(as_series=False)
        return dict(
            chain(patient_charts.discharge(curve), patient_charts.stay_effects(self.shown.effects.to_dicts()))
        )

    @cached_property
    def html(self) -> str:
        return render("stay/templates/patient.html", self.charts, page=self.shown, r=self.shown.run)

    def __repr__(self) -> str:
        text = (
            f"The expected stay is {tenths(self.days['expected_days'])} days, against "
            f"{tenths(self.days['typical_days'])} for a usual admission."
        )
        if "days_so_far" in self.days:
            text = (
                f"After {tenths(self.days['days_so_far'])} days, {tenths(self.days['remaining_days'])} more "
                f"are expected. {text.removesuffix('.')} that has lasted as long."
            )
        moving = self._largest(self.shown.effects)
        largest = [f"{line['column']} ({signed(line['days'], 1)})" for line in moving.to_dicts()]
        return f"{text} The largest effects, in days: {listed(largest)}." if largest else text
