"""The answer that a report opens with, and the sentences that both tasks share."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from decursus.evaluation.results import Estimates
from decursus.report.words.metrics import METRICS
from decursus.report.words.numbers import counted, fixed, listed, score, tenths
from decursus.results.common import External, Origin, Results, Shifts

FEWEST_EVENTS = 10


@dataclass(frozen=True)
class Summary:
    question: str
    headline: str
    parts: dict[str, list[str]]  # heading to sentences
    methods: str


def opening(
    results: Results,
    quality: Iterable[str],
    for_whom: Iterable[str],
    drivers: Iterable[str],
    careful: Iterable[str],
) -> dict[str, list[str]]:
    """The parts of a `Summary`. A validation says what has shifted in place of `drivers`."""
    parts = {"How good it is": list(quality), "For whom": list(for_whom)}
    parts |= (
        {"What has shifted": shifts(results)}
        if isinstance(results, External)
        else {"What drives it": list(drivers)}
    )
    return {heading: lines for heading, lines in (parts | {"Be careful": list(careful)}).items() if lines}


def value_of(metrics: Estimates, name: str) -> float | None:
    return metrics[name].value if name in metrics else None


def is_unseen(results: Results) -> bool:
    """Whether the figures are known to come from patients whom the model did not learn from."""
    return not isinstance(results, External) or results.unseen


def headline(results: Results, metric: str, claim: str) -> str:
    """`claim` has places for which rows were `tested`, and how `often` a pair is ranked rightly.

    Thin evidence makes no claim.
    """
    tested = "it had not seen" if is_unseen(results) else "of this cohort"
    ranking, testing = results.metrics.get(metric), results.events.testing
    if ranking is None or ranking.value is None or testing is None:
        return "Nothing could be scored, so how good this model is remains unknown."
    if testing.events < FEWEST_EVENTS or ranking.low is None or ranking.high is None:
        events = "events" if isinstance(results, External) else "held-out events"
        return f"There were too few {events} to say how good this model is."
    if ranking.low <= 0.5:
        return f"On patients {tested}, the model could not be shown to do better than chance."
    value, low, high = (
        fixed(100 * end, int(end >= 0.995)) for end in (ranking.value, ranking.low, ranking.high)
    )
    doubt = "" if testing.enough else f" With so few events, the truth may be anywhere from {low} to {high}."
    return claim.format(tested=tested, often=f"{value} times in 100") + doubt


def subgroup_range(results: Results, metric: str) -> Iterator[str]:
    lines = results.subgroups
    judged = [line for line in lines if not line.too_small and value_of(line.metrics, metric) is not None]
    if len(judged) > 1:
        worst, *_, best = sorted(judged, key=lambda line: line.metrics[metric].value or 0)
        low, high = (
            f"{score(value_of(line.metrics, metric))} ({line.column}: {line.level})" for line in (worst, best)
        )
        yield f"Across subgroups, {METRICS[metric].label} runs from {low} to {high}."
    if not lines:
        yield "No subgroups were examined, so it may work less well for some groups than for others."
    elif small := sum(line.too_small for line in lines):
        yield f"{small} of the {len(lines)} subgroups had too few events to judge."


def against_development(results: Results, metric: str) -> Iterator[str]:
    if isinstance(results, External) and (then := value_of(results.development.metrics, metric)) is not None:
        yield f"Its {METRICS[metric].label} was {score(then)} where it was developed."


def shifts(results: Shifts) -> list[str]:
    if names := [line.name for line in results.drift if line.shifted]:
        return [f"These differ clearly from the data that the model learned from: {listed(names, 8)}."]
    return ["No input differs clearly from the data that the model learned from."]


def cautions(results: Results) -> Iterator[str]:
    training, testing = results.events.training, results.events.testing
    if testing and not testing.enough:
        yield (
            f"It was tested on only {counted(testing.events, 'event')}, where {testing.wanted} or more "
            "are advised. Read the intervals, not the single figures."
        )
    if training and not training.enough:
        size = f"{tenths(training.events_per_parameter)} events for each input"
        if riley := training.riley:
            size = f"{riley.patients:,}, where Riley's criteria ask for {riley.needed:,}"
        yield f"It learned from few patients for its size ({size}), so a new sample may change it."
    yield from results.warnings[:2]
    if len(results.warnings) > 2:
        yield f"The other {len(results.warnings) - 2} warnings are listed under Notices."
    if results.validation.kind in ("test", "folds") and not results.sites:
        yield "It was tested on patients from the same source and period. Test it again before use elsewhere."
    if isinstance(results, External):
        if results.development.simulated:
            yield "The model learned from simulated data."
        if not results.unseen:
            yield (
                "The dates do not rule out that the model learned from some of these patients. If it did, "
                "these figures are too good."
            )
    else:
        yield "What the model relies on need not be what causes the outcome."


def software(results: Origin) -> str:
    return f"Analyses used decursus {results.provenance.version} with seed {results.provenance.seed}."
