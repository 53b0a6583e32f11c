"""A comparison of stay models."""

from decursus.report.comparison import Comparison
from decursus.report.words.comparison import ComparisonWording
from decursus.stay.catalogue import MODELS


class StayComparison(Comparison):
    terms = ComparisonWording(
        kind="length-of-stay",
        row="stay",
        titles=MODELS,
        shown=("c_index", "mae_days", "interval_score"),
        main="c_index",
        extra_heading="Columns",
        extra=lambda model: model.columns,
        methods=lambda results: [],
    )
