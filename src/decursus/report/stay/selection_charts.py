"""How the columns of a stay model were chosen."""

from decursus.report.charts.chart import BLUE, GREEN, GREY, INK, ORANGE, PALE, PURPLE, RED, SKY, Chart
from decursus.report.charts.marks import FULL, ROW, bars, keyed, layered, mark, named, number, tips
from decursus.report.charts.shared import Named
from decursus.report.words.numbers import listed
from decursus.stay.results import StayFit
from decursus.stay.selection.results import FrontPoint

MOST_COLUMNS, MOST_POINTS = 25, 400
ORIGINS = {
    "Phylogram list": (BLUE, "circle"),
    "Forward selection": (ORANGE, "square"),
    "OPA search": (GREEN, "triangle-up"),
    "Tuned search": (SKY, "triangle-down"),
    "Expert's set": (PURPLE, "diamond"),
}
WHOLE = {"axis": {"format": "d", "tickMinStep": 1}}


def _origin(point: FrontPoint) -> str:
    """Of the searches that found this set, the simplest."""
    origins = point.origins
    if point.expert:
        return "Expert's set"
    if any(origin.startswith(("Full", "RS")) for origin in origins):
        return "Phylogram list"
    if "forward" in origins:
        return "Forward selection"
    return "OPA search" if "search: OPA" in origins else "Tuned search"


def _label(point: FrontPoint) -> str:
    labels = ("Chosen" if point.chosen else None, "Elbow" if point.elbow else None, point.expert)
    return ", ".join(filter(None, labels))


def front(results: StayFit) -> Named:
    scored = [point for point in results.front if point.aic is not None]
    if not scored:
        return
    best, criterion = min(point.aic or 0 for point in scored), results.criterion.upper()
    scored.sort(key=lambda point: (not (point.chosen or point.elbow or point.expert), not point.on_front))
    rows = [
        {
            "size": point.size,
            "above": (point.aic or 0) - best,
            "origin": _origin(point),
            "found_by": listed(point.origins, 6),
            "columns": listed(point.columns),
            "on_front": point.on_front,
            "label": _label(point),
            "chosen": point.chosen,
        }
        for point in scored[:MOST_POINTS][::-1]  # the notable ones on top
    ]
    used = {name: look for name, look in ORIGINS.items() if any(row["origin"] == name for row in rows)}
    by_list = any(point.size != len(point.columns) for point in scored)
    counted = "Columns in the list" if by_list else "Columns in the model"
    at = {
        "x": number("size", counted, padding=14, zero=False, nice=False) | WHOLE,
        "y": number("above", f"{criterion} above the lowest (lower fits better)", padding=12, nice=False),
    }
    looks = {
        "color": keyed("origin", {name: colour for name, (colour, _) in used.items()}),
        "shape": keyed("origin", {name: shape for name, (_, shape) in used.items()}),
        "tooltip": tips(
            size="Size", above=f"{criterion} above the lowest|,.1f", found_by="From", columns="Columns"
        ),
    }
    labelled = [row for row in rows if row["label"]]
    layers = [
        mark("line", at, [row for row in rows if row["on_front"]], color=PALE),
        mark("point", at, labelled, size=260, color=INK, strokeWidth=1),
        mark("point", at | looks, filled=True, size=65, opacity=0.85),
        mark("text", at | {"text": {"field": "label"}}, labelled, align="left", dx=6, dy=-16, fontSize=12),
    ]
    caption = (
        "Each point is a plain Cox model on the same stays. The line joins those that no other beats on "
        f"both size and {criterion}; the elbow is the one nearest the bottom left. Point at one to see its "
        "columns."
    )
    if by_list:
        caption += " As in the paper, its size is that of the list from which they were chosen."
    if any(point.chosen and not point.on_front for point in scored):
        caption += " The chosen model may lie off the line, since it was judged by held-out fit instead."
    yield "front", Chart("The front: fit against size", caption, layered(rows, layers, FULL + 120, 300))


def sizes(results: StayFit) -> Named:
    rows = [
        size.to_json() | {"low": size.score - (size.se or 0), "high": size.score + (size.se or 0)}
        for size in results.sizes
        if size.score is not None
    ]
    if not rows:
        return
    at = {
        "x": number("columns", "Columns in the model") | WHOLE,
        "y": number("score", "Gain in held-out fit"),
    }
    colour = {"condition": {"test": "datum.chosen", "value": RED}, "value": BLUE}
    size = {"condition": {"test": "datum.chosen", "value": 150}, "value": 30}
    told = tips(columns="Columns", score="Gain|,.3~r")
    layers = [
        mark(
            "area", at | {"y": at["y"] | {"field": "low"}, "y2": {"field": "high"}}, color=BLUE, opacity=0.15
        ),
        mark("line", at, color=BLUE),
        mark("circle", at | {"color": colour, "size": size, "tooltip": told}, opacity=1),
    ]
    caption = (
        "Cross-validated inside the training stays, with a new search in each fold. The band is one standard "
        "error of the gap to the best size; the large dot is the size chosen."
    )
    if results.added:
        caption += f" Columns with clear effects of their own then brought it to {len(results.selected)}."
    yield "sizes", Chart("How many columns are worth having", caption, layered(rows, layers, height=200))


def methods(results: StayFit) -> Named:
    lists = [line for line in results.lists if line.aic is not None]
    if not lists:
        return
    best, criterion = min(line.aic or 0 for line in lists), results.criterion.upper()
    rows = [
        {"name": n.resampling, "method": n.method, "above": (n.aic or 0) - best, "size": len(n.model)}
        for n in lists
    ]
    encoding = {
        "x": number("above", f"{criterion} above the best list", padding=10, nice=False),
        "y": named(axis={"grid": True}),
        "color": keyed("method", {"SM1": BLUE, "SM2": ORANGE, "both": INK}),
        "shape": keyed("method", {"SM1": "circle", "SM2": "triangle-up", "both": "cross"}),
        "tooltip": tips(name="List", method="Method", above="Above the best|,.1f", size="Columns"),
    }
    nested = {"expr": "datum.method == 'SM1' ? 230 : datum.method == 'SM2' ? 130 : 30"}  # ties stay visible
    drawing = layered(
        rows, [mark("point", encoding, opacity=1, strokeWidth=1.5, size=nested)], height={"step": ROW + 4}
    )
    caption = (
        "The best model from each list; further left fits better. SM1 keeps columns whose neighbours change "
        "between short and long stays, and SM2 those beside the length of stay."
    )
    yield "sm1_sm2", Chart("SM1 against SM2", caption, drawing)


def frequencies(results: StayFit) -> Named:
    shares, chosen = results.frequencies, results.selected
    ranked = sorted(shares, key=lambda name: (-shares[name], name not in chosen))
    shown = [
        name for place, name in enumerate(ranked) if name in chosen or (place < MOST_COLUMNS and shares[name])
    ]
    rows = [
        {"name": name, "value": shares[name], "role": "Chosen" if name in chosen else "Not chosen"}
        for name in shown[: 3 * MOST_COLUMNS]
    ]
    if rows:
        drawing = bars(
            rows,
            number("value", "Share of resamples in which it was chosen", ".0%", domain=[0, 1]),
            tips(name="Column", value="Chosen in|.0%", role="In the model"),
            color=keyed("role", {"Chosen": BLUE, "Not chosen": GREY + "77"}),
        )
        caption = "In searches on resampled patients. A column chosen under half the time is fragile."
        yield "frequencies", Chart("How often each column is chosen", caption, drawing)
