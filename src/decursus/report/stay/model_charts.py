"""How well a stay model did, and what each of its columns does."""

from decursus.report.charts.chart import BLUE, GREY, SERIES, Chart, Spec
from decursus.report.charts.marks import (
    Row,
    diagonal,
    guide,
    hover,
    keyed,
    layered,
    mark,
    named,
    number,
    tips,
    whiskers,
    wrapped,
)
from decursus.report.charts.shared import Named
from decursus.report.stay.words import term_name
from decursus.report.words.numbers import fixed
from decursus.stay.explain.results import HazardRatio, Shape
from decursus.stay.results import StayFit, StayResults

MOST_TERMS, MOST_SHAPES = 36, 12
WIDEST_RATIO = 20  # an interval that reaches further is cut at the edge, or it would flatten the rest


def curves(results: StayResults) -> Named:
    groups = results.curves
    rows = [
        {"group": group.group, "kind": kind, "day": day, "share": share}
        for group in groups
        for kind, shares in (("Observed", group.observed), ("Predicted", group.predicted))
        for day, share in zip(group.days, shares, strict=True)
    ]
    if not rows:
        return
    at = {
        "x": number("day", "Days since admission"),
        "y": number("share", "Still in hospital", ".0%", domain=[0, 1]),
    }
    legend = {"direction": "vertical", "symbolStrokeWidth": 2}
    looks = {
        "color": keyed("group", dict(zip((g.group for g in groups), SERIES, strict=False)), legend=legend),
        "strokeDash": keyed("kind", {"Observed": [1, 0], "Predicted": [4, 3]}, legend=legend),
    }
    told = tips(group="Group", kind="Line", day="Day|.3~r", share="Still in|.1%")
    drawing = layered(
        rows, [mark("line", at | looks, interpolate="step-after"), hover(at | {"tooltip": told})]
    )
    caption = "The tested stays, grouped by predicted length. Each dashed line should follow its solid one."
    yield "discharge_curves", Chart("Discharge curves", caption, drawing)


def calibration(results: StayResults) -> Named:
    if not (groups := results.calibration):
        return
    top = 1.05 * max(max(group.predicted_days, group.observed_days) for group in groups)
    rows = [group.to_json() for group in groups]
    encoding = {
        "x": number("predicted_days", "Predicted days", domain=[0, top], nice=False),
        "y": number("observed_days", "Observed days", domain=[0, top], nice=False),
        "tooltip": tips(predicted_days="Predicted|.1f", observed_days="Observed|.1f", stays="Stays|,d"),
    }
    drawing = layered(rows, [diagonal(0, top), mark("circle", encoding, color=BLUE, size=60, opacity=1)])
    caption = "Mean stay by tenth of the prediction, allowing for running stays. On the diagonal is ideal."
    if any(group.until_day for group in groups):
        caption += " Both sides count days only as far as that tenth's stays were followed."
    yield "calibration", Chart("Calibration in days", caption, drawing)


def _clearest(lines: list[HazardRatio]) -> list[list[HazardRatio]]:
    """By column and in order of their ratio: as many of each column's clearest terms as there is room for."""
    columns: dict[str, list[HazardRatio]] = {line.column: [] for line in lines}
    for line in sorted(lines, key=lambda line: line.p or 0):
        columns[line.column].append(line)
    each = MOST_TERMS
    while each > 1 and sum(min(len(own), each) for own in columns.values()) > MOST_TERMS:
        each -= 1
    return [sorted(own[:each], key=lambda line: line.hazard_ratio or 0) for own in columns.values()][
        :MOST_TERMS
    ]


def forest(results: StayFit) -> Named:
    lines = [line for line in results.hazard_ratios if line.hazard_ratio and line.low]
    if not lines:
        return
    rows: list[Row] = [
        {
            "name": term_name(line),
            "shaded": place % 2 == 0,
            "value": line.hazard_ratio,
            "low": line.low,
            "high": line.high or WIDEST_RATIO,
            "ratio": f"{fixed(line.hazard_ratio)} ({fixed(line.low)} to {fixed(line.high)})",
        }
        for place, own in enumerate(_clearest(lines))
        for line in own
    ]
    low = max(min(0.9, *(row["low"] for row in rows)), 1 / WIDEST_RATIO)
    high = min(max(1.1, *(row["high"] for row in rows)), WIDEST_RATIO)
    ticks = (
        (0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20)
        if high / low > 5
        else (0.4, 0.5, 0.67, 0.8, 1, 1.25, 1.5, 2, 3)
    )
    x = number("value", "Hazard ratio: slower discharge to the left of 1, faster to the right")
    x |= {"scale": {"type": "log", "domain": [low, high], "nice": False, "padding": 8}}
    x |= {"axis": {"values": ticks, "format": "~g"}}
    told = tips(name="Term", ratio="Hazard ratio")
    drawing = whiskers(rows, x, told, [guide("x", 1)], width=560)
    shade = {"condition": {"test": "datum.shaded", "value": 0.07}, "value": 0}
    drawing["layer"].insert(0, mark("rect", {"y": named(), "opacity": shade}, color=GREY, aria=False))
    caption = (
        "For discharge alive, with 95% intervals. "
        + (
            "They come from fitting the chosen columns again on held-out stays, so the search does not "
            "flatter them."
            if results.hazard_ratio_source == "held_out"
            else "They come from the stays that chose the columns, so the intervals are too narrow."
        )
        + " That is an ordinary Cox fit, without the curves and shrinkage of the model that predicts."
    )
    if len(rows) < len(lines):
        caption += f" Each column's clearest terms are drawn: {len(rows)} of {len(lines)}."
    yield "hazard_ratios", Chart("Hazard ratios", caption, drawing)


def shapes(results: StayFit) -> Named:
    def panel(shape: Shape) -> Spec:
        rows = [
            {"x": x, "days": days, "ratio": ratio}
            for x, days, ratio in zip(shape.x, shape.days, shape.hazard_ratio, strict=True)
        ]
        at = {
            "x": number("x", None, zero=False, nice=False),
            "y": number("days", "Expected days", zero=False),
        }
        told = tips(x="Value|.4~r", days="Expected days|.2f", ratio="Hazard ratio|.2f")
        layers = [mark("line", at, color=BLUE, interpolate="monotone"), hover(at | {"tooltip": told})]
        return layered(rows, layers, 245, 130) | {"title": {"text": wrapped(shape.column, 34)}}

    if panels := [panel(shape) for shape in results.shapes[:MOST_SHAPES]]:
        drawing = {"concat": panels, "columns": 3, "resolve": {"scale": {"y": "shared"}}}
        caption = "The mean expected stay if everyone had each value, with their other columns as they are."
        yield "shapes", Chart("The shape of each number's effect", caption, drawing)
