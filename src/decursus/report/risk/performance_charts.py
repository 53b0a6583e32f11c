"""How well a risk model did."""

from decursus.report.charts.chart import BLUE, Chart
from decursus.report.charts.marks import diagonal, guide, layered, lines, mark, number, tips
from decursus.report.charts.shared import Named
from decursus.report.words.numbers import fixed, interval, percent
from decursus.report.words.summary import Results

MOST_MEMBERS = 7


def curves(results: Results) -> Named:
    if not results.get("curves"):
        return
    models = {"This model": results["curves"]}
    models |= {reference["label"]: reference["curves"] for reference in results["references"].values()}
    rate = results["tested"]["event_rate"]
    sensitivity = "Events caught (sensitivity)"

    def series(curve: str, x: str, y: str) -> dict[str, tuple[list[float], list[float]]]:
        return {name: (own[curve][x], own[curve][y]) for name, own in models.items()}

    drawing = lines(
        series("roc", "false_alert_rate", "sensitivity"),
        number("x", "False alerts among those without the event", ".0%", domain=[0, 1]),
        number("y", sensitivity, ".0%", domain=[0, 1]),
        [diagonal(0, 1)],
    )
    yield "roc", Chart("ROC curve", "Nearer the top left is better. The diagonal is chance.", drawing)

    drawing = lines(
        series("precision", "sensitivity", "precision"),
        number("x", sensitivity, ".0%", domain=[0, 1]),
        number("y", "Alerts that are right (precision)", ".0%", domain=[0, 1]),
        [guide("y", rate)],
    )
    caption = f"Nearer the top right is better. The dotted line is chance: the event rate, {percent(rate)}."
    yield "precision_recall", Chart("Precision and recall", caption, drawing)

    own = results["curves"]["decision"]
    drawing = lines(
        series("decision", "threshold", "net_benefit")
        | {"Alert everyone": (own["threshold"], own["alert_all"])},
        number("x", "Risk at which one would act", ".0%"),
        number("y", "Net benefit", domain=[-0.15 * rate, 1.05 * rate], nice=False),
        [guide("y", 0)],
    )
    caption = (
        "True alerts per prediction, less false ones weighed by the threshold. The model helps where it is "
        "above both alerting everyone and alerting no one (the dotted line)."
    )
    yield "decision", Chart("Decision curve", caption, drawing)


def calibration(results: Results) -> Named:
    rows = [
        group["observed"] | {"predicted": group["predicted"], "patients": group["patients"]}
        for group in results.get("calibration", [])
    ]
    if not rows:
        return
    top = min(1.05 * max(max(row["high"], row["predicted"]) for row in rows), 1)
    crowded = rows[len(rows) // 2]["predicted"] < top / 10
    scale = {"domain": [0, top], "nice": False, "type": "sqrt" if crowded else "linear"}
    x = number("predicted", "Predicted risk", "~%", **scale)
    y = number("value", "Observed share with the event", "~%", **scale)
    if crowded:
        x["axis"]["values"] = y["axis"]["values"] = [0, 0.01, 0.05, 0.1, 0.2, 0.4, 0.6, 1]
    told = tips(predicted="Predicted|.1%", value="Observed|.1%", patients="Patients|,d")
    layers = [
        diagonal(0, top),
        mark("rule", {"x": x, "y": y | {"field": "low"}, "y2": {"field": "high"}}, color=BLUE),
        mark("circle", {"x": x, "y": y, "tooltip": told}, color=BLUE, size=60, opacity=1),
    ]
    slope, intercept = (
        interval(results["metrics"][f"calibration_{n}"], fixed) for n in ("slope", "intercept")
    )
    caption = (
        f"By tenth of predicted risk{', on square-root scales' * crowded}; on the diagonal is ideal. "
        f"Slope {slope}, intercept {intercept}."
    )
    yield "calibration", Chart("Calibration", caption, layered(rows, layers))


def learning(results: Results) -> Named:
    members = results.get("training", {}).get("members", [])[:MOST_MEMBERS]
    for name, key, title, caption in (
        ("learning_loss", "loss", "Training loss", "It should fall, then level off."),
        (
            "learning_validation",
            "validation_loss",
            "Validation loss",
            "On training patients set aside to decide when to stop. Dots mark the weights that were kept.",
        ),
    ):
        series, kept = {}, []
        for place, member in enumerate(members, 1):
            points = {step["epoch"]: step[key] for step in member["epochs"] if step.get(key) is not None}
            if points:
                series[f"Network {place}"] = (list(points), list(points.values()))
            if key != "loss" and member["best_epoch"] in points:
                kept.append({"x": member["best_epoch"], "y": points[member["best_epoch"]]})
        if series:
            x = number("x", "Epoch", zero=False) | {"axis": {"format": "d", "tickMinStep": 1}}
            y = number("y", title, zero=False)
            dots = [mark("circle", {"x": x, "y": y}, kept, color="black", size=45)] if kept else []
            yield name, Chart(title, caption, lines(series, x, y, dots, strokeWidth=1.5) | {"height": 190})
