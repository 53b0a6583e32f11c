"""Every variable's decay rate, as in Figure 4 of the ConCare paper."""

from decursus.report.charts.chart import Chart
from decursus.report.charts.marks import bars, number, tips
from decursus.report.charts.shared import Named
from decursus.risk.results import RiskFit


def rates(results: RiskFit) -> Named:
    if not results.decay:
        return
    rows = [line.to_json() for line in sorted(results.decay, key=lambda line: -line.rate)]
    drawing = bars(rows, number("rate", "Learned decay rate"), tips(name="Variable", rate="Decay rate|.2f"))
    caption = (
        "The ConCare paper reads a high rate as forgetting old records fast. The rate also sets how sharp "
        "the attention is, and means little for a variable that the model hardly uses."
    )
    yield "decay", Chart("Each variable's decay rate", caption, drawing)
