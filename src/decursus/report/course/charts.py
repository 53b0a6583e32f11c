"""How a stay model with measurements did as stays went on, and what it relies on."""

from decursus.course.results import CourseFit, CourseResults
from decursus.report.charts.chart import Chart
from decursus.report.charts.marks import guide, lines, number
from decursus.report.charts.shared import Named
from decursus.report.course.words import chance_name
from decursus.report.risk.performance_charts import calibration_chart
from decursus.report.risk.reliance_charts import inputs_by_kind
from decursus.report.words.summary import value_of


def by_day(results: CourseResults) -> Named:
    days = [line for line in results.by_day if value_of(line.metrics, "mae_days") is not None]
    if len(days) < 2:
        return

    def drawn(metric: str) -> dict[str, tuple[list[float], list[float]]]:
        firsts = [float(line.first_day) for line in days]
        return {
            "This model": (firsts, [value_of(line.metrics, metric) or 0 for line in days]),
            "The days so far alone": (firsts, [value_of(line.usual, metric) or 0 for line in days]),
        }

    x = number("x", "Days since admission", nice=False, zero=False, padding=8)
    x["axis"]["tickMinStep"] = 1
    errors = lines(drawn("mae_days"), x, number("y", "Mean error in days left", domainMin=0), point=True)
    yield "error_by_day", Chart("Error by day of stay", "Lower is better.", errors)
    held = number("y", "Within the 80% range", ".0%", domain=[0, 1])
    drawing = lines(drawn("coverage"), x, held, [guide("y", 0.8)], point=True)
    yield (
        "range_by_day",
        Chart("The range by day of stay", "On the dotted line or a little above is ideal.", drawing),
    )


def calibration(results: CourseResults) -> Named:
    for name, chance in results.chances.items():
        if chance.calibration:
            title = f"Calibration of {chance_name(name)}"
            yield (
                f"calibration_{name}",
                calibration_chart(title, chance.calibration, chance.metrics, results.cohort.censored > 0),
            )


def importance(results: CourseFit) -> Named:
    if not results.importance:
        return
    rows = [line.days_moved.to_json() | {"name": line.name, "kind": line.kind} for line in results.importance]
    drawing = inputs_by_kind(rows, "Mean change in the days left when withheld", "Days")
    caption = (
        "The leading inputs, with 95% intervals, in a sample of patients. A move that everyone shares "
        "is not counted, and inputs that can stand in for each other look less important apart."
    )
    yield "importance", Chart("How far the days left move without each input", caption, drawing)
