"""Which stays an export could hold: how it was cut, as its dates show, and what makes up for the cut."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from scipy.special import ndtr, xlogy

from decursus.arrays import Flags, Floats
from decursus.encoding.cells import as_numbers
from decursus.errors import InputError
from decursus.evaluation.privacy import MIN_PATIENTS
from decursus.stay.data.stays import Stays
from decursus.study.schema import ExportKind

_CLEAR = 6.0  # a log likelihood ratio; chance gives one as large in about 1 table of 400
_STRAY_SHARE = 0.02  # of stays that may lie beyond either end of the period
_NEGLIGIBLE = 0.001  # a mean stay, as a share of the period
_LOWEST_CHANCE = 0.2  # so that no stay stands for more than five
_TAIL_SHARE, _MOST_UNSEEN, _FEW_UNSEEN = 0.3, 0.02, 0.005
_SPREADS, _PLACES = np.geomspace(0.05, 2, 80), np.linspace(-2, 2, 41)
_SHORTEST_PERIOD, _SHORTEST_FOLLOW_UP = 5, 4  # in mean stays: without the running stays, and with them
_FEWEST_FOR_A_TAIL, _MOST_UNENDED = 100, 0.05

# By whether the period's start, and its end, are limits on the discharge rather than on the admission.
_KINDS: dict[tuple[bool, bool], ExportKind] = {
    (False, False): "admitted",
    (True, True): "discharged",
    (False, True): "admitted and discharged",
    (True, False): "in hospital",
}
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

    def require_long_enough(self, stays: Stays, advice: str) -> None:
        """For stays that are already corrected."""
        if self.kind == "admitted and discharged":
            unseen = self._weights(stays.days)[1]
            mean = np.average(stays.days, weights=stays.weights) + unseen * self._longest / 2
            if self._longest >= _SHORTEST_PERIOD * mean or unseen <= _FEW_UNSEEN:
                return
            problem = f"{self._longest:,.0f} days, which cannot show how long the longest stays last"
        elif self.kind == "in hospital":
            if (whole := int((stays.follow_up.entry == 0).sum())) >= min(3 * MIN_PATIENTS, len(stays) / 2):
                return
            problem = f"a time in which only {whole} of them began, which cannot show how many leave early"
        else:
            return
        raise InputError(
            f"The period is too short. These stays are those {self.kind} within {problem}. {advice} "
            "If the table was cut in another way, give `export` under [admissions]."
        )

    @property
    def _longest(self) -> float:
        """No longer stay fits in the period."""
        return self.discharges[1] - self.admissions[0]

    def _chance(self, days: Floats) -> Floats:
        """That a stay so long is in the table, against the likeliest length's, if admissions are steady."""
        (first_in, last_in), (first_out, last_out) = self.admissions, self.discharges
        room = np.minimum(last_in, last_out - days) - np.maximum(first_in, first_out - days)
        return np.clip(room / min(last_in - first_in, last_out - first_out, self._longest), 0, 1)

    def _weights(self, days: Floats) -> tuple[Floats, float]:
        """Also gives the share of admissions that were too long for the period.

        The longest stays stand for those, and for the ones that were too unlikely to be given a full weight.
        """
        chance = self._chance(days)
        inside = np.flatnonzero(chance > 0)  # the others have stray dates
        weights = np.where(chance > 0, 1 / np.maximum(chance, _LOWEST_CHANCE), 1)
        if len(inside) < MIN_PATIENTS:
            return weights, 0.0
        inside = inside[np.argsort(days[inside], kind="stable")]
        lengths, counts = self._tail(days[inside])
        missed = counts @ (1 - np.minimum(self._chance(lengths) / _LOWEST_CHANCE, 1))
        unseen = counts[lengths >= self._longest].sum() / (weights.sum() + missed)
        longest = inside[-max(3, len(inside) // 1000) :]
        weights[longest] += min(missed, _MOST_UNSEEN * weights.sum()) / len(longest)
        return weights / weights.mean(), float(unseen)

    def _tail(self, ordered: Floats) -> tuple[Floats, Floats]:
        """Long lengths, and how many admissions had each, by the log-normal tail that best fits those seen.

        The last count is of all that were too long for the period.
        """
        start = max(ordered[int(len(ordered) * (1 - _TAIL_SHARE))], self._longest / 100)
        # Whole days are spread over the half day on each side.
        edges = (
            np.geomspace(start, self._longest, 101)
            if (ordered % 1).any()
            else _day_edges(start, self._longest)
        )
        lengths = np.append((edges[1:] + edges[:-1]) / 2, self._longest)
        seen = np.append(np.histogram(ordered, edges)[0], 0)
        # Each candidate has a spread of log lengths, and a place for the tail's start among them.
        spread, place = (grid.reshape(-1, 1) for grid in np.meshgrid(_SPREADS, _PLACES))
        shares = -np.diff(ndtr(-place - np.log(edges / edges[0]) / spread), append=0)
        visible = shares * self._chance(lengths)
        fits = xlogy(seen, visible / visible.sum(axis=1, keepdims=True) + 1e-300).sum(axis=1)
        return lengths, shares[fits.argmax()] * seen.sum() / visible[fits.argmax()].sum()


def _day_edges(first: float, last: float) -> Floats:
    return np.unique(np.geomspace(max(first, 1), max(last, first + 1, 2), 101).round()) - 0.5


def require_long_follow_up(stays: Stays, starts: Floats) -> None:
    """For training. Censoring makes up for running stays only as far as some stay has been followed."""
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


def start_days(admitted: pl.Series | None, days: Floats, days_per_unit: float) -> Floats:
    """Each admission in days, on the hospital's own clock. Lengths in whole days count from midnight."""
    if admitted is None:
        return np.full(len(days), np.nan)
    starts = as_numbers(admitted) * (1 if admitted.dtype.is_temporal() else days_per_unit)
    return starts if (days % 1).any() else np.floor(starts)


def find_export(stays: Stays, starts: Floats, dated: bool, stated: ExportKind | None) -> Export:
    """Plain numbers may count from each patient's own zero, so only the study can say how they were cut."""
    known = ~np.isnan(starts)
    if not (known & stays.ended).any() or not (dated or stated):
        if stated in ("admitted and discharged", "in hospital"):
            raise InputError(
                f'`export = "{stated}"` needs the admission date: give `admitted` under [outcome].'
            )
        return Export(stated, period="in one period")
    starts, days, ended = starts[known], stays.days[known], stays.ended[known]
    ends = starts + days
    middle = np.median(starts + days / 2)
    early, late = (_spread(days[half]) for half in (starts + days / 2 <= middle, starts + days / 2 >= middle))
    # With time reversed, the first admission looks like the last discharge, and the last like the first.
    first_in, last_out = (
        _emptying(-ends, -starts, early),
        _emptying(starts, _past_the_export(ends, ended), late, ended),
    )
    first_out, last_in = _first_leaving(starts, ends, early, ended), _first_leaving(-ends, -starts, late)

    low, high = np.quantile(starts, [0.01, 0.99])
    kind = stated
    if kind is None and np.minimum(days, late[-1]).mean() > _NEGLIGIBLE * (high - low):
        if max(first_out.evidence, last_out.evidence) >= _CLEAR:
            # Admissions may stop some time before discharges do, and then both ends show.
            rival = min(last_in.evidence, max(last_in.evidence / 4, _CLEAR))
            kind = _KINDS[first_out.evidence > first_in.evidence, last_out.evidence > rival]
        elif max(first_in.evidence, last_in.evidence) >= _CLEAR:
            kind = "admitted"
    if kind is None:
        return Export()
    tick = 0.0 if (ends % 1).any() else 1.0  # a date stands for its whole day
    opened = -first_in.moment if first_in.evidence >= _CLEAR else max(starts.min(), low - (high - low) / 98)
    closed = last_out.moment + tick
    last_admitted = starts[starts <= closed].max() + tick
    export = {
        "admitted": Export(kind),
        "discharged": Export(kind, discharges=(first_out.moment, closed)),
        "admitted and discharged": Export(kind, (opened, last_admitted), (-np.inf, closed)),
        "in hospital": Export(kind, discharges=(first_out.moment, np.inf)),
    }[kind]
    first = first_out.moment if kind in ("discharged", "in hospital") else opened
    last = last_out.moment if export.cut_by_discharge else starts[starts <= high + (high - low) / 20].max()
    return replace(export, period=f"from {_month(first)} to {_month(last)}" if dated else "in one period")


class _Edge(NamedTuple):
    moment: float
    evidence: float  # the log likelihood ratio of a cut there, against none


def _past_the_export(ends: Floats, ended: Flags) -> Floats:
    """Stays that are censored together, as the table ends, were still running: they outlast every other."""
    if ended.all():
        return ends
    days, counts = np.unique(np.floor(ends[~ended]), return_counts=True)
    exported = days[::-1][counts[::-1].argmax()]
    if exported + 1 < _outermost(ends[ended], latest=True)[-1]:
        return ends
    return np.where(~ended & (ends >= exported - 1), np.inf, ends)


def _spread(days: Floats) -> Floats:
    """A hundred lengths that stand for all."""
    return np.quantile(days, np.linspace(0.005, 0.995, 100), method="nearest")


def _emptying(starts: Floats, ends: Floats, lengths: Floats, ended: Flags | None = None) -> _Edge:
    """A late moment at which nobody is in, or about to come, although many of those admitted should be in."""
    moments = _outermost(ends if ended is None else ends[ended], latest=True)
    starts, ends = np.sort(starts), np.sort(ends)
    admitted = np.searchsorted(starts, moments, "right")
    expected = admitted - np.searchsorted(starts, moments[:, None] - lengths, "right").mean(axis=1)
    seen = np.searchsorted(starts, moments + lengths[-1], "right") - np.searchsorted(ends, moments, "right")
    return _clearest(moments, expected, seen)


def _first_leaving(starts: Floats, ends: Floats, lengths: Floats, ended: Flags | None = None) -> _Edge:
    """An early moment by which nobody has left, although many of those admitted should have."""
    moments = _outermost(ends if ended is None else ends[ended], latest=False)
    starts, ends, long_ago = np.sort(starts), np.sort(ends), moments - lengths[-1]
    should_have_left = np.searchsorted(starts, moments[:, None] - lengths).mean(axis=1)
    expected = should_have_left - np.searchsorted(starts, long_ago)
    return _clearest(moments, expected, np.searchsorted(ends, moments) - np.searchsorted(ends, long_ago))


def _outermost(moments: Floats, latest: bool) -> Floats:
    """Those at which the period could end or start, outermost first. Any beyond it would be strays."""
    count, ordered = 3 + int(_STRAY_SHARE * len(moments)), np.sort(moments)
    return np.unique(ordered[-count:])[::-1] if latest else np.unique(ordered[:count])


def _clearest(moments: Floats, expected: Floats, seen: Floats) -> _Edge:
    """Counts are taken to be Poisson. A cut must hide at least three quarters of what was expected."""
    evidence = expected - seen - seen * np.log(np.maximum(expected, 1) / np.maximum(seen, 1))
    evidence = np.where(seen <= expected / 4, evidence, 0)
    return _Edge(float(moments[evidence.argmax()]), float(evidence.max()))


def _month(days: float) -> str:
    """A report gives no exact date, since the first or last is one patient's."""
    return f"{datetime(1970, 1, 1) + timedelta(days=float(days)):%B %Y}"
