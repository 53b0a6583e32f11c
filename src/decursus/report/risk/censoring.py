"""How censoring was allowed for, in plain words."""

from collections.abc import Iterator

from decursus.evaluation.results import Censoring
from decursus.report.words.numbers import count, counted, listed

NOT_FOLLOWED = (
    "Follow-up of the tested patients gave out before the horizon, so the model could not be scored. "
    "Shorten `within`, or test it on patients who were followed for longer."
)


def in_brief(censoring: Censoring) -> Iterator[str]:
    if censoring.followed and censoring.predictions:
        why = f", which depends on {listed(censoring.depends_on)}" if censoring.depends_on else ""
        yield (
            f"Follow-up of {counted(censoring.predictions, 'tested prediction')} stopped before the "
            f"outcome was known. The figures allow for this censoring{why}."
        )
    yield from left_out(censoring)


def left_out(censoring: Censoring) -> Iterator[str]:
    if censoring.left_out:
        yield (
            f"The figures leave out {counted(censoring.left_out, 'tested prediction')}, as nobody like "
            "them was followed to the horizon."
        )


def methods(censoring: Censoring) -> Iterator[str]:
    if not censoring.followed:
        yield "The tested patients were not followed to the horizon, so performance could not be measured."
        return
    if censoring.predictions:
        yield from _weighting(censoring)
    yield from left_out(censoring)


def _weighting(censoring: Censoring) -> Iterator[str]:
    model = f"a Cox model of censoring on {listed(censoring.depends_on, 8)}"
    source = {
        "kaplan_meier": "the Kaplan-Meier method",
        "cox": model,
        "kaplan_meier_in_bands": f"the Kaplan-Meier method within bands of the score of {model}",
    }[censoring.weights]
    yield (
        f"Of the test predictions, {count(censoring.predictions)} were censored before the horizon. "
        "Performance was therefore measured with inverse probability of censoring weights, estimated in the "
        f"test data by {source}."
    )
    if censoring.weights == "kaplan_meier":
        yield "Observed risks are Aalen-Johansen estimates. Censoring was assumed unrelated to the outcome."
    else:
        yield (
            "Observed risks are Aalen-Johansen estimates in their weighted form. Censoring was assumed "
            "unrelated to the outcome given those terms."
        )
