"""A points score as it is printed. The card is the whole model."""

from collections.abc import Iterator
from typing import Any

from decursus.cohort.cohort import Cohort
from decursus.cohort.inputs import input_names, shown_levels
from decursus.cohort.risk_data import RiskData
from decursus.learners.ensemble import RiskModel
from decursus.learners.score.conditions import SUMMARIES, Condition
from decursus.learners.score.learner import PointsScore
from decursus.risk.results import Card, CardItem, CardTotal


def card_of(model: RiskModel, data: RiskData) -> dict[str, Card]:
    """The results' `card` field, if the model is a points score."""
    if "points" not in model.members:
        return {}
    score: PointsScore = model.members["points"][0]
    lines = sorted(zip(score.conditions, score.points, strict=True), key=lambda line: line[0])
    risks = model.risks_of_curves(model.intervals.curves(score.logits_by_total))
    card = Card(
        items=[CardItem(**_in_words(condition, data), points=points) for condition, points in lines],
        horizons=data.horizon_names,
        totals=[CardTotal(total=total, risks=own) for total, own in enumerate(risks, score.lowest_total)],
    )
    return {"card": card}


def cutoffs_of(model: RiskModel, cohort: Cohort) -> Iterator[tuple[int, float]]:
    """Each cut-off of a points score, after the place of its input. Other models have none."""
    count = len(cohort.variables)
    for score in model.members.get("points", []):
        for place, test, values in score.conditions:
            if test in ("at least", "below"):
                at = place - count * len(SUMMARIES)
                yield (count + at if at >= 0 else place // len(SUMMARIES)), values[0]


def _in_words(condition: Condition, data: RiskData) -> dict[str, Any]:
    place, test, values = condition
    count = len(data.cohort.variables)
    asked: dict[str, Any] = {"test": test, "value": values[0]} if values else {"test": test}
    if (at := place - count * len(SUMMARIES)) >= 0:
        if levels := shown_levels(data.cohort, at):
            level = levels[int(values[0])]
            asked = {"test": "starts with" if level.endswith("*") else "is", "value": level.removesuffix("*")}
        return {"column": input_names(data.cohort)[count + at], "reads": "baseline"} | asked
    series, reads = data.vocabulary.series[place // len(SUMMARIES)], list(SUMMARIES)[place % len(SUMMARIES)]
    name = series.name.removesuffix(f" = {series.text}") if series.kind == "indicator" else series.name
    if (
        series.kind == "indicator" and values
    ):  # it is 1 where the result is its text, and 0 where it is another
        if reads != "latest":
            reads = "any" if (test == "at least") == (reads == "highest") else "every"
        if test == "at least":
            asked = {"test": "is", "value": series.text}
        else:
            asked = {"test": "is" if series.opposite else "is not", "value": series.opposite or series.text}
    return {"column": name, "reads": reads if values else "any"} | asked
