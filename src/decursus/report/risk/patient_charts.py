"""One patient's risk."""

from collections.abc import Sequence
from math import ceil

from decursus.report.charts.chart import BLUE, GREY, INK, PALE, RED, Chart, Spec
from decursus.report.charts.marks import (
    WIDE,
    Row,
    keyed,
    layered,
    mark,
    number,
    pushes,
    tips,
)
from decursus.report.charts.shared import Named
from decursus.report.words.numbers import unit_for

MOST_PANELS, MOST_POINTS = 8, 600
NOTICEABLE = 0.05  # of the largest effect of any record; smaller ones are drawn as plain dots
PUSHES = {"Raises the risk": (RED, "triangle-up"), "Lowers the risk": (BLUE, "triangle-down")}


def course(
    risks: Sequence[Row], variables: Sequence[Row], records: Sequence[Row], time_unit: str | None
) -> Named:
    """`variables` come largest effect first."""
    if len(risks) == 1 and all(line["kind"] == "baseline" for line in variables):
        return
    shown = [line["name"] for line in variables if line["records"]][:MOST_PANELS]
    series = {name: _thinned([record for record in records if record["name"] == name]) for name in shown}
    risks = risks[:: -ceil(len(risks) / MOST_POINTS)][::-1]  # counted back from the latest
    times = [line["hours"] for part in (risks, *series.values()) for line in part]
    unit, hours = unit_for(max(map(abs, times)), time_unit)
    title = f"{unit.capitalize()} from the start"
    x = number("time", title, domain=[min(times) / hours, max(times) / hours], nice=False, padding=10)
    largest = max((abs(record["effect"] or 0) for record in records), default=0) or 1

    def axis(last: bool) -> Spec:
        return x | {"axis": {"tickCount": 10} | ({} if last else {"title": None, "labels": False})}

    def panel(name: str) -> Spec:
        rows: list[Row] = [
            {"time": record["hours"] / hours, "value": record["value"], "effect": effect and 100 * effect}
            | {"push": list(PUSHES)[(effect or 0) < 0], "size": 25 + 170 * abs(effect or 0) / largest}
            for record in series[name]
            for effect in [record["effect"]]
        ]
        y = number("value", None, zero=False, padding=8) | {"axis": {"tickCount": 3}}
        told = tips(time=f"{title}|.4~r", value="Value|.5~r", effect="Effect on the risk, points|+.2f")
        at = {"x": axis(name == shown[-1]), "y": y}
        looks = {
            "color": keyed("push", {push: colour for push, (colour, _) in PUSHES.items()}),
            "shape": keyed("push", {push: shape for push, (_, shape) in PUSHES.items()}),
            "size": {"field": "size", "type": "quantitative", "scale": None},
        }
        marked = [row for row in rows if abs(row["effect"] or 0) > 100 * NOTICEABLE * largest]
        layers = [
            mark("line", at, color=PALE, strokeWidth=1.5),
            mark("circle", at | {"tooltip": told}, color=GREY, size=20),
            *(
                [mark("point", at | looks | {"tooltip": told}, marked, filled=True, opacity=1)]
                if marked
                else []
            ),
        ]
        return layered(rows, layers, WIDE, 58) | {"title": {"text": name, "fontSize": 12, "limit": WIDE}}

    rows = [{"time": n["hours"] / hours, "risk": n["risk"], "made": n["is_prediction"]} for n in risks]
    made = [row for row in rows if row["made"]]
    at = {"x": axis(not shown), "y": number("risk", None, "~%", domainMin=0)}
    told = tips(time=f"{title}|.4~r", risk="Risk|.1%")
    layers = [
        mark("line", at, color=INK, strokeDash=[4, 3] if len(made) < len(rows) else [1, 0], strokeWidth=1.5),
        mark("circle", at | {"tooltip": told}, opacity=0, size=120),
        mark("circle", at | {"tooltip": told}, made, color=INK, opacity=1, size=60 if len(made) < 60 else 12),
    ]
    drawing = {
        "vconcat": [layered(rows, layers, WIDE, 150) | {"title": "Risk"}, *map(panel, shown)],
        "spacing": 12,
    }
    caption = "Triangles mark the single records that move the latest risk most; the larger, the more."
    if len(made) < len(rows):
        caption = (
            "The dot is the prediction. The dashed line is what the model would have said as the records "
            f"came in; it was not tested at those times. {caption}"
        )
    yield "course", Chart("Risk over time, above the measurements that mattered most", caption, drawing)


def risk_effects(variables: Sequence[Row]) -> Named:
    effects = {
        f"{line['name']} ({line['value']})": 100 * line["effect"] for line in variables if line["effect"]
    }
    if effects:
        caption = (
            "The risk as it stands, less the risk with that input withheld, beside its value. "
            "Effects overlap, so they need not add up."
        )
        drawing = pushes(effects, "Effect on the risk, percentage points", list(PUSHES))
        yield "effects", Chart("What drove the risk", caption, drawing)


def _thinned(records: list[Row]) -> list[Row]:
    """Every so many of a long series, with the records that mattered most."""
    strongest = set(sorted(range(len(records)), key=lambda n: -abs(records[n]["effect"] or 0))[:50])
    step = ceil(len(records) / MOST_POINTS)
    return [record for n, record in enumerate(records) if n % step == 0 or n in strongest]
