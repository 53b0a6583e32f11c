"""One admission's stay."""

from collections.abc import Mapping, Sequence

from decursus.report.charts.chart import Chart
from decursus.report.charts.marks import WIDE, Row, lines, number, pushes
from decursus.report.charts.shared import Named
from decursus.stay.explain.results import TOGETHER


def stay_effects(effects: Sequence[Row]) -> Named:
    if days := {_name(line): line["days"] for line in effects if line["days"] and line["column"] != TOGETHER}:
        drawing = pushes(days, "Effect on the stay, days", ["Lengthens the stay", "Shortens the stay"])
        caption = (
            "The expected stay, less what it would be with that one column at its usual value. "
            "Each effect grows or shrinks with the others, so they overlap and do not add up."
        )
        yield "effects", Chart("Each column's effect in days", caption, drawing)


def _name(line: Row) -> str:
    return f"{line['column']}: {line['value'] or 'not recorded'} (usual {line['usual'] or 'not recorded'})"


def discharge(curve: Mapping[str, Sequence[float]]) -> Named:
    series = {"Still in hospital": "still_in", "Usual admission, still in": "typical_still_in"}
    series |= {"Discharged alive": "discharged"} | ({"Died": "died"} if any(curve["died"]) else {})
    drawing = lines(
        {name: (curve["days"], curve[key]) for name, key in series.items()},
        number("x", "Days since admission", nice=False),
        number("y", "Chance", ".0%", domain=[0, 1]),
        width=WIDE,
        interpolate="step-after" if len(curve["days"]) < 60 else "linear",
    )
    caption = "The chance, on each day, of being still in hospital or of having left it."
    yield "discharge_curve", Chart("Discharge curve", caption, drawing)
