"""What a standard layout gives, and how the catalogue describes one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from decursus.study.schema import Layout, Measurements, Prediction, RiskOutcome, RiskStudy, Subjects


@dataclass(frozen=True, eq=False)
class LayoutSections:
    """The sections of an ordinary study, whose tables are frames."""

    measurements: Measurements
    subjects: Subjects
    outcome: RiskOutcome
    prediction: Prediction
    points: pl.DataFrame | None = None
    split: pl.DataFrame | None = None


@dataclass(frozen=True)
class Request:
    outcomes: bool  # whether they are needed
    baseline: Sequence[str] | None  # the columns that a fitted model reads; None while fitting


@dataclass(frozen=True)
class StandardLayout:
    read: Callable[[Layout, RiskStudy, Request], LayoutSections]
    sign: str  # a pattern for the end of a path that only this layout has
    in_hours: bool = True  # or else its times are dates
