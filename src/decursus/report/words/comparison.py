"""A comparison's results in plain words."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from decursus.report.words.metrics import METRICS
from decursus.report.words.numbers import count, counted, listed, side_of_zero
from decursus.report.words.summary import software, value_of
from decursus.results.comparison import ComparedModel, ComparisonResults


class ComparisonWording(NamedTuple):
    """How one task's comparison is put."""

    kind: str  # in "a comparison of ... models"
    row: str  # what one held-out row is
    titles: Mapping[str, str]  # by model
    shown: tuple[str, ...]  # metrics
    main: str  # the metric that ranks the models
    extra_heading: str
    extra: Callable[[ComparedModel], float | None]
    methods: Callable[[ComparisonResults], list[str]]


LOWER_IS_BETTER = ("mae_days", "interval_score")
BETTER, UNCLEAR, WORSE = "Better", "Not clearly different", "Worse"


def ranked(results: ComparisonResults, main: str) -> list[str]:
    """Best first, by the main metric."""
    models = results.models
    return sorted(models, key=lambda name: -(value_of(models[name].metrics, main) or 0))


def verdict(model: ComparedModel, metric: str) -> str:
    """Against the reference, by whether the paired interval leaves out zero."""
    difference = model.difference.get(metric)
    if not difference or not (side := side_of_zero(difference)):
        return UNCLEAR
    return BETTER if (side > 0) != (metric in LOWER_IS_BETTER) else WORSE


def headline(results: ComparisonResults, main: str) -> str:
    models, reference = results.models, results.reference
    metric, best = METRICS[main], ranked(results, main)[0]
    if (value := value_of(models[best].metrics, main)) is None:
        return "The held-out patients have too few events, or too little follow-up, to compare the models."
    if len(models) == 1:
        return f"`{best}` has {metric.label} {metric.style(value)}."
    sentences = [f"`{best}` has the highest {metric.label}, {metric.style(value)}."]
    others = [name for name in ranked(results, main) if name != reference]
    phrases = {WORSE: "is clearly ahead of", BETTER: "is clearly behind", UNCLEAR: "cannot be told from"}
    for kind, phrase in phrases.items():
        if names := [f"`{name}`" for name in others if verdict(models[name], main) == kind]:
            subject = "It" if sentences[1:] or best == reference else f"`{reference}`"
            sentences.append(f"{subject} {phrase} {listed(names, 5)}.")
    return " ".join(sentences)


def caption(results: ComparisonResults, row: str) -> str:
    text = (
        f"{counted(results.tested.rows, row)} of {counted(results.tested.patients, 'patient')}, from "
        f"{results.validation.description}. Intervals are 95%."
    )
    if horizons := results.models[results.reference].horizons:
        text += f" These figures are for {next(iter(horizons))}; results.json has the other horizons."
    if results.censoring:
        text += " The figures allow for censoring."
    if results.study.outcome_name:
        text = f"The outcome is {results.study.outcome_name}. {text}"
    return f"{text} The data are simulated." if results.simulated else text


def cautions(results: ComparisonResults) -> Iterator[str]:
    if (testing := results.events.testing) and not testing.enough:
        yield (
            f"The models were tested on only {count(testing.events)} events, where {testing.wanted} or "
            "more are advised, so their order may be chance."
        )
    if len(results.models) > 2:
        yield (
            "The intervals allow neither for the number of comparisons nor for the luck of training, "
            "and the best of many flatters itself."
        )
    yield from results.warnings


def methods(results: ComparisonResults, terms: ComparisonWording) -> Iterator[str]:
    yield f"All models had the same training and test patients, by {results.validation.description}."
    yield from terms.methods(results)
    yield (
        "Intervals are percentiles over resamples of whole patients, and differences were taken on the same "
        "resamples. Times are CPU time, summed over all fits."
    )
    yield software(results)
