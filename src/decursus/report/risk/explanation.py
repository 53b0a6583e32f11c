"""One subject's risk, explained."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import polars as pl

from decursus.report import reasons
from decursus.report.charts.chart import Chart
from decursus.report.explanation import MeasuredExplanation
from decursus.report.risk import patient_charts
from decursus.report.risk.methods import outcome_and_time
from decursus.report.shell import render
from decursus.report.words.numbers import percent
from decursus.risk.results import RiskResults

MOST_RECORDS = 10


@dataclass(frozen=True, repr=False)
class RiskExplanation(MeasuredExplanation):
    run: RiskResults
    risks: pl.DataFrame  # hours, risk, is_prediction
    records: pl.DataFrame  # name, hours, value, effect, text, and ConCare's attention

    @property
    def risk(self) -> float:
        """At the latest prediction."""
        return self.risks["risk"][-1]

    @cached_property
    def charts(self) -> dict[str, Chart]:
        variables, unit = self.shown.variables.to_dicts(), self.run.study.time_unit
        course = patient_charts.course(self.risks.to_dicts(), variables, self.shown.records.to_dicts(), unit)
        return dict(chain(patient_charts.risk_effects(self._reasons), course))

    @cached_property
    def html(self) -> str:
        moving = self.shown.records.filter(pl.col("effect").abs() >= patient_charts.LEAST_EFFECT)
        strongest = moving.sort(pl.col("effect").abs(), descending=True, maintain_order=True).head(
            MOST_RECORDS
        )
        return render(
            "risk/templates/patient.html",
            self.charts,
            page=self.shown,
            r=self.shown.run,
            question=outcome_and_time(self.shown.run.study),
            absent=reasons.not_measured(self._reasons),
            strongest=strongest.to_dicts(),
        )

    def __repr__(self) -> str:
        of = f" of {self.run.study.outcome_name}" if self.run.study.outcome_name else ""
        why = reasons.in_brief(self.shown.variables, "Raising", "Lowering")
        return f"The risk{of} is {percent(self.risk)}. {why}"
