"""The few kinds of drawing that charts are made of.

Users' names go into data values only. Vega-Lite builds expressions from field names and axis titles.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from textwrap import wrap
from typing import Any

from decursus.report.charts.chart import BLUE, GREY, LINE_HEIGHT, LINE_LENGTH, RED, SERIES, Spec

HALF, FULL, WIDE, ROW = 385, 660, 860, 22
FIXED_WIDTH = {"usermeta": {"fixedWidth": True}}  # a narrow page scrolls such a drawing, and redraws others
MOST_EFFECTS = 12
_BETWEEN_NAMES = 4
DASHES = ([1, 0], [6, 3], [2, 2], [8, 3, 2, 3])
Row = Mapping[str, Any]


def number(field: str, title: str | None, style: str | None = None, **scale: Any) -> Spec:
    """A numeric channel. `style` is a d3 format."""
    axis = {"grid": True} | ({"format": style} if style else {})
    return {"field": field, "type": "quantitative", "title": title, "scale": scale, "axis": axis}


def named(field: str = "name", **more: Any) -> Spec:
    """A channel of names, in the order of the data."""
    return {"field": field, "type": "nominal", "title": None, "sort": None} | more


def keyed(field: str, meanings: Mapping[str, Any], **more: Any) -> Spec:
    """A channel that gives each of these names its own colour, dash or shape."""
    return named(field, scale={"domain": list(meanings), "range": list(meanings.values())}, **more)


def tips(**fields: str) -> list[Spec]:
    """`field="Title"` for text, `field="Title|.1%"` for a number."""
    found = []
    for field, text in fields.items():
        title, _, style = text.partition("|")
        found.append({"field": field, "title": title, "type": "quantitative" if style else "nominal"})
        found[-1] |= {"format": style} if style else {}
    return found


def mark(kind: str, encoding: Spec, rows: Iterable[Row] | None = None, **looks: Any) -> Spec:
    return {"mark": {"type": kind} | looks, "encoding": encoding} | ({} if rows is None else data(rows))


def data(rows: Iterable[Row]) -> Spec:
    return {"data": {"values": [{key: _trimmed(value) for key, value in row.items()} for row in rows]}}


def layered(rows: Iterable[Row], layers: Sequence[Spec], width: int = HALF, height: Any = 260) -> Spec:
    return data(rows) | {"layer": list(layers), "width": width, "height": height}


def guide(channel: str, value: float) -> Spec:
    """A dotted line across the chart."""
    encoding = {channel: {"datum": value, "type": "quantitative"}}
    return mark("rule", encoding, [{}], color=GREY, strokeDash=[2, 3])


def diagonal(low: float, high: float) -> Spec:
    ends = {"x": low, "y": low, "x2": high, "y2": high}
    encoding = {channel: {"datum": value} for channel, value in ends.items()}
    return mark("rule", encoding, [{}], color=GREY, strokeDash=[2, 3])


def lines(
    series: Mapping[str, tuple[Sequence[float], Sequence[float]]],
    x: Spec,
    y: Spec,
    behind: Sequence[Spec] = (),
    width: int = HALF,
    **looks: Any,
) -> Spec:
    """A line for each series. The channels read the fields `x` and `y`."""
    rows = [{"name": name, "x": a, "y": b} for name, xy in series.items() for a, b in zip(*xy, strict=True)]
    legend = {"columns": 2 if width <= HALF else 5, "symbolStrokeWidth": 2} if len(series) > 1 else None
    colours = keyed("name", {name: SERIES[n % len(SERIES)] for n, name in enumerate(series)}, legend=legend)
    dashes = keyed("name", {name: DASHES[n % len(DASHES)] for n, name in enumerate(series)}, legend=legend)
    told = tips(name="Line", x=f"{x['title']}|.3~r", y=f"{y['title']}|.3~r")
    drawn = mark("line", {"x": x, "y": y, "color": colours, "strokeDash": dashes}, clip=True, **looks)
    return layered(rows, [*behind, drawn, hover({"x": x, "y": y, "tooltip": told})], width)


def hover(encoding: Spec) -> Spec:
    """Unseen points that give a line its tooltips."""
    return mark("circle", encoding, opacity=0, size=120, clip=True, aria=False)


def whiskers(
    rows: Iterable[Row],
    x: Spec,
    told: list[Spec],
    behind: Sequence[Spec] = (),
    width: int = FULL,
    **more: Spec,
) -> Spec:
    """A point and its interval for each row, from the fields `name`, `value`, `low` and `high`."""
    shared = {
        "y": named(),
        "color": more.pop("color", {"value": BLUE}),
        "tooltip": told,
    }
    reach = mark(
        "rule", shared | {"x": x | {"field": "low"}, "x2": {"field": "high"}}, strokeWidth=1.5, clip=True
    )
    point = mark("point", shared | {"x": x} | more, filled=True, size=60, opacity=1, clip=True)
    return by_name(rows, [*behind, reach, point], width)


def bars(rows: Iterable[Row], x: Spec, told: list[Spec], width: int = FULL, **more: Spec) -> Spec:
    encoding = {"x": x, "y": named(), "color": {"value": BLUE}, "tooltip": told} | more
    return by_name(rows, [mark("bar", encoding, height=0.7 * ROW)], width)


def by_name(rows: Iterable[Row], layers: Sequence[Spec], width: int) -> Spec:
    """A row for each `name`. All share one height, so a name that wraps uses its neighbours' spare room."""
    rows = list(rows)
    lines = [len(wrapped(name, LINE_LENGTH)) for name in dict.fromkeys(str(row["name"]) for row in rows)]
    most = max(map(sum, pairwise([1, *lines, 1])))
    return layered(rows, layers, width, {"step": max(ROW, LINE_HEIGHT * most // 2 + _BETWEEN_NAMES)})


def wrapped(text: str, length: int) -> list[str]:
    return wrap(text, length, break_on_hyphens=False) or [""]


def pushes(effects: dict[str, float], title: str, meanings: list[str]) -> Spec:
    """The first few effects as bars. `meanings` names a positive effect, then a negative one."""
    rows = [{"name": name, "value": value, "push": meanings[value < 0]} for name, value in effects.items()]
    return bars(
        rows[:MOST_EFFECTS],
        number("value", title),
        tips(name="Input", value="Effect|+.2f"),
        color=keyed("push", dict(zip(meanings, (RED, BLUE), strict=True))),
    )


def _trimmed(value: Any) -> Any:
    return float(f"{value:.6g}") if isinstance(value, float) else value
