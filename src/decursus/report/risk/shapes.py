"""Which way the leading inputs move a risk or the days left, in words and as charts."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from decursus.course.results import CourseFit, DaysImportance
from decursus.report.charts.chart import BLUE, Chart, Spec
from decursus.report.charts.marks import bars, guide, layered, mark, number, tips, wrapped
from decursus.report.charts.shared import Named
from decursus.report.words.numbers import listed
from decursus.risk.explain.results import Importance
from decursus.risk.results import RiskFit

MOST_PANELS, MOST_LEVELS = 9, 24
_MOST_NAMED, _OF_LARGEST = 5, 0.4
RATIOS = (0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50)
NEAR_RATIOS = (0.5, 0.67, 0.8, 1, 1.25, 1.5, 2)


Input = Importance | DaysImportance


class Wording(NamedTuple):
    moved: str
    ratio: str
    of_what: str
    is_more: str


_WORDING = {
    "risk": Wording("the risk", "Odds ratio", "The odds of the event", "Risk is higher"),
    "stay": Wording("the days left", "Ratio of days left", "The expected days left", "More days are left"),
}


def _is_curve(line: Input) -> bool:
    return bool(line.shape) and line.shape[0].value is not None


def direction(line: Input) -> str:
    """What raises the prediction, for a table."""
    if not line.direction:
        return ""
    if not _is_curve(line):
        return max(line.shape, key=lambda point: point.ratio).label
    if line.direction == "both":
        middle = line.shape[1:-1]
        is_valley = min(point.ratio for point in middle) < min(line.shape[0].ratio, line.shape[-1].ratio)
        return "low and high values" if is_valley else "middling values"
    return "higher values" if line.direction == "raises" else "lower values"


def leading_inputs(results: RiskFit | CourseFit) -> list[Input]:
    """Those that the opening names. Even noise moves a prediction a little, so lesser ones are left out."""
    lines: Sequence[Input] = results.importance[:_MOST_NAMED]
    moved = [(one.risk_moved if isinstance(one, Importance) else one.days_moved).value or 0 for one in lines]
    return [line for line, size in zip(lines, moved, strict=True) if size > _OF_LARGEST * max(moved)]


def in_brief(results: RiskFit | CourseFit) -> Iterator[str]:
    if not (leading := leading_inputs(results)):
        yield f"No input could be shown to move {_WORDING[results.task].moved}."
        return
    yield f"It relies most on {listed(line.name for line in leading)}."
    groups: dict[str, list[str]] = {}
    for line in leading:
        if line.direction and _is_curve(line):
            groups.setdefault(direction(line), []).append(line.name)
    phrases = [f"with {values} of {listed(names)}" for values, names in groups.items()]
    for line in leading:
        if line.direction and not _is_curve(line):
            name = line.name if line.shape[-1].label == "recorded" else line.name.partition(" = ")[0]
            phrases.append(f"where {name} is {direction(line)}")
    if phrases:
        yield f"{_WORDING[results.task].is_more} {'; '.join(dict.fromkeys(phrases))}."


def _ratios(field: str, title: str, ratios: Sequence[float]) -> Spec:
    low, high = min(0.8, *ratios), max(1.25, *ratios)
    ticks = [one for one in (RATIOS if high / low > 3 else NEAR_RATIOS) if low <= one <= high]
    channel = number(field, title, type="log", domain=[low, high], nice=False, padding=6)
    return channel | {"axis": {"values": ticks, "format": "~g", "grid": True}}


def curves(results: RiskFit | CourseFit) -> Named:
    words = _WORDING[results.task]
    lines = [line for line in results.importance if _is_curve(line)][:MOST_PANELS]
    if not lines:
        return
    y = _ratios("ratio", words.ratio, [point.ratio for line in lines for point in line.shape])

    def panel(line: Input) -> Spec:
        at = {"x": number("value", None, zero=False, nice=False, padding=6), "y": y}
        told = tips(value="Value|.4~r", ratio=f"{words.ratio}|.2f")
        layers = [
            guide("y", 1),
            mark("line", at, color=BLUE),
            mark("circle", at | {"tooltip": told}, color=BLUE, opacity=1),
        ]
        rows = [point.to_json() for point in line.shape]
        return layered(rows, layers, 245, 130) | {"title": {"text": wrapped(line.name, 34)}}

    caption = (
        f"{words.of_what} when one input is set to each value throughout, against "
        "its median. The points span at least the 3rd to the 97th percentile of patients' latest, lowest and "
        "highest values. A trend within a stay does not show."
    )
    drawing = {"concat": [panel(line) for line in lines], "columns": 3}
    yield "shapes", Chart(f"Which way each leading number moves {words.moved}", caption, drawing)


def levels(results: RiskFit | CourseFit) -> Named:
    words = _WORDING[results.task]
    rows: list[Spec] = [
        {"name": f"{line.name}: {point.label} vs {line.shape[0].label}", "ratio": point.ratio}
        for line in results.importance
        if not _is_curve(line)
        for point in line.shape[1:]
    ][:MOST_LEVELS]
    if rows:
        x = _ratios("ratio", words.ratio, [row["ratio"] for row in rows])
        drawing = bars(rows, x, tips(name="Change", ratio=f"{words.ratio}|.2f"), width=560, x2={"datum": 1})
        caption = f"{words.of_what} with each level or result, against the usual one."
        yield "levels", Chart(f"Which way each leading category moves {words.moved}", caption, drawing)
