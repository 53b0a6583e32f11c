"""What a standard layout gives, and how the catalogue describes one."""

from collections.abc import Callable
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
class StandardLayout:
    read: Callable[[Layout, RiskStudy, bool], LayoutSections]  # the flag asks for outcomes too
    sign: str  # a pattern for the end of a path that only this layout has
    in_hours: bool = True  # or else its times are dates
    sparse_baseline: bool = False  # a baseline column is there only if some subject has a value in it
