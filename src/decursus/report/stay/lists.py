"""The lists of columns, as Tables 1 and 2 and Figures 13 and 14 of the FS-OPA paper show them."""

from collections import defaultdict

from decursus.report.charts.chart import GREY, SERIES, Chart
from decursus.report.charts.marks import FULL, keyed, layered, mark, number, tips
from decursus.report.charts.shared import Named
from decursus.report.stay.selection_charts import WHOLE
from decursus.stay.results import StayFit
from decursus.stay.selection.results import CandidateList

SHAPES = ("circle", "square", "triangle-up", "diamond", "triangle-down", "cross", "triangle-right")


def kept_by(lists: list[CandidateList], method: str) -> dict[str, list[str]]:
    """For each column that the method ever kept, a sign for each set from Full to RS6. Steadiest first."""
    own = [(set(line.columns), set(line.model)) for line in lists if line.method == method]
    signs = {
        name: ["" if name not in kept else "●" if name in model else "○" for kept, model in own]
        for name in set().union(*(kept for kept, _ in own))
    }
    return dict(sorted(signs.items(), key=lambda row: (-row[1].count("●"), row[1].count(""), row[0])))


def dominance(results: StayFit) -> Named:
    tied: dict[tuple[int, float], list[str]] = defaultdict(list)
    for line in results.lists:
        if line.method == "both" and line.model and line.aic is not None:
            tied[len({*line.columns, *line.model}), round(line.aic, 6)].append(line.resampling)
    if len(tied) < 2:
        return
    highest, criterion = max(score for _, score in tied), results.criterion.upper()
    unbeaten = [
        own
        for own in tied
        if not any(other != own and other[0] <= own[0] and other[1] <= own[1] for other in tied)
    ]
    # The shading runs a little past the furthest points, so that theirs shows too.
    right = max(size for size, _ in tied) + 1
    top = 1 + max(1 - min(score for _, score in tied) / highest, 0.001) / 8
    rows = [
        {"name": ", ".join(names), "size": size, "score": score, "share": score / highest}
        | {"right": right, "top": top}
        for (size, score), names in tied.items()
    ]
    at = {
        "x": number("size", "Columns in the list", padding=12, zero=False, nice=False) | WHOLE,
        "y": number("share", f"{criterion} as a share of the highest", padding=12, zero=False, nice=False),
    }
    names = [", ".join(own) for own in tied.values()]
    looks = {
        "color": keyed("name", dict(zip(names, SERIES, strict=False)), legend={"columns": 2}),
        "shape": keyed("name", dict(zip(names, SHAPES, strict=False)), legend={"columns": 2}),
        "tooltip": tips(name="List", size="Columns", score=f"{criterion}|,.0f"),
    }
    corner = {"x2": {"field": "right"}, "y2": {"field": "top"}}
    layers = [
        mark("rect", at | corner, color=GREY, opacity=0.12, aria=False),
        mark("point", at | looks, filled=True, size=110, opacity=1),
    ]
    caption = (
        "Each list of SM1 and SM2 together, by its size before forward selection and the fit after it. A "
        "list beats whatever lies in the shade above it and to its right. Unbeaten: "
        f"{', '.join(name for own in unbeaten for name in tied[own])}."
    )
    yield "dominance", Chart("Which lists beat which", caption, layered(rows, layers, FULL))
