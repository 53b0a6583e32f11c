"""The time after a prediction, cut into intervals. Every learner gives log odds for each of them.

In each interval a patient who is still there is asked in turn: does the event happen, and if not, does a
competing end? These are yes-or-no questions, so the loss is a logistic one, and someone who is censored
simply stops being asked. Any risk is then a sum over the answers.
"""

from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.evaluation.logistic import Trials
from decursus.follow_up import COMPETING, EVENT, FollowUp
from decursus.special import expit

# Time is cut at these shares of exits. The last is high, as an open interval has no use for the censored.
# Cuts are rounded, so that none is a patient's own time.
_CUTS = (0.12, 0.25, 0.38, 0.52, 0.66, 0.8, 0.93)
_SHARED = 0.3  # how much the intervals that come soon, and the later ones, borrow from each other
_MOST_PERIODS = 3
_EVENTS_A_PERIOD = 250  # with fewer, the noise of one more score outweighs what it can find
_BORROWED = 0.02  # the weight of the other periods


class Score(NamedTuple):
    """A number for each row, to which each interval adds its intercept."""

    cause: int
    heeds: Floats  # [interval]: its weight as the score is learnt
    says: Floats  # [interval]: the score's share of its cause's log odds
    is_soon: bool = False


@cache
def _scores(count: int, causes: int, soon: int, periods: int) -> tuple[Score, ...]:
    """A period's say falls off in a line to the next period."""
    whole, is_soon = np.ones(count), np.arange(count) < soon
    plain = [Score(cause, whole, whole) for cause in range(causes)]
    if soon:
        says = is_soon * (1 - _SHARED)
        plain[-1:] = (
            Score(causes - 1, np.where(is_soon, _SHARED, 1), 1 - says),
            Score(causes - 1, np.where(is_soon, 1, _SHARED / 3), says, is_soon=True),
        )
    shares = (1 - np.abs(np.linspace(0, periods - 1, count) - np.arange(periods)[:, None])).clip(0)
    return tuple(
        one._replace(heeds=(one.heeds * share.clip(_BORROWED)).astype(np.float32), says=one.says * share)
        for share in shares
        for one in plain
    )


class Intervals(NamedTuple):
    ends: Floats  # hours from the prediction. Each horizon is one, so the last may be infinite.
    horizons: Floats  # in the study's order
    causes: int  # 2 where competing ends have a hazard of their own; otherwise they count as no event
    soon: int = 0  # how many of the first intervals have a further score for the last cause
    periods: int = 1  # how many stretches of the intervals have scores of their own

    @classmethod
    def at_horizons(cls, horizons: tuple[float, ...]) -> Self:
        """One interval a horizon, and the event alone: with one horizon, that is a plain label."""
        return cls(np.unique(np.round(horizons, 9)), np.round(horizons, 9), 1)

    @classmethod
    def fitted(cls, follow_up: FollowUp, horizons: tuple[float, ...]) -> Self:
        """Cut most finely where most follow-up ends."""
        plain = cls.at_horizons(horizons)
        inside = follow_up.duration <= plain.ends[-1]
        if not inside.any():
            return plain
        cuts = [float(f"{cut:.2g}") for cut in np.quantile(follow_up.duration[inside], _CUTS)]
        ends = np.unique([*plain.ends, *(cut for cut in cuts if 0 < cut < plain.ends[-1])])
        return cls(ends, plain.horizons, 1 + int((follow_up.cause[inside] == COMPETING).any()))

    @property
    def places(self) -> Ints:
        """[horizon]: the interval that ends at it."""
        return np.searchsorted(self.ends, self.horizons)

    @property
    def trend(self) -> Floats:
        """[interval]: from -1/2 to 1/2, for effects that grow or fade."""
        return np.linspace(-0.5, 0.5, len(self.ends)) if len(self.ends) > 1 else np.zeros(1)

    @property
    def scores(self) -> tuple[Score, ...]:
        """What trees and a regression learn. One score for all time would blur effects that change with it:
        blood pressure tells who dies soon, and cancer who dies later."""
        return _scores(len(self.ends), self.causes, self.soon, self.periods)

    def by_score(self, trials: Trials) -> list[Trials]:
        return [Trials(*(part[..., one.cause] * one.heeds for part in trials)) for one in self.scores]

    def of_scores(self, logits: Iterable[Floats]) -> Floats:
        """[score, row, interval] to [row, interval, cause]."""
        sums: list[Any] = [0.0] * self.causes
        for score, own in zip(self.scores, logits, strict=True):
            sums[score.cause] = sums[score.cause] + score.says * own
        return np.stack(sums, -1)

    def in_periods(self, patients_with_event: int) -> Self:
        affordable = min(_MOST_PERIODS, patients_with_event // _EVENTS_A_PERIOD, len(self.ends))
        return self._replace(periods=max(1, affordable))

    def trials(self, follow_up: FollowUp) -> Trials:
        """Someone censored inside an interval counts for the share of it that they were seen."""
        starts = np.append(0, self.ends[:-1])
        # An end with no date is taken to come last.
        duration = np.nan_to_num(follow_up.duration, nan=min(self.ends[-1], np.finfo(float).max))[:, None]
        ends_here = (starts < duration) & (duration <= self.ends) & follow_up.ended[:, None]
        at_risk = np.where(ends_here, 1, ((duration - starts) / (self.ends - starts)).clip(0, 1))
        event = ends_here & (follow_up.cause == EVENT)[:, None]
        return self._asked_in_turn(at_risk, event, ends_here & ~event)

    def weighted_labels(self, follow_up: FollowUp, weights: Floats) -> Trials:
        """The label at the end of each interval, where `weights[row, interval]` make up for the censored."""
        by_end = np.column_stack([follow_up.labels(end) == 1 for end in self.ends])
        at_risk = weights * ~np.pad(by_end[:, :-1], [(0, 0), (1, 0)])
        return self._asked_in_turn(at_risk, at_risk * by_end, np.zeros_like(at_risk))

    def expected_trials(self, logits: Floats) -> Trials:
        """What would be seen on average, with no censoring, if these log odds were true."""
        at_risk, event, competing = self._chances(logits)
        return self._asked_in_turn(at_risk, event, competing)

    def curves(self, logits: Floats) -> Floats:
        """[row, interval, event | competing end]: the chance of each by the end of each interval."""
        return np.stack(self._chances(logits)[1:], -1).cumsum(1)

    def _chances(self, logits: Floats) -> tuple[Floats, Floats, Floats]:
        """Of reaching each interval, of the event in it, and of a competing end in it."""
        event = expit(logits[..., 0].astype(np.float64))
        competing = expit(logits[..., 1]) if self.causes == 2 else np.zeros_like(event)
        competing = (1 - event) * np.where(np.isinf(self.ends), 1, competing)
        reached = np.ones_like(event)
        np.cumprod((1 - event - competing)[:, :-1].clip(0), 1, out=reached[:, 1:])
        return reached, reached * event, reached * competing

    def _asked_in_turn(self, at_risk: Floats, event: Floats, competing: Floats) -> Trials:
        asked = np.isfinite(self.ends)  # in an open interval, all without the event have a competing end
        pairs = (at_risk, (at_risk - event) * asked), (event, competing * asked)
        return Trials(*(np.stack(pair[: self.causes], -1, dtype=np.float32) for pair in pairs))
