"""One subject's risk over time, and the inputs and records behind its latest prediction."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from decursus.arrays import Flags, Floats, Ints
from decursus.cohort.cohort import Cohort
from decursus.cohort.inputs import input_names
from decursus.cohort.risk_data import RiskData
from decursus.follow_up import FollowUp
from decursus.learners.ensemble import RiskModel
from decursus.results.reasons import in_words, written
from decursus.risk.explain.other_values import with_values
from decursus.risk.explain.reasons import every_reason
from decursus.risk.explain.usual import BesideUsual, Input
from decursus.risk.explain.withholding import Change, Moments

MOST_STEPS = 60
# Each record tried costs a prediction on all the others. Past this much work, older records go untried.
MOST_RECORDS, RECORD_READS = 1000, 2_000_000


def risk_over_time(model: RiskModel, cohort: Cohort, rows: Ints) -> pl.DataFrame:
    """Up to a subject's only prediction, what the model would have said as the records came in."""
    own = cohort.take(rows)
    times = own.point_times
    if len(times) == 1:
        earlier = np.unique(own.times[own.times < times[0]])
        picked = np.unique(np.linspace(0, len(earlier) - 1, min(len(earlier), MOST_STEPS)).astype(int))
        times = np.append(earlier[picked], times)
    steps = np.arange(len(times))
    unknown = FollowUp.of_labels(times, np.full(len(times), np.nan))
    risks = model.risks(replace(own, point_subjects=0 * steps, follow_up=unknown), steps)[:, 0]
    return pl.DataFrame({"hours": times, "risk": risks, "is_prediction": np.isin(times, own.point_times)})


def input_effects(model: RiskModel, data: RiskData, row: int) -> pl.DataFrame:
    """By the rule in `results.reasons`, largest first."""
    beside, reasons = BesideUsual(data, np.array([row])), every_reason(model, data, np.array([row]))
    records, names, width = _records(beside), input_names(beside.own), len(beside.own.variables)
    shown = records.group_by("input").agg(pl.len(), pl.col("text").sort_by("hours").last())
    measured = {number: (text, count) for number, count, text in shown.iter_rows()}
    lines = [
        (one.name, "measured", *measured.get(number, (None, 0)))
        if one.places[0] < width
        else (
            one.name if one.name not in beside.own.variables else names[one.places[0]],
            "baseline",
            value,
            None,
        )
        for number, (one, value) in enumerate(zip(beside.inputs, reasons["value"], strict=True))
    ]
    schema = {"name": pl.String, "kind": pl.String, "value": pl.String, "records": pl.Int64}
    table = pl.DataFrame(lines, schema, orient="row").hstack(
        reasons.select("effect", "usual", in_words().alias("reason"), "stands_out")
    )
    return table.sort(pl.col("effect").abs(), descending=True, maintain_order=True)


def if_usual(model: RiskModel, data: RiskData, row: int) -> float:
    """The prediction with every input usual at once. What is left of it rests on the records' times."""
    return float(model.of_logits(model.logits(BesideUsual(data, np.array([row])).usual, np.array([0])))[0])


def record_effects(model: RiskModel, data: RiskData, row: int) -> pl.DataFrame:
    """An `effect` is the risk as it stands, less the risk had that one record been usual.

    A value and its repeats count as one record, the latest of them. To change only one would make a steady
    series jump about, and the effect would be that of the jumps.
    """
    beside = BesideUsual(data, np.array([row]))
    moment, records = Moments(model, beside.own), _records(beside)

    def made_usual(changed: list[int]) -> Change:
        values, variables = beside.own.values.copy(), moment.variables[changed]
        values[changed] = beside.usual_values[variables]
        dropped: Flags = np.zeros(len(values), bool)
        dropped[changed] = beside.is_rare_event[variables]
        return np.array([0]), with_values(beside.own, values).withhold(dropped)

    room = min(MOST_RECORDS, RECORD_READS // max(len(beside.own.values), 1))
    tried, effects = _latest_results(records).head(room), np.full(records.height, np.nan)
    logits = moment.logits_after(map(made_usual, tried["places"].to_list()))[:, 0]
    effects[tried["record"]] = model.of_logits(moment.logits[0]) - model.of_logits(logits)
    table = records.select("name", "hours", "value", pl.Series("effect", effects, nan_to_null=True), "text")
    if model.attends:
        from decursus.learners.network.attention import record_attention  # loads torch

        weights: Floats = record_attention(model, beside.own, 0)
        attention = [weights[places].mean() for places in records["places"].to_list()]
        table = table.with_columns(pl.Series("attention", attention, pl.Float64))
    return table


def _latest_results(records: pl.DataFrame) -> pl.DataFrame:
    """Each value with its repeats: the last `record` of them, and the `places` of all.

    Every variable's latest come first, so that a dense monitor does not crowd out the labs.
    """
    record = pl.col("record")
    result = pl.struct("input", "value", "text", pl.when("is_event").then(record)).rle_id().alias("result")
    results = records.with_row_index("record").group_by(result, maintain_order=True)
    return results.agg(record.last(), pl.col("input").last(), pl.col("places").list.explode()).sort(
        record.rank("ordinal", descending=True).over("input"), maintain_order=True
    )


class _Record(NamedTuple):
    hours: float
    value: float | None
    text: str
    places: list[int]  # in the cohort, where a result in words is a record of several series
    is_event: bool = False  # a second one is no repeat of the first


_RECORDS = pl.Schema(
    {"input": int, "name": str, "hours": float, "value": float, "text": str}
    | {"places": list[int], "is_event": bool}
)


def _records(beside: BesideUsual) -> pl.DataFrame:
    """A subject's records as they were written."""
    lines = [
        (number, one.name, *record)
        for number, one in enumerate(beside.inputs)
        if one.places[0] < len(beside.own.variables)
        for record in sorted(_written(beside, one), key=lambda record: record.hours)
    ]
    return pl.DataFrame(lines, _RECORDS, orient="row")


def _written(beside: BesideUsual, one: Input) -> list[_Record]:
    data, own = beside.data, beside.own
    records: list[_Record] = []
    states: dict[float, list[int]] = {}
    for place in one.places:
        series = data.vocabulary.series[place]
        for at in range(own.offsets[place], own.offsets[place + 1]):
            hours, value = float(own.times[at]), float(str(own.values[at]))  # 0.1, not 0.10000000149
            if series.kind == "indicator":
                states.setdefault(hours, []).append(at)
            elif series.kind == "number":
                records.append(_Record(hours, value, written(value), [at]))
            else:
                records.append(_Record(hours, None, series.text or "recorded", [at], is_event=True))
    if states:
        assert data.words is not None
        texts = data.words.latest_by(data.cohort.point_subjects[beside.rows[0]], series.key, list(states))
        records += [
            _Record(hours, None, text, own) for (hours, own), text in zip(states.items(), texts, strict=True)
        ]
    return records
