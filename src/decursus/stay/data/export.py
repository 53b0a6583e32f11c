"""Which stays an export could hold: how it was cut, and what makes up for the cut."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from decursus.arrays import Floats
from decursus.errors import InputError
from decursus.evaluation.privacy import MIN_PATIENTS
from decursus.special import xlogy
from decursus.stay.data.admission_rate import AdmissionRate, uneven_rate
from decursus.stay.data.long_stays import TAIL_SHARE, by_likelihood, candidate_tails
from decursus.stay.data.stays import Stays
from decursus.study.schema import ExportKind

_LOWEST_CHANCE = 0.2  # so that no stay stands for more than five
_FEW_UNSEEN, _MOST_UNSEEN = 0.005, 0.08  # shares of admissions: harmless, and the most that is made up for
_SHORTEST_PERIOD, _SHORTEST_FOLLOW_UP = 5, 4  # in mean stays: without the running stays, and with them
_FEWEST_FOR_A_TAIL, _MOST_UNENDED = 100, 0.05

_DESCRIPTIONS: dict[ExportKind, str] = {
    "admitted": "The export holds the stays that began {period}. Any that had not ended are censored.",
    "discharged": (
        "The export holds the stays that ended {period}. Its earliest admissions are therefore long and its "
        "latest short, so no column that follows the calendar is a predictor."
    ),
    "admitted and discharged": (
        "The export holds the stays that both began and ended {period}. Long stays were less likely to fit "
        "in, so each stay is weighted by the inverse of that chance."
    ),
    "in hospital": (
        "The export holds everyone who was in hospital at some time {period}. Those admitted earlier count "
        "only from its start (late entry), since shorter stays had ended by then."
    ),
}


@dataclass(frozen=True)
class Export:
    """The table holds the stays that began within `admissions` and ended within `discharges`.

    Times are in days, as `start_days` counts them. A limit that the export does not have is infinite.
    """

    kind: ExportKind | None = None  # None where no cut shows
    admissions: tuple[float, float] = (-np.inf, np.inf)
    discharges: tuple[float, float] = (-np.inf, np.inf)
    period: str = ""  # in words
    rate: AdmissionRate | None = None  # where it matters, and admissions were not steady

    @property
    def description(self) -> str:
        if self.kind is None:
            return "The data does not show how the export was cut, so it is taken to lack no stays."
        return _DESCRIPTIONS[self.kind].format(period=self.period)

    @property
    def cut_by_discharge(self) -> bool:
        return self.kind in ("discharged", "admitted and discharged")

    def split_at(self, moment: float) -> tuple[Self, Self]:
        """The stays that ended before it, and the others."""
        first, last = self.discharges
        return replace(self, discharges=(first, moment)), replace(self, discharges=(moment, last))

    def weights_at_one_site(self, stays: Stays, starts: Floats) -> Floats | None:
        """In an export that is cut by discharge. None if the site admitted too briefly to show its stays.

        A site that opened or grew loses more long stays to the period's end than it gains at its start, and
        one that closed gains more. Such a site is judged by the stays that began within the period.
        """
        opened, closed = max(self.discharges[0], self.admissions[0]), self.discharges[1]
        inside, last = np.flatnonzero(starts >= opened), min(self.admissions[1], closed)
        if len(inside) < np.isfinite(starts).sum() / 2:
            return None
        if uneven_rate(starts, stays.days, opened, last, closed) is None:
            return replace(self, rate=None).corrected(stays, starts).weights
        own, starts = stays.take(inside), starts[inside]
        period = float(starts.min()), min(float(starts.max()) + 1, last)
        rate = uneven_rate(starts, own.days, *period, closed)
        export = Export("admitted and discharged", period, (-np.inf, closed), rate=rate)
        own, weights = export.corrected(own, starts), np.zeros(len(stays))
        weights[inside] = own.weights
        return weights if export.is_long_enough(own) else None

    def corrected(self, stays: Stays, starts: Floats) -> Stays:
        """With late entry or weights, so that the stays stand for all admissions."""
        if self.kind == "in hospital":
            # A stay that ends at the period's first moment is in the table, so it enters just before.
            entry = np.nan_to_num(self.discharges[0] - starts - 1e-4).clip(0)
            entry = np.where(entry < stays.days, entry, 0)
            return replace(stays, follow_up=replace(stays.follow_up, entry=entry))
        if self.kind == "admitted and discharged" and len(stays):
            return replace(stays, weights=self._weights(stays.days)[0])
        return stays

    def is_long_enough(self, stays: Stays) -> bool:
        """Whether the period is long enough to make up for its cut. `stays` come from `corrected`."""
        if self.kind == "in hospital":
            return bool((stays.follow_up.entry == 0).sum() >= min(3 * MIN_PATIENTS, len(stays) / 2))
        if self.kind != "admitted and discharged":
            return True
        _, unseen, missed = self._weights(stays.days)
        mean = np.average(stays.days, weights=stays.weights) + unseen * self._longest / 2
        return (
            bool(self._longest >= _SHORTEST_PERIOD * mean or unseen <= _FEW_UNSEEN) and missed <= _MOST_UNSEEN
        )

    def require_long_enough(self, stays: Stays, advice: str) -> None:
        if self.is_long_enough(stays):
            return
        if self.kind == "in hospital":
            whole = int((stays.follow_up.entry == 0).sum())
            problem = f"a time in which only {whole} of them began, which cannot show how many leave early"
        else:
            problem = f"{self._longest:,.0f} days, which cannot show how long the longest stays last"
        raise InputError(
            f"The period is too short. These stays are those {self.kind} within {problem}. {advice} "
            "If the table was cut in another way, give `export` under [admissions]."
        )

    @property
    def _longest(self) -> float:
        """No longer stay fits in the period."""
        return self.discharges[1] - self.admissions[0]

    def _chance(self, days: Floats) -> Floats:
        """The chance that a stay of each length is in the table, relative to the likeliest length."""
        (first_in, last_in), (first_out, last_out) = self.admissions, self.discharges
        rate, any_length = (
            self.rate or AdmissionRate.steady(first_in, last_in),
            np.linspace(0, self._longest, 500),
        )
        likeliest = rate.share_between(first_out - any_length, last_out - any_length).max()
        return np.minimum(rate.share_between(first_out - days, last_out - days) / (likeliest or 1), 1)

    def _weights(self, days: Floats) -> tuple[Floats, float, float]:
        """Each stay's weight, the share of admissions too long for the period, and the share that is missed.

        Missed are those too long, and those that the cap on weights leaves out. The longest stays stand in.
        """
        chance = self._chance(days)
        inside = np.flatnonzero(chance > 0)  # the others have stray dates
        weights = np.where(chance > 0, 1 / np.maximum(chance, _LOWEST_CHANCE), 1)
        if len(inside) < MIN_PATIENTS:
            return weights, 0.0, 0.0
        inside = inside[np.argsort(days[inside], kind="stable")]
        lengths, counts = self._tail(days[inside])
        missed = counts @ (1 - np.minimum(self._chance(lengths) / _LOWEST_CHANCE, 1))
        admissions = weights.sum() + missed
        unseen = counts[lengths >= self._longest].sum() / admissions
        longest = inside[-max(3, len(inside) // 500) :]
        weights[longest] += min(missed, _MOST_UNSEEN * weights.sum()) / len(longest)
        return weights / weights.mean(), float(unseen), float(missed / admissions)

    def _tail(self, ordered: Floats) -> tuple[Floats, Floats]:
        """Long lengths, and how many admissions had each, by the tails that best fit those seen.

        The last count is of all that were too long for the period.
        """
        start = max(ordered[int(len(ordered) * (1 - TAIL_SHARE))], self._longest / 100)
        # Whole days are spread over the half day on each side.
        edges = np.geomspace(start, self._longest, 101)
        edges = edges if (ordered % 1).any() else np.unique(edges.round().clip(1)) - 0.5
        if len(edges) < 2:  # the period is a day or so
            return np.zeros(0), np.zeros(0)
        lengths = np.append((edges[1:] + edges[:-1]) / 2, self._longest)
        seen = np.append(np.histogram(ordered, edges)[0], 0)
        shares = -np.diff(candidate_tails(edges / edges[0]), append=0)
        visible = shares * self._chance(lengths)
        fits = xlogy(seen, visible / visible.sum(axis=1, keepdims=True) + 1e-300).sum(axis=1)
        return lengths, seen.sum() * by_likelihood(fits, shares / visible.sum(axis=1, keepdims=True))


def require_long_follow_up(stays: Stays, starts: Floats) -> None:
    """Refuses training stays that are mostly recent: censoring shows nothing past the longest follow-up."""
    if np.isnan(starts).all() or len(stays) < _FEWEST_FOR_A_TAIL:
        return
    period, followed = np.nanmax(starts + stays.days) - np.nanmin(starts), np.sort(stays.days)[-MIN_PATIENTS]
    curve = stays.still_in()
    unended = curve.at(followed) - np.mean(stays.ended & (stays.days > followed))
    if unended > _MOST_UNENDED and period < _SHORTEST_FOLLOW_UP * curve.area(followed):
        raise InputError(
            f"The period is too short. The training stays cover {period:,.0f} days, and {unended:.0%} of "
            "admissions last longer than they were followed, so the mean stay cannot be told. Give a longer "
            "period, a later export of the same one, or a later `after`."
        )
