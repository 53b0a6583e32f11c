"""A comparison of risk models."""

from decursus.learners.catalogue import MODELS
from decursus.report.comparison import Comparison
from decursus.report.risk import censoring
from decursus.report.words.comparison import ComparisonWording
from decursus.report.words.numbers import listed
from decursus.results.comparison import ComparisonResults


def _methods(results: ComparisonResults) -> list[str]:
    sentences = list(censoring.methods(results.censoring)) if results.censoring else []
    if grid := next((model.grid for model in results.models.values() if model.grid), None):
        sizes = listed(dict.fromkeys(f"{point.hidden:g}" for point in grid))
        rates = listed(dict.fromkeys(f"{point.learning_rate:g}" for point in grid))
        sentences.append(
            f"Each network's hidden size ({sizes}) and learning rate ({rates}) were chosen by the loss on "
            "patients set aside from each training part."
        )
        if "concare" in results.models:
            sentences.append("ConCare itself kept the study's settings.")
    if "mca-rnn" in results.models:
        sentences.append("MCA-RNN was reconstructed from the abstract of Lee et al. (ICDM 2018).")
    return sentences


class RiskComparison(Comparison):
    terms = ComparisonWording(
        kind="risk",
        row="prediction",
        titles={name: model.title for name, model in MODELS.items()},
        shown=("auroc", "auprc", "min_se_ppv"),
        main="auprc",
        extra_heading="Search, s",
        extra=lambda model: model.search_seconds or None,
        methods=_methods,
    )
