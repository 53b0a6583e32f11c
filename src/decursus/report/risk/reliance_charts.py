"""What a risk model relies on."""

from decursus.report.charts.chart import BLUE, GREY, ORANGE, RED, Chart, Spec
from decursus.report.charts.marks import (
    FIXED_WIDTH,
    FULL,
    HALF,
    bars,
    data,
    keyed,
    mark,
    named,
    number,
    tips,
    whiskers,
)
from decursus.report.charts.shared import Named
from decursus.report.words.numbers import count, unit_for
from decursus.risk.explain.results import AttentionPanel
from decursus.risk.results import RiskFit

MOST_INPUTS = 20
KINDS = {"measured": "Measured over time", "baseline": "Baseline"}


def _some(shown: int, inputs: int) -> str:
    return f"the leading {shown} of {inputs} inputs" if shown < inputs else f"all {inputs} inputs"


def inputs_by_kind(rows: list[Spec], title: str, unit: str) -> Spec:
    """The leading `rows`, each a `name` and a `kind` with an estimate."""
    rows = [row | {"kind": KINDS[row["kind"]]} for row in rows[:MOST_INPUTS]]
    legend: Spec = {} if len({row["kind"] for row in rows}) > 1 else {"legend": None}
    return whiskers(
        rows,
        number("value", title, domainMin=0),
        tips(name="Input", value=f"{unit}|.2f", low="From|.2f", high="To|.2f"),
        color=keyed("kind", dict(zip(KINDS.values(), (BLUE, ORANGE), strict=True)), **legend),
        shape=keyed("kind", dict(zip(KINDS.values(), ("circle", "square"), strict=True)), **legend),
    )


def importance(results: RiskFit) -> Named:
    rows = [
        {key: 100 * value for key, value in line.risk_moved.to_json().items()}
        | {"name": line.name, "kind": line.kind}
        for line in results.importance[:MOST_INPUTS]
    ]
    if not rows:
        return
    drawing = inputs_by_kind(rows, "Mean change in risk when withheld, percentage points", "Points")
    caption = (
        f"{_some(len(rows), len(results.importance)).capitalize()}, with 95% intervals, in "
        f"{count(results.explained_patients)} {'held-out' if results.tested else 'training'} patients. "
        "A move that is the same for everyone is not counted. Inputs that can stand in for each other look "
        "less important apart than they are together."
    )
    yield "importance", Chart("How far risk moves without each input", caption, drawing)


def look_back(results: RiskFit) -> Named:
    looks = sorted(results.look_back, key=lambda line: -line.hours)
    if not looks:
        return
    unit, hours = unit_for(looks[0].hours, results.study.time_unit)
    rates = {line.name: line.rate for line in results.decay}
    rows = [{"name": n.name, "value": n.hours / hours, "rate": rates.get(n.name)} for n in looks]
    told = tips(name="Variable", value="Look-back|.3~r")
    drawing = bars(rows, number("value", f"Measured look-back, {unit}"), told, width=HALF if rates else FULL)
    caption = (
        "Look-back is the typical age of the records that move the risk, found by withholding those older "
        "than each of several ages. Rarely measured variables have older records, and so a longer one."
    )
    if rates:
        told = tips(name="Variable", rate="Decay rate|.2f")
        beside = bars(
            rows,
            number("rate", "Learned decay rate"),
            told,
            width=HALF,
            y=named(axis=None),
            color={"value": GREY},
        )
        drawing = {"hconcat": [drawing, beside], "spacing": 40}
        caption += (
            " The decay rate is ConCare's own parameter, where high is read as forgetting fast. It also sets "
            "how sharp the attention is, so where the two disagree, trust the look-back."
        )
    yield "look_back", Chart("How far back the model looks", caption, drawing)


def contrasts(results: RiskFit) -> Named:
    rows = [
        group.log_odds_moved.to_json()
        | {"name": f"{contrast.variable}, where {contrast.column} is {group.level}", "side": side}
        for contrast in results.contrasts
        for side, group in zip(("More", "Less"), contrast.groups, strict=True)
    ]
    if rows:
        drawing = whiskers(
            rows,
            number("value", "Mean change in log odds when withheld", domainMin=0),
            tips(name="Variable and group", value="Change|.2f", low="From|.2f", high="To|.2f"),
            width=520,
            color=keyed("side", {"More": BLUE, "Less": GREY}, legend=None),
        )
        caption = (
            "Withholding each of these variables moves one baseline group clearly more than another. Either "
            "the model reads the variable differently there, or its values are more often unusual."
        )
        yield "contrasts", Chart("Variables that matter more in one group", caption, drawing)


def attention(results: RiskFit) -> Named:
    if not (found := results.attention):
        return
    tokens = found.tokens
    weights = [weight for group in found.groups for head in group.weights for row in head for weight in row]
    even = 1 / found.of
    domain = [min(0.9 * even, *weights), even, max(1.1 * even, *weights)]
    shades = {"domain": domain, "range": [BLUE, "#f7f7f7", RED], "interpolate": "rgb"}
    heads = len(found.groups[0].weights)

    def panel(group: AttentionPanel, head: int, labelled: bool) -> Spec:
        rows = [
            {"reader": reader, "read": read, "weight": weight}
            for reader, row in zip(tokens, group.weights[head], strict=True)
            for read, weight in zip(tokens, row, strict=True)
        ]
        labels = {"labelFontSize": 11, "labelExpr": "datum.label"}
        shade = {"field": "weight", "type": "quantitative", "scale": shades}
        encoding = {
            "x": named("read", axis=labels | {"labelAngle": -90} if labelled else None),
            "y": named("reader", axis=labels | {"labelOffset": 0} if head % 4 == 0 else None),
            "color": shade | {"legend": {"title": "Weight", "gradientThickness": 8, "format": ".2~r"}},
            "tooltip": tips(reader="Variable", read="Attends to", weight="Weight|.3f"),
        }
        title = {"text": f"Head {head + 1}", "fontWeight": 400, "fontSize": 12}
        return mark("rect", encoding, aria=False) | data(rows) | {"width": 185, "height": 185, "title": title}

    def heading(group: AttentionPanel) -> str:
        return f"{group.name} ({count(group.patients)} patients)" if group.patients else group.name

    blocks = [
        {
            "title": {"text": heading(group), "frame": "bounds"},
            "concat": [panel(group, head, group is found.groups[-1]) for head in range(heads)],
            "columns": 4,
            "spacing": 14,
        }
        for group in found.groups
    ]
    caption = (
        f"Each row shows where that variable's attention goes, for {_some(len(tokens), found.of)} "
        "in the saved model's first network. Orange is more than an even share, and blue is less. Compare "
        "each head between the groups. Attention shows what the network looks at, not how much that "
        "moves the risk."
    )
    yield (
        "attention",
        Chart("Attention across variables, by head", caption, {"vconcat": blocks} | FIXED_WIDTH),
    )
