"""Who had the event by a horizon, with weights that make up for those who were censored before it.

A row whose outcome was seen counts for one over its chance of being followed for that long, and a censored
row for nothing. Any weighted figure then estimates what it would have been had nobody been censored.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from decursus.arrays import Flags, Floats, Ints, mid_ranks
from decursus.cox.risksets import RiskSets
from decursus.evaluation.bootstrap import estimate
from decursus.evaluation.privacy import count_patients
from decursus.evaluation.proportions import proportion
from decursus.evaluation.results import Estimate, WeightsFrom
from decursus.follow_up import FollowUp
from decursus.survival_curves import kaplan_meier

# A group was followed to the horizon if at most this share of it was still going on when last seen.
# No group is followed for ever, so more is allowed where there is no horizon.
_MOST_UNSEEN, _MOST_UNSEEN_FOR_EVER = 0.05, 0.15
_MOST_BANDS, _FEWEST_IN_BAND = 10, 40
# Rows of bands that were not followed to the horizon can pass for their neighbours, up to this share of all.
_MOST_BORROWED = 0.25
_MOST_IN_ONE = 0.2  # the share of a band that one row may stand for
_HEAVIEST, _LEEWAY = 50, 0.05  # limits on the Cox model's weights: of one row, and of a band's total


@dataclass(frozen=True, eq=False)
class Outcomes:
    horizon: float
    labels: Floats  # 1, 0, or NaN if censored before the horizon
    seen_for: Floats  # from the prediction to the end, the censoring or the horizon
    patients: Ints
    censoring_score: Floats  # each row's log hazard ratio of being censored

    @classmethod
    def of(cls, follow_up: FollowUp, horizon: float, patients: Ints) -> "Outcomes":
        """With the same chance of censoring for all. An end that has no date is taken to come last."""
        seen_for = np.fmin(follow_up.duration, horizon)
        return cls(
            horizon, follow_up.labels(horizon).astype(np.float64), seen_for, patients, np.zeros(len(patients))
        )

    @classmethod
    def of_labels(cls, labels: Floats, patients: Ints) -> "Outcomes":
        """Where every label is known."""
        return cls.of(FollowUp.of_labels(np.zeros(len(labels)), labels), np.inf, patients)

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Ints | Flags) -> "Outcomes":
        """These rows get weights of their own, since they may be censored sooner or later than the rest."""
        return Outcomes(
            self.horizon,
            self.labels[rows],
            self.seen_for[rows],
            self.patients[rows],
            self.censoring_score[rows],
        )

    @cached_property
    def censored(self) -> Flags:
        return np.isnan(self.labels)

    @cached_property
    def events(self) -> Floats:
        """The labels, with 0 for a censored row, which has no weight."""
        return np.nan_to_num(self.labels)

    @cached_property
    def method(self) -> WeightsFrom:
        """The Cox model's weights are used only if they hold, since its hazards may not be proportional."""
        if self._censored_alike:
            return "kaplan_meier"
        return "cox" if self._cox_weights_hold() else "kaplan_meier_in_bands"

    @cached_property
    def weights(self) -> Floats:
        if self.method == "kaplan_meier":
            return self._kaplan_meier_weights
        return self._cox_weights if self.method == "cox" else self._banded_weights()

    @cached_property
    def stable_weights(self) -> Floats:
        """For a regression on the risk. Kinds of patient who are seldom followed for long count less.

        That cannot move a true line, and it keeps a few heavy rows from tilting the fitted one.
        """
        if self._censored_alike:
            return self.weights
        return self.weights * self._cox_chances(float(np.quantile(self.order[~self.censored], 0.9)))

    @property
    def is_followed(self) -> bool:
        """Whether these rows were followed for long enough to tell their risk by the horizon."""
        allowed = _MOST_UNSEEN if np.isfinite(self.horizon) else _MOST_UNSEEN_FOR_EVER
        return bool(len(self) and self._kaplan_meier_weights.mean() >= 1 - allowed)

    @property
    def has_both(self) -> bool:
        """Whether rows with the event can be set against rows without."""
        return bool(self.is_followed and (self.labels == 1).any() and (self.labels == 0).any())

    @property
    def patients_with_rarer_outcome(self) -> int:
        return min(count_patients(self.patients[self.labels == label]) for label in (0, 1))

    @property
    def risk(self) -> Estimate:
        """The share with the event. Where censoring is the same for all, it is Aalen-Johansen's estimate."""
        return proportion(self.events, self.patients, self.weights) if self.is_followed else estimate(np.nan)

    @cached_property
    def order(self) -> Floats:
        """`seen_for` as ranks, with an end placed before a censoring at the same time."""
        return 2.0 * np.unique(self.seen_for, return_inverse=True)[1] + self.censored

    def comparable_rows(self) -> Ints:
        """All rows, unless there are many whose like was never followed to the horizon.

        A site that joined late is an example. No weights can make up for it, and counting its early events
        alone would overstate the risk, so it is left out whole.
        """
        unfollowed = np.zeros(len(self), bool)
        if self.censored.any():
            for rows in self._bands:
                unfollowed[rows] = not self.take(rows).is_followed
        too_many = _MOST_BORROWED < unfollowed.mean() < 1
        return np.flatnonzero(~unfollowed) if too_many else np.arange(len(self))

    def _cox_weights_hold(self) -> bool:
        """Whether no weight is huge, and each band's weights add up to its number of rows, within chance."""
        excesses = (self._cox_weights[rows] - 1 for rows in self._bands)
        return bool(self._cox_weights.max() <= _HEAVIEST) and all(
            abs(excess.sum()) <= max(2 * np.linalg.norm(excess), _LEEWAY * len(excess)) for excess in excesses
        )

    @property
    def _censored_alike(self) -> bool:
        return not self.censored.any() or not np.ptp(self.censoring_score)

    @cached_property
    def _kaplan_meier_weights(self) -> Floats:
        if not self.censored.any():
            return np.ones(len(self))
        observed = kaplan_meier(FollowUp(np.zeros(len(self)), self.order, self.censored.astype(np.int64)))
        return ~self.censored / observed.just_before(self.order)

    @cached_property
    def _cox_weights(self) -> Floats:
        return ~self.censored / self._cox_chances(self.order)

    def _cox_chances(self, until: Floats | float) -> Floats:
        """Each row's chance of not being censored before `until`, a place in `order`."""
        sets = RiskSets(self.order, self.censored)
        steps = sets.log_hazards(sets.at(self.censoring_score))[::-1]
        log_baseline = np.append(-np.inf, np.logaddexp.accumulate(steps))
        log_hazard = log_baseline[np.searchsorted(sets.times[::-1], until)] + self.censoring_score
        return np.exp(-np.exp(np.minimum(log_hazard, 3)))  # never quite 0

    @cached_property
    def _bands(self) -> list[Ints]:
        """The rows in equal parts by their censoring score, the most censored first. Ties stay together."""
        parts = np.clip(len(self) // _FEWEST_IN_BAND, 1, _MOST_BANDS)
        band = (mid_ranks(-self.censoring_score) - 0.5) * parts // len(self)
        return [np.flatnonzero(band == one) for one in np.unique(band)]

    def _banded_weights(self) -> Floats:
        """Each band's own Kaplan-Meier weights. A band in which too few were followed joins the next."""

        def stands_alone(rows: Ints) -> bool:
            own = self.take(rows)
            return own.is_followed and own._kaplan_meier_weights.max() <= _MOST_IN_ONE * len(rows)

        groups: list[Ints] = []
        for rows in self._bands:
            if groups and not stands_alone(groups[-1]):
                rows = np.append(groups.pop(), rows)
            groups.append(rows)
        while len(groups) > 1 and not stands_alone(groups[-1]):
            groups.append(np.append(groups.pop(), groups.pop()))
        weights = np.empty(len(self))
        for rows in groups:
            weights[rows] = self.take(rows)._kaplan_meier_weights
        return weights
