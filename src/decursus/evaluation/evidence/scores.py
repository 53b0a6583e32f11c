"""An existing score beside the model, on the same rows."""

from collections.abc import Iterator

import numpy as np

from decursus.arrays import Flags, Floats
from decursus.evaluation.binary import risk_metrics
from decursus.evaluation.bootstrap import Statistic, difference, intervals
from decursus.evaluation.evidence.held_out import HeldOut
from decursus.evaluation.evidence.results import EqualAlerts, ExistingScore
from decursus.evaluation.outcomes import Outcomes
from decursus.evaluation.privacy import MIN_PATIENTS, count_patients, is_few
from decursus.evaluation.proportions import mean, proportion

_OF_RANKS = ("auroc", "auprc", "min_se_ppv", "c_index")  # the metrics that need no particular unit
_ALERT_RATES = (0.02, 0.05, 0.1, 0.2, 0.3)
_MOST_POINTS = 200


def beside_model(held: HeldOut, values: Floats, outcomes: Outcomes | None = None) -> ExistingScore:
    """`values` is NaN where a row has no score. A risk model gives its `outcomes`."""
    rows = np.flatnonzero(~np.isnan(values))
    patients, own = held.patients[rows], values[rows]
    if not len(rows):
        return ExistingScore(rows=0, share_of_rows=0)
    if any(count_patients(patients[side[rows]]) < MIN_PATIENTS for side in held.sides):
        return ExistingScore(rows=None, share_of_rows=None)
    is_risk = outcomes is not None and 0 <= own.min() <= own.max() <= 1 and len(np.unique(own)) > MIN_PATIENTS

    def statistic(numbers: Floats) -> Statistic:
        whole = held.ranking_by(rows, numbers)
        return lambda drawn: {
            name: value for name, value in whole(drawn).items() if is_risk or name in _OF_RANKS
        }

    metrics = intervals(statistic(own), patients, held.seed)
    if lower_is_worse := (metrics[held.ranking].high or 1) < 0.5:
        own, is_risk = -own, False
        metrics = intervals(statistic(own), patients, held.seed)
    predicted = held.predicted[rows]
    model_metrics, equal = intervals(statistic(predicted), patients, held.seed), []
    if outcomes is not None and (outcomes := outcomes.take(rows)).has_both:
        equal = list(_at_equal_rates(outcomes, own, predicted, -1 if lower_is_worse else 1))
        if is_risk:
            metrics, model_metrics = (risk_metrics(outcomes, one, held.seed) for one in (own, predicted))
    return ExistingScore(
        rows=len(rows),
        share_of_rows=len(rows) / len(values),
        lower_is_worse=lower_is_worse,
        metrics=metrics,
        model_metrics=model_metrics,
        model_less_score=difference(statistic(predicted), statistic(own), patients, held.seed),
        equal_alerts=equal,
    )


def _at_equal_rates(outcomes: Outcomes, scores: Floats, risks: Floats, sign: int) -> Iterator[EqualAlerts]:
    """A points score has many ties, so it sets the rates: its cut-offs that come nearest to round ones."""
    cutoffs, counts = np.unique(scores, return_counts=True)
    rates = counts[::-1].cumsum()[::-1] / len(scores)
    events, patients, weights = outcomes.labels == 1, outcomes.patients, outcomes.weights
    for place in dict.fromkeys(np.abs(np.log(rates / rate)).argmin() for rate in _ALERT_RATES):
        # Among many distinct values, an exact one would be one patient's.
        cutoff = float(f"{cutoffs[place]:.3g}") if len(cutoffs) > _MOST_POINTS else cutoffs[place]
        theirs: Flags = scores >= cutoff
        if theirs.all() or not theirs.any() or is_few(patients[theirs]) or is_few(patients[~theirs]):
            continue
        ours = _highest(risks, int(theirs.sum()))
        yield EqualAlerts(
            cutoff=sign * cutoff,
            alerts_per_100=100 * theirs.mean(),
            score_sensitivity=proportion(theirs[events], patients[events], weights[events]),
            model_sensitivity=proportion(ours[events], patients[events], weights[events]),
            model_less_score=mean((ours - theirs)[events], patients[events], weights[events]),
            score_ppv=proportion(events[theirs], patients[theirs], weights[theirs]),
            model_ppv=proportion(events[ours > 0], patients[ours > 0], (weights * ours)[ours > 0]),
        )


def _highest(risks: Floats, count: int) -> Floats:
    """1 for the `count` highest. Rows that tie for the last places share them."""
    edge = np.partition(risks, -count)[-count]
    above, tied = risks > edge, risks == edge
    return above + tied * (count - above.sum()) / tied.sum()
