"""One patient's explanation, as frames and as a page. Unlike a report, it holds that patient's data."""

from dataclasses import dataclass

from decursus.report.view import Page


@dataclass(frozen=True, repr=False)
class Explanation(Page):
    id: str
    warnings: list[str]
