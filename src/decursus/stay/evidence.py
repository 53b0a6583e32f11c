"""A stay model beside existing scores, site by site and month by month."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from decursus.arrays import Array, Floats, Ints
from decursus.columns.scores import read_score
from decursus.columns.sites import tell_of_absent
from decursus.cox.concordance import Concordance
from decursus.encoding.case_mix import column_blocks
from decursus.evaluation.bootstrap import Statistic
from decursus.evaluation.evidence.case_mix import Terms
from decursus.evaluation.evidence.gather import NewSites, gather
from decursus.evaluation.evidence.held_out import Amounts, HeldOut
from decursus.evaluation.evidence.months import by_month
from decursus.evaluation.evidence.profile import Profiled
from decursus.evaluation.evidence.results import Evidence
from decursus.evaluation.privacy import MIN_PATIENTS
from decursus.evaluation.results import Estimates
from decursus.evaluation.splits import Splits
from decursus.follow_up import EVENT, FollowUp
from decursus.stay.data.admissions import ReadAdmissions
from decursus.stay.data.export import Export
from decursus.stay.data.stays import Stays

_UNSEEN = 0.02  # the share of stays, or of their days, that may go unseen without bending a mean


def followed_until(stays: Stays, horizon: float) -> float:
    """The day up to which these stays' mean is known.

    Where the longest had not ended, Kaplan-Meier would keep its share of them in until the horizon.
    """
    curve, longest = stays.still_in(), stays.days.max()
    if longest >= horizon:
        return horizon
    unseen = (
        curve.at(longest) * (horizon - longest) / curve.area(horizon) if 0 < longest < horizon < np.inf else 0
    )
    return (
        float(np.sort(stays.days)[-MIN_PATIENTS:][0]) if max(curve.at(longest), unseen) > _UNSEEN else horizon
    )


@dataclass(frozen=True, eq=False)
class PredictedStays:
    """Held-out stays, or what was left of them at each prediction. The functions take places among them."""

    stays: Stays
    ranks: Floats
    expected: Floats
    terms: Callable[[Ints], Terms]
    metrics: Callable[[Stays, Ints], Estimates]
    horizon: float  # no day after it is counted
    expected_by: Callable[[Ints, float], Floats | None]  # the days up to this one, if the model can say
    seed: int
    weights_among: Callable[[Ints], Floats | None] | None = None  # for the export's cut, if it can be undone

    @property
    def held_out(self) -> HeldOut:
        return HeldOut(
            patients=self.stays.patients,
            events=self.stays.ended,
            is_binary=False,
            ranking="c_index",
            predicted=self.ranks,
            metrics=lambda places: self.metrics(self.stays.take(places), places),
            ranking_by=self._ranking_by,
            amounts=self._bed_days,
            seed=self.seed,
        )

    def _ranking_by(self, places: Ints, numbers: Floats) -> Statistic:
        own = self.stays.take(places)
        concordance, admitted = Concordance(own.days, own.ended, numbers), own.admissions
        return lambda drawn: {"c_index": concordance(drawn * admitted)}

    def _bed_days(self, places: Ints) -> Amounts | None:
        """Both sides count days only as far as these stays were followed."""
        own = self.stays.take(places)
        if (weights := self.weights_among(places) if self.weights_among else own.weights) is None:
            return None
        until = followed_until(own := replace(own, weights=weights), self.horizon)
        kept = np.flatnonzero((own.follow_up.entry == 0) | (own.follow_up.entry < until))
        own, places = own.take(kept), places[kept]
        expected = self.expected_by(places, until)
        if expected is None or not until or not own.admissions.any():
            return None
        cause = np.where(own.days >= until, EVENT, own.follow_up.cause)
        own = replace(own, follow_up=FollowUp(own.follow_up.entry, np.minimum(own.days, until), cause))
        return Amounts(
            own.days, expected, own.shares() * np.count_nonzero(own.admissions), own.patients, places
        )


def stay_terms(stays: Stays, places: Ints) -> Terms:
    own = stays.take(places)
    return Terms.of(places, [*column_blocks(own.columns, own.patients)])


def score_columns(admissions: ReadAdmissions, rows: Ints) -> dict[str, Floats]:
    table, places = admissions.table, admissions.places[rows]
    names = [name for name in admissions.study.validation.scores if table.has(name)]
    return {name: read_score(table, name).to_numpy()[places] for name in names}


def evidence(
    predicted: PredictedStays,
    admissions: ReadAdmissions,
    stay_of_place: Ints,
    splits: Splits,
    rows: Ints,
    scores: Mapping[str, Floats],
) -> Evidence:
    """`rows` are those of `predicted` among all that were split, and `stay_of_place` their stays."""
    profiled, name = None, admissions.study.validation.profile
    if name is not None and admissions.table.has(name):
        levels = admissions.levels(name).to_numpy()[stay_of_place]
        profiled = Profiled(admissions.find(name), levels, stay_of_place, predicted.expected, predicted.terms)
    sites, name = None, admissions.study.validation.leave_out
    if name is not None and admissions.table.has(name):
        sites = NewSites(admissions.find(name), admissions.levels(name).to_numpy()[stay_of_place])
    tell_of_absent(admissions.study.validation, scores, profiled is not None, sites is not None)
    by_site = predicted
    if np.isfinite((export := admissions.export).discharges[1]):
        if splits.kind == "after":  # the held-out stays are those that ended after it
            ends = admissions.starts[stay_of_place] + admissions.stays.days[stay_of_place]
            export = export.split_at(np.nanmin(ends))[1]
        by_site = replace(
            predicted, weights_among=lambda own: _own_weights(admissions, export, stay_of_place[own])
        )
    found = gather(by_site.held_out, splits, rows, scores, profiled, sites)
    if admissions.admitted is None or not admissions.admitted.dtype.is_temporal():
        return found
    # The months that are shown lack no stays, so they need no weights.
    unweighted = replace(predicted, stays=replace(predicted.stays, weights=np.ones(len(rows))))
    return Evidence.extending(found, by_month(unweighted.held_out, _dates(admissions, stay_of_place)))


def _own_weights(admissions: ReadAdmissions, export: Export, stays: Ints) -> Floats | None:
    """For one site's stays, which may repeat."""
    distinct, places = np.unique(stays, return_inverse=True)
    weights = export.weights_at_one_site(
        admissions.stays.select([]).take(distinct), admissions.starts[distinct]
    )
    return None if weights is None else weights[places]


def _dates(admissions: ReadAdmissions, stays: Ints) -> Array:
    """Of admission. None where the export could hold only the long, or only the short, stays of that date."""
    starts, days = admissions.starts[stays], admissions.stays.days[stays]
    is_whole = np.isfinite(starts)
    if is_whole.any() and admissions.export.kind not in (None, "admitted"):
        is_whole &= starts >= np.floor(np.nanmin(starts + days))
        is_whole &= starts + np.quantile(days, 1 - _UNSEEN / 2) <= admissions.export.discharges[1]
    dates = np.floor(np.nan_to_num(starts)).astype(np.int64).astype("datetime64[D]")
    return np.where(is_whole, dates, np.datetime64("NaT"))
