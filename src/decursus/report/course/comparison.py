"""A comparison of stay models with measurements."""

from decursus.learners.catalogue import MODELS
from decursus.report.comparison import Comparison
from decursus.report.words.comparison import ComparisonWording
from decursus.report.words.summary import value_of

_METHODS = (
    "Each model predicted the days left, with its default settings except for those that the study gave."
)


class CourseComparison(Comparison):
    terms = ComparisonWording(
        kind="length-of-stay",
        row="prediction",
        titles={name: model.title for name, model in MODELS.items()},
        shown=("c_index", "mae_days", "interval_score"),
        main="c_index",
        extra_heading="In range, %",
        extra=lambda model: 100 * (value_of(model.metrics, "coverage") or 0),
        methods=lambda results: [_METHODS],
    )
