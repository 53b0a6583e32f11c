"""One patient's explanation, as frames and as a page. Unlike a report, it holds that patient's data."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import polars as pl

from decursus.report.charts import patient
from decursus.report.charts.chart import Chart
from decursus.report.risk.methods import outcome_and_time
from decursus.report.shell import render
from decursus.report.view import Page
from decursus.report.words.numbers import listed, percent, signed, tenths
from decursus.report.words.summary import Results

MOST_RECORDS = 10


@dataclass(frozen=True, repr=False)
class Explanation(Page):
    id: str
    results: Results  # of the run
    warnings: list[str]

    def _page(self, **context: object) -> str:
        return render(
            f"patient_{self.results['task']}.html", self.charts, page=self, r=self.results, **context
        )


@dataclass(frozen=True, repr=False)
class RiskExplanation(Explanation):
    risks: pl.DataFrame  # hours, risk, is_prediction
    variables: pl.DataFrame  # name, kind, value, records, effect; largest effect first
    records: pl.DataFrame  # name, hours, value, effect, and ConCare's attention

    @property
    def risk(self) -> float:
        """At the latest prediction."""
        return self.risks["risk"][-1]

    @cached_property
    def charts(self) -> dict[str, Chart]:
        variables, unit = self.variables.to_dicts(), self.results["study"].get("time_unit")
        course = patient.course(self.risks.to_dicts(), variables, self.records.to_dicts(), unit)
        return dict(chain(patient.risk_effects(variables), course))

    @cached_property
    def html(self) -> str:
        moving = self.records.filter(pl.col("effect") != 0)
        strongest = moving.sort(pl.col("effect").abs(), descending=True, maintain_order=True).head(
            MOST_RECORDS
        )
        return self._page(question=outcome_and_time(self.results), strongest=strongest.to_dicts())

    def __repr__(self) -> str:
        sentences = [f"The risk is {percent(self.risk)}."]
        for verb, sign in (("Raising", 1), ("Lowering", -1)):
            if names := self.variables.head(5).filter(sign * pl.col("effect") > 0)["name"].to_list()[:3]:
                sentences.append(f"{verb} it most: {listed(names)}.")
        return " ".join(sentences)


@dataclass(frozen=True, repr=False)
class StayExplanation(Explanation):
    days: dict[str, float | None]  # expected_days, median_days, low_days, high_days, typical_days
    curve: pl.DataFrame  # days, still_in, discharged, died, typical_still_in
    effects: pl.DataFrame  # column, value, days; largest effect first

    @cached_property
    def charts(self) -> dict[str, Chart]:
        curve = self.curve.to_dict(as_series=False)
        return dict(chain(patient.discharge(curve), patient.stay_effects(self.effects.to_dicts())))

    @cached_property
    def html(self) -> str:
        return self._page()

    def __repr__(self) -> str:
        text = (
            f"The expected stay is {tenths(self.days['expected_days'])} days, against "
            f"{tenths(self.days['typical_days'])} for a typical admission."
        )
        largest = [
            f"{line['column']} ({signed(line['days'], 1)})" for line in self.effects.head(3).to_dicts()
        ]
        return text + f" The largest effects, in days: {listed(largest)}." * bool(largest)
