"""One patient's risk."""

from calendar import timegm
from collections.abc import Callable, Sequence
from datetime import date
from math import ceil

import polars as pl

from decursus.report import reasons
from decursus.report.charts.chart import BLUE, GREY, INK, PALE, RED, Chart, Spec
from decursus.report.charts.marks import (
    ROW,
    WIDE,
    Row,
    keyed,
    layered,
    mark,
    named,
    number,
    pushes,
    tips,
)
from decursus.report.charts.shared import Named
from decursus.report.words.numbers import clock, unit_for

MOST_PANELS, MOST_POINTS = 8, 600
LEAST_EFFECT = 0.0005  # in risk; a smaller one is not listed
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
    x, place = _time_axis([line for part in (risks, *series.values()) for line in part], time_unit)
    largest = max((abs(record["effect"] or 0) for record in records), default=0) or 1

    def axis(last: bool) -> Spec:
        return x | {"axis": x["axis"] | ({} if last else {"title": None, "labels": False})}

    def panel(name: str) -> Spec:
        rows: list[Row] = [
            {"time": place(record), "when": clock(record["time"]), "value": record["value"]}
            | {"text": record["text"], "effect": effect and 100 * effect}
            | {"push": list(PUSHES)[(effect or 0) < 0], "size": 25 + 170 * abs(effect or 0) / largest}
            for record in series[name]
            for effect in [record["effect"]]
        ]
        y = number("value", None, zero=False, padding=8) | {"axis": {"tickCount": 3}}
        height = 58
        if numbers := [row for row in rows if row["value"] is not None]:
            rows = numbers
        else:
            y, height = named("text"), max(ROW * len({row["text"] for row in rows}), 30)
        told = tips(when="Time", text="Value", effect="Effect on the risk, points|+.2f")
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
        return layered(rows, layers, WIDE, height) | {"title": {"text": name, "fontSize": 12}}

    rows = [
        {"time": place(n), "when": clock(n["time"]), "risk": n["risk"], "made": n["is_prediction"]}
        for n in risks
    ]
    made = [row for row in rows if row["made"]]
    at = {"x": axis(not shown), "y": number("risk", None, "~%", domainMin=0)}
    told = tips(when="Time", risk="Risk|.1%")
    layers = [
        mark("line", at, color=INK, strokeDash=[4, 3] if len(made) < len(rows) else [1, 0], strokeWidth=1.5),
        mark("circle", at | {"tooltip": told}, opacity=0, size=120),
        mark("circle", at | {"tooltip": told}, made, color=INK, opacity=1, size=60 if len(made) < 60 else 12),
    ]
    drawing = {
        "vconcat": [layered(rows, layers, WIDE, 150) | {"title": "Risk"}, *map(panel, shown)],
        "spacing": 12,
        "resolve": {"scale": {"x": "shared"}},
    }
    caption = (
        "Triangles mark the records that move the latest risk most, against a usual value in their place."
    )
    if len(made) < len(rows):
        caption = (
            "The dot is the prediction. The dashed line is what the model would have said as the records "
            f"came in; it was not tested at those times. {caption}"
        )
    yield "course", Chart("Risk over time, above the measurements that mattered most", caption, drawing)


def risk_effects(variables: pl.DataFrame) -> Named:
    if effects := {name: 100 * one for name, one in reasons.of_values(variables, LEAST_EFFECT).items()}:
        drawing = pushes(effects, "Effect on the risk, percentage points", list(PUSHES))
        yield "effects", Chart("What drove the risk", f"The risk as it stands, {reasons.CAPTION}", drawing)


def _time_axis(rows: Sequence[Row], time_unit: str | None) -> tuple[Spec, Callable[[Row], float]]:
    """The channel, and a row's place on it: by its date if it has one, or else from the start."""
    hours = [row["hours"] for row in rows]
    unit, hours_in_unit = unit_for(max(map(abs, hours)), time_unit)
    is_dated = isinstance(rows[0]["time"], date)

    def place(row: Row) -> float:
        if not isinstance(when := row["time"], date):
            return row["hours"] / hours_in_unit
        return 1000 * timegm(when.timetuple())  # as if in UTC, so that no reader's zone moves the clock

    x = number("time", f"{unit.capitalize()} from the start", zero=False, nice=False, padding=10)
    if not is_dated:
        return x | {"axis": {"tickCount": 10}}, place
    style = "%-d %b %H:%M" if max(hours) - min(hours) <= 120 else "%-d %b %Y"
    axis = {"format": style, "tickCount": 6, "labelSeparation": 12, "labelFlush": False}
    return x | {
        "type": "temporal",
        "title": None,
        "scale": {"type": "utc", "padding": 10},
        "axis": axis,
    }, place


def _thinned(records: list[Row]) -> list[Row]:
    """Every so many of a long series, with the records that mattered most."""
    strongest = set(sorted(range(len(records)), key=lambda n: -abs(records[n]["effect"] or 0))[:50])
    step = ceil(len(records) / MOST_POINTS)
    return [record for n, record in enumerate(records) if n % step == 0 or n in strongest]
