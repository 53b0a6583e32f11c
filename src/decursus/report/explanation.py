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

    @cached_property
    def shown(self) -> Self:
        """With labels in place of names, for the page and its charts."""
        return Labels(self.run.study.labels).applied(self)
