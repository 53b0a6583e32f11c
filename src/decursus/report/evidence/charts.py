"""Charts of sites, months and the profile."""

from itertools import chain

from decursus.evaluation.results import Subgroup
from decursus.report.charts.chart import BLUE, GREY, INK, RED, Chart
from decursus.report.charts.marks import FULL, HALF, guide, keyed, layered, mark, number, tips, whiskers
from decursus.report.charts.shared import Named
from decursus.report.words.metrics import METRICS
from decursus.report.words.summary import value_of
from decursus.results.common import Results

_KINDS = {"One site": BLUE, "Pooled": INK}
_VERDICTS = {"higher": RED, "as expected": GREY, "lower": BLUE}
_MOST_NAMED = 8


def evidence_charts(results: Results) -> Named:
    metrics = {"ranking": next(iter(results.metrics), ""), "calibration": "observed_over_expected"}
    return chain(
        *(_forest(results, f"sites_{name}", metric) for name, metric in metrics.items()),
        *(_months(results, f"months_{name}", metric) for name, metric in metrics.items()),
        _funnel(results),
    )


def _figures(lines: list[Subgroup], metric: str) -> list[dict[str, object]]:
    shown = [line for line in lines if value_of(line.metrics, metric) is not None]
    return [line.metrics[metric].to_json() | {"name": line.level} for line in shown]


def _forest(results: Results, name: str, metric: str) -> Named:
    if not (rows := [row | {"kind": "One site"} for row in _figures([*results.sites.values()], metric)]):
        return
    if pooled := results.pooled_sites.get(metric):
        rows.append(pooled.to_json() | {"name": "Pooled", "kind": "Pooled"})
    label, is_ratio = METRICS[metric].label, metric == "observed_over_expected"
    drawing = whiskers(
        rows,
        number("value", label, zero=False, padding=12),
        tips(name="Site", value=f"{label}|.3f", low="From|.3f", high="To|.3f"),
        [guide("x", 1)] if is_ratio else [],
        width=HALF,
        color=keyed("kind", _KINDS, legend=None),
        shape=keyed("kind", dict(zip(_KINDS, ("circle", "diamond"), strict=True)), legend=None),
    )
    caption = "Over 1, the model predicts too little there." if is_ratio else "With 95% intervals."
    yield name, Chart(f"{label} by site", caption, drawing)


def _months(results: Results, name: str, metric: str) -> Named:
    if not (rows := _figures(results.months, metric)):
        return
    label, is_ratio = METRICS[metric].label, metric == "observed_over_expected"
    # The middle of a month, so that no reader's time zone moves it into another.
    rows = [row | {"month": f"{str(row['name'])[:7]}-15"} for row in rows]
    axis = {"format": "%b %Y", "tickCount": min(4, len(rows) - 1), "labelOverlap": True, "grid": False}
    x = {"field": "month", "type": "temporal", "title": None, "axis": axis, "scale": {"padding": 12}}
    y = number("value", label, zero=False, padding=12)
    told = tips(name="Months", value=f"{label}|.3f", low="From|.3f", high="To|.3f")
    layers = [
        guide("y", 1 if is_ratio else value_of(results.metrics, metric) or 0.5),
        mark("rule", {"x": x, "y": y | {"field": "low"}, "y2": {"field": "high"}}, color=BLUE),
        mark("point", {"x": x, "y": y, "tooltip": told}, color=BLUE, filled=True, size=45, opacity=1),
    ]
    caption = (
        "Over 1, it predicted too little." if is_ratio else "The dotted line is the figure for everyone."
    )
    yield name, Chart(f"{label} by month", caption, layered(rows, layers, height=200))


def _funnel(results: Results) -> Named:
    if (method := results.profile_method) is None:
        return
    judged = [line for line in results.profile if line.verdict in _VERDICTS and line.ratio is not None]
    rows = [line.to_json() | {"name": line.level} for line in judged]
    if not rows:
        return
    funnel = method.funnel
    limits = [
        {"expected": size, "ratio": ratio, "side": side}
        for side, ratios in (("low", funnel.low), ("high", funnel.high))
        for size, ratio in zip(funnel.expected, ratios, strict=True)
    ]
    ends = [float(row["ratio"]) for row in rows] + [funnel.low[-1], funnel.high[-1]]
    margin = 0.25 * (max(ends) - min(ends))
    axes = {
        "x": number("expected", f"Expected {method.counts}", zero=False, nice=False),
        "y": number(
            "ratio",
            "Observed over expected",
            domain=[max(0, min(ends) - margin), max(ends) + margin],
            zero=False,
            nice=False,
        ),
    }
    points = axes | {
        "color": keyed("verdict", _VERDICTS),
        "shape": keyed(
            "verdict", dict(zip(_VERDICTS, ("triangle-up", "circle", "triangle-down"), strict=True))
        ),
        "tooltip": tips(name="Level", ratio="Ratio|.2f", low="From|.2f", high="To|.2f"),
    }
    apart = [row for row in rows if row["verdict"] != "as expected"][:_MOST_NAMED]
    layers = [
        guide("y", 1),
        mark("line", axes | {"detail": {"field": "side"}}, limits, color=GREY, strokeWidth=1, clip=True),
        mark("point", points, filled=True, size=80, opacity=1),
    ]
    if apart:
        layers.append(mark("text", axes | {"text": {"field": "name"}}, apart, dy=-12, fontSize=12, color=INK))
    caption = (
        "The funnel holds 95% of typical ones of average case mix. Each mark comes from its own interval, "
        "so one near an edge may disagree with it."
    )
    yield "profile", Chart("Funnel plot", caption, layered(rows, layers, FULL, 300))
