"""One patient's explanation, as frames and as a page. Unlike a report, it holds that patient's data."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import polars as pl

from decursus.report import reasons
from decursus.report.labels import Labels
from decursus.report.view import Page
from decursus.results.common import Results


@dataclass(frozen=True, repr=False)
class Explanation(Page):
    id: str
    warnings: list[str]
    run: Results

    @property
    def cautions(self) -> list[str]:
        """For the top of the page."""
        return self.warnings

    @cached_property
    def shown(self) -> Self:
        """With labels in place of names, for the page and its charts."""
        return self.labels.applied(self)

    @cached_property
    def labels(self) -> Labels:
        return Labels(self.run.study.labels)


@dataclass(frozen=True, repr=False)
class MeasuredExplanation(Explanation):
    """Of a model that reads measurements."""

    # name, kind, value, records, effect, usual, reason, stands_out; largest effect first
    variables: pl.DataFrame = field(kw_only=True)
    if_usual: float = field(kw_only=True)  # the risk, or the days left, with every input usual

    @property
    def cautions(self) -> list[str]:
        return [*reasons.cautions(self.variables), *self.warnings]

    @cached_property
    def _reasons(self) -> pl.DataFrame:
        return reasons.labelled(self.variables, self.labels)
