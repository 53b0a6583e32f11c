"""What more alerts buy, as a chart."""

import numpy as np

from decursus.report.charts.chart import BLUE, INK, RED, Chart
from decursus.report.charts.marks import FULL, Row, layered, mark, number, tips
from decursus.report.charts.shared import Named
from decursus.risk.results import RiskResults

_LABEL = (0.15, 0.06)  # the shares of a phone's plot that a threshold's label takes, across and up


def chart(results: RiskResults) -> Named:
    burden = results.alerts
    if burden is None or burden.patient_days is None or len(burden.lines) < 2:
        return
    rows: list[Row] = [
        {
            "x": line.alerts_per_100_patient_days,
            "y": line.share_caught.value,
            "name": f"{100 * line.threshold:.3g}%",
            "is_chosen": line.threshold == burden.threshold,
        }
        for line in burden.lines
    ]
    axes = {
        "x": number("x", "Alerts for each 100 patient-days", "~r", type="log", nice=False, padding=24),
        "y": number("y", "Events caught", ".0%", domain=[0, 1]),
    }
    told = {"tooltip": tips(name="Threshold", x="Alerts|.1f", y="Caught|.0%")}
    layers = [
        mark("line", axes, color=BLUE),
        mark("point", axes | told, color=BLUE, filled=True, size=50, opacity=1),
        mark("text", axes | {"text": {"field": "name"}}, _apart(rows), dx=-8, dy=-14, fontSize=12, color=INK),
    ]
    caption = "Each point is a threshold."
    if chosen := [row for row in rows if row["is_chosen"]]:
        layers.append(mark("point", axes, chosen, color=RED, size=200))
        caption += " The study's is ringed."
    yield "alerts", Chart("What more alerts buy", caption, layered(rows, layers, FULL))


def _apart(rows: list[Row]) -> list[Row]:
    """The points whose labels have room, the chosen threshold's first."""
    places = np.array([(np.log(row["x"]), row["y"]) for row in rows])
    room, kept = np.multiply(_LABEL, (np.ptp(places[:, 0]), 1)), list[int]()
    for at in sorted(range(len(rows)), key=lambda at: not rows[at]["is_chosen"]):
        if (np.abs(places[kept] - places[at]) >= room).any(axis=1).all():
            kept.append(at)
    return [rows[at] for at in kept]
