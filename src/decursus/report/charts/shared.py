"""Charts that reports of both tasks have."""

from collections.abc import Iterator

from decursus.report.charts.chart import BLUE, GREY, RED, Chart, Spec
from decursus.report.charts.marks import bars, guide, keyed, number, tips, whiskers
from decursus.report.words.metrics import METRICS
from decursus.report.words.summary import value_of
from decursus.results.common import External, Results

Named = Iterator[tuple[str, Chart]]
MOST_SHIFTS, WIDEST_SHIFT, MOST_SUBGROUPS = 20, 2, 60


def subgroups(results: Results, metric: str) -> Named:
    rows = [
        line.metrics[metric].to_json()
        | {
            "name": f"{line.column}: {line.level}",
            "size": "Too few events to judge" if line.too_small else "Enough events",
        }
        for line in results.subgroups
        if value_of(line.metrics, metric) is not None
    ][:MOST_SUBGROUPS]
    if rows and (overall := value_of(results.metrics, metric)) is not None:
        label = METRICS[metric].label
        legend: Spec | None = {} if any(row["size"] != "Enough events" for row in rows) else None
        drawing = whiskers(
            rows,
            number("value", label, zero=False, padding=12),
            tips(name="Group", value=f"{label}|.3f", low="From|.3f", high="To|.3f"),
            [guide("x", overall)],
            color=keyed("size", {"Enough events": BLUE, "Too few events to judge": GREY}, legend=legend),
            shape=keyed(
                "size", {"Enough events": "circle", "Too few events to judge": "diamond"}, legend=legend
            ),
        )
        caption = "With 95% intervals. The dotted line is the figure for everyone."
        yield "subgroups", Chart(f"{label} by subgroup", caption, drawing)


def drift(results: Results) -> Named:
    if not isinstance(results, External):
        return
    measured = [line for line in results.drift if line.shift is not None]
    rows = [
        {
            "name": line.name,
            "value": abs(line.shift or 0),
            "verdict": "Shifted" if line.shifted else "Alike",
        }
        for line in sorted(measured, key=lambda line: -abs(line.shift or 0))[:MOST_SHIFTS]
    ]
    if rows:
        drawing = bars(
            rows,
            number("value", "Shift, in standard deviations", domain=[0, WIDEST_SHIFT], clamp=True),
            tips(name="Input", value="Shift|.2f"),
            color=keyed("verdict", {"Shifted": RED, "Alike": GREY}),
        )
        caption = "How far each input lies from the training data, largest first. Bars stop at the edge."
        yield "drift", Chart("Inputs that shifted most", caption, drawing)
