"""One subject's risk over time, and the inputs and records behind its latest prediction."""

from dataclasses import replace
from typing import Any

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.cohort.cohort import Cohort
from decursus.follow_up import FollowUp
from decursus.learners.ensemble import RiskModel
from decursus.risk.explain.withholding import Moments
from decursus.risk.population import baseline_columns, input_names

MOST_STEPS = 60
# Each record tried costs a prediction on all the others. Past this much work, older records go untried.
MOST_RECORDS, RECORD_READS = 1000, 2_000_000

Columns = dict[str, Any]


def explain_subject(model: RiskModel, cohort: Cohort, rows: Ints) -> dict[str, Columns]:
    """Three tables. An `effect` is the risk with an input or record, less the risk without it."""
    moment = Moments.at(model, cohort, rows[-1:])
    return {
        "risks": _course(moment, cohort.take(rows)),
        "variables": input_effects(moment),
        "records": _records(moment),
    }


def _course(moment: Moments, own: Cohort) -> Columns:
    """Up to a subject's only prediction, what the model would have said as the records came in."""
    times = own.point_times
    if len(times) == 1:
        earlier = np.unique(moment.cohort.times[moment.ages > 0])
        picked = np.unique(np.linspace(0, len(earlier) - 1, min(len(earlier), MOST_STEPS)).astype(int))
        times = np.append(earlier[picked], times)
    steps = np.arange(len(times))
    unknown = FollowUp.of_labels(times, np.full(len(times), np.nan))
    course = replace(own, point_subjects=0 * steps, follow_up=unknown)
    risks = moment.model.risks(course, steps)[:, 0]
    return {"hours": times, "risk": risks, "is_prediction": np.isin(times, own.point_times)}


def _effects(moment: Moments, logits: Floats) -> Floats:
    return moment.model.of_logits(moment.logits[0]) - moment.model.of_logits(logits[:, 0])


def input_effects(moment: Moments) -> Columns:
    own = moment.cohort
    names, counts = input_names(own), np.diff(own.offsets)
    latest = [
        own.values[end - 1] if count else np.nan for end, count in zip(own.offsets[1:], counts, strict=True)
    ]
    values = [*latest, *(column[0] for column in baseline_columns(own, own.baseline).values())]
    return {
        "name": list(names),
        "kind": ["measured"] * len(counts) + ["baseline"] * len(own.baseline_names),
        "value": [_text(value) for value in values],
        "records": counts.tolist() + [None] * len(own.baseline_names),
        "effect": _effects(moment, moment.logits_after(map(moment.without_input, range(len(names))))),
    }


def _records(moment: Moments) -> Columns:
    own, places = moment.cohort, np.arange(len(moment.cohort.values))
    # The latest records of every variable come first, so that a dense monitor does not crowd out the labs.
    from_last = own.offsets[moment.variables + 1] - places
    tried = np.argsort(from_last, kind="stable")[: min(MOST_RECORDS, RECORD_READS // max(len(places), 1))]
    effects = np.full(len(places), np.nan)
    effects[tried] = _effects(moment, moment.logits_after(moment.without_records(places == n) for n in tried))
    records = {
        "name": [own.variables[variable] for variable in moment.variables],
        "hours": own.times,
        "value": own.values.astype(str).astype(np.float64),  # 0.1, not 0.10000000149
        "effect": effects,
    }
    if moment.model.attends:
        from decursus.learners.network.attention import record_attention  # loads torch

        records["attention"] = record_attention(moment.model, own, 0)
    return records


def _text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return None if np.isnan(value) else f"{value:.6g}"
