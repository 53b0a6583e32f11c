"""How well a risk model did."""

from decursus.evaluation.results import CalibrationGroup, Estimates
from decursus.report.charts.chart import BLUE, Chart
from decursus.report.charts.marks import diagonal, guide, layered, lines, mark, number, tips
from decursus.report.charts.shared import Named
from decursus.report.words.numbers import fixed, interval, percent
from decursus.risk.results import HorizonScores, RiskResults

MOST_MEMBERS = 7


def curves(results: RiskResults) -> Named:
    if results.curves is None or results.tested is None:
        return
    models = {"This model": results.curves}
    models |= {other.label: other.curves for other in results.references.values() if other.curves}
    rate = results.tested.event_rate or 0
    sensitivity = "Events caught (sensitivity)"

    drawing = lines(
        {name: (own.roc.false_alert_rate, own.roc.sensitivity) for name, own in models.items()},
        number("x", "False alerts among those without the event", ".0%", domain=[0, 1]),
        number("y", sensitivity, ".0%", domain=[0, 1]),
        [diagonal(0, 1)],
    )
    yield "roc", Chart("ROC curve", "Nearer the top left is better. The diagonal is chance.", drawing)

    drawing = lines(
        {name: (own.precision.sensitivity, own.precision.precision) for name, own in models.items()},
        number("x", sensitivity, ".0%", domain=[0, 1]),
        number("y", "Alerts that are right (precision)", ".0%", domain=[0, 1]),
        [guide("y", rate)],
    )
    caption = f"Nearer the top right is better. The dotted line is chance: the event rate, {percent(rate)}."
    yield "precision_recall", Chart("Precision and recall", caption, drawing)

    decision = results.curves.decision
    drawing = lines(
        {name: (own.decision.threshold, own.decision.net_benefit) for name, own in models.items()}
        | {"Alert everyone": (decision.threshold, decision.alert_all)},
        number("x", "Risk at which one would act", ".0%"),
        number("y", "Net benefit", domain=[-0.15 * rate, 1.05 * rate], nice=False),
        [guide("y", 0)],
    )
    caption = (
        "True alerts per prediction, less false ones weighed by the threshold. The model helps where it is "
        "above both alerting everyone and alerting no one (the dotted line)."
    )
    yield "decision", Chart("Decision curve", caption, drawing)


def calibration(results: RiskResults) -> Named:
    if results.calibration:
        yield "calibration", _calibration("Calibration", results)
    for place, (name, scores) in enumerate(results.horizons.items(), 1):
        if place > 1 and scores.calibration:
            yield f"calibration_{place}", _calibration(f"Calibration within {name}", scores)


def _calibration(title: str, results: RiskResults | HorizonScores) -> Chart:
    return calibration_chart(title, results.calibration, results.metrics, bool(results.censoring))


def calibration_chart(
    title: str, groups: list[CalibrationGroup], metrics: Estimates, censored: bool
) -> Chart:
    observed = "Observed risk" if censored else "Observed share with the event"
    rows = [
        group.observed.to_json() | {"predicted": group.predicted, "patients": group.patients}
        for group in groups
    ]
    top = min(1.05 * max(max(row["high"], row["predicted"]) for row in rows), 1)
    crowded = rows[len(rows) // 2]["predicted"] < top / 10
    scale = {"domain": [0, top], "nice": False, "type": "sqrt" if crowded else "linear"}
    x = number("predicted", "Predicted risk", "~%", **scale)
    y = number("value", observed, "~%", **scale)
    if crowded:
        x["axis"]["values"] = y["axis"]["values"] = [0, 0.01, 0.05, 0.1, 0.2, 0.4, 0.6, 1]
    told = tips(predicted="Predicted|.1%", value="Observed|.1%", patients="Patients|,d")
    layers = [
        diagonal(0, top),
        mark("rule", {"x": x, "y": y | {"field": "low"}, "y2": {"field": "high"}}, color=BLUE),
        mark("circle", {"x": x, "y": y, "tooltip": told}, color=BLUE, size=60, opacity=1),
    ]
    slope, intercept = (interval(metrics[f"calibration_{n}"], fixed) for n in ("slope", "intercept"))
    scales = ", on square-root scales" if crowded else ""
    caption = (
        f"By tenth of predicted risk{scales}; on the diagonal is ideal. Slope {slope}, intercept {intercept}."
    )
    if censored:
        caption += (
            " Observed risks allow for censoring; a tenth that was not followed to the horizon has none."
        )
    return Chart(title, caption, layered(rows, layers))


def learning(results: RiskResults) -> Named:
    members = results.training.members[:MOST_MEMBERS]
    losses = [{step.epoch: step.loss for step in member.epochs} for member in members]
    if not any(losses):
        return
    yield "learning_loss", _by_epoch("Training loss", "It should fall, then level off.", losses, [])
    losses = [{step.epoch: step.validation_loss for step in member.epochs} for member in members]
    kept = [
        {"x": member.best_epoch, "y": own[member.best_epoch]}
        for member, own in zip(members, losses, strict=True)
        if member.best_epoch in own
    ]
    caption = "On training patients set aside to decide when to stop. Dots mark the weights that were kept."
    yield "learning_validation", _by_epoch("Validation loss", caption, losses, kept)


def _by_epoch(
    title: str, caption: str, losses: list[dict[int, float]], kept: list[dict[str, float]]
) -> Chart:
    series = {f"Network {place}": (list(own), list(own.values())) for place, own in enumerate(losses, 1)}
    x = number("x", "Epoch", zero=False) | {"axis": {"format": "d", "tickMinStep": 1}}
    y = number("y", title, zero=False)
    dots = [mark("circle", {"x": x, "y": y}, kept, color="black", size=45)] if kept else []
    return Chart(title, caption, lines(series, x, y, dots, strokeWidth=1.5) | {"height": 190})
