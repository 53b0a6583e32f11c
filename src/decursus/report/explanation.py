"""One patient's explanation, as frames and as a page. Unlike a report, it holds that patient's data."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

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
