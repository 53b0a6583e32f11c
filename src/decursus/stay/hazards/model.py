"""A fitted stay model: Cox hazards of discharge and of death, and the days that follow from both."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from decursus.arrays import Flags, Floats, State, batches
from decursus.cox.design import Design
from decursus.cox.risksets import RiskSets
from decursus.encoding.encoding import Encoding
from decursus.evaluation.privacy import MIN_PATIENTS
from decursus.notices import notice, warn
from decursus.special import bdtrc
from decursus.stay.data.long_stays import days_beyond
from decursus.stay.data.stays import Stays
from decursus.stay.hazards.longest import LongestStays

_TAIL = 0.1  # the share of stays that may fall on each side of the range
FARTHEST = 50  # the largest log hazard ratio, so that exp() cannot overflow
_MORE_THAN_USUAL, _BY_CHANCE = 2, 0.05  # rare values get a notice once clearly twice as common as in training
_ROWS_AT_ONCE = 50_000
_CURVES_AT_ONCE = 1_000
_ARRAYS = ("times", "coefficients", "hazards", "fatal", "means", "typical")


@dataclass(frozen=True)
class Hazard:
    """One cause of leaving, over one span of time."""

    sets: RiskSets
    coefficients: Floats
    fatal: bool
    optimism: Floats | float = 0.0  # how far each stay's own outcome pulled its fitted log hazard


@dataclass(frozen=True)
class StayModel:
    encoding: Encoding
    times: Floats  # the days on which curves step
    coefficients: Floats  # hazard by term
    hazards: Floats  # hazard by time: each one's cumulative baseline, for terms at their `means`
    fatal: Flags  # which hazards are of death
    means: Floats
    typical: Floats  # the coefficients of discharge, taken over the whole stay
    horizon: float  # days to which the mean is restricted
    tails: tuple[float, float] = (_TAIL, _TAIL)  # the chances of ending before and after the range
    overrun: float = 0.0  # days added for a stay that reaches the horizon, where the export hid such stays

    @classmethod
    def assemble(
        cls, encoding: Encoding, design: Design, stays: Stays, fitted: Sequence[Hazard], typical: Floats
    ) -> "StayModel":
        """Adds baselines to fitted coefficients, and sets the range so that it holds on `stays`."""
        horizon = _horizon(stays.days)
        longest = LongestStays.of(stays, horizon)
        horizon = float(longest.merged(horizon))
        beyond = days_beyond(stays, horizon)
        stays = replace(stays, follow_up=replace(stays.follow_up, exit=longest.merged(stays.days)))
        times = np.union1d(stays.days[stays.ended], [horizon, longest.length])
        means = design.sums(np.full(design.rows, 1 / design.rows))
        coefficients = np.array([hazard.coefficients for hazard in fitted])
        steps = np.zeros((len(fitted), len(times)))
        model = cls(
            encoding,
            times,
            coefficients,
            steps,
            np.array([each.fatal for each in fitted]),
            means,
            typical,
            horizon,
        )
        predictors = model.predictors(design)
        for hazard, own, predictor in zip(fitted, steps, predictors.T, strict=True):
            predictor -= hazard.optimism  # baselines and ranges must suit new stays
            logs = hazard.sets.log_hazards(hazard.sets.at(np.ascontiguousarray(predictor)))
            places = np.searchsorted(times, longest.merged(hazard.sets.times)).clip(max=len(times) - 1)
            np.add.at(own, places, np.exp(logs))
        model = replace(model, hazards=steps.cumsum(axis=1))
        rows = np.arange(0, len(stays), max(1, len(stays) // _ROWS_AT_ONCE))
        predictors, sample = predictors[rows], stays.select([]).take(rows)
        if beyond:
            reaching = np.exp(-np.exp(predictors) @ model.hazards[:, model._last_step])
            model = replace(model, overrun=beyond / np.average(reaching, weights=sample.admissions))
        return replace(model, tails=model._tails(predictors, sample))

    @property
    def columns(self) -> list[str]:
        return self.encoding.columns

    @property
    def kinds(self) -> dict[str, str]:
        return self.encoding.kinds

    @property
    def interactions(self) -> list[tuple[str, str]]:
        return list(dict.fromkeys(pair.columns for pair in self.encoding.pairs))

    @property
    def _last_step(self) -> int:
        """The place among `times` of the last day before the horizon."""
        return max(int(np.searchsorted(self.times, self.horizon)) - 1, 0)

    @property
    def steps(self) -> Floats:
        """The days that the mean counts for being still in at each of `times`."""
        steps = np.diff(np.minimum(self.times, self.horizon), append=self.horizon)
        steps[self._last_step] += self.overrun
        return steps

    def restricted_to(self, horizon: float) -> "StayModel":
        """A copy whose mean counts no day after this one."""
        return replace(self, horizon=horizon, overrun=0.0)

    def predict(self, frame: pl.DataFrame) -> pl.DataFrame:
        """`expected_days`, `median_days`, `low_days` and `high_days` for each row."""
        days = self.days(self.predictors_of(frame))
        self.tell_of_unseen(frame)
        if self.overrun:
            notice(
                "The training data did not show the longest stays to their end, so `expected_days` includes "
                "days that were extrapolated from the others."
            )
        if never := int(np.isnan(days[:, 1]).sum()):
            notice(
                f"For {never:,} admissions the chance of still being in never falls to one half within the "
                "time that training stays were followed, so `median_days` is empty."
            )
        if beyond := int(np.isnan(days[:, 3]).sum()):
            notice(
                f"For {beyond:,} of the admissions the range runs past the time that "
                "training stays were followed. `high_days` stops there, so read it as 'at least'."
            )
        # The last digits depend on a row's place in its batch, and would rank admissions that are alike.
        days[:, 0] = days[:, 0].round(9)
        days[:, 2:] = np.nan_to_num(days[:, 2:], nan=self.times[-1])
        names = ("expected_days", "median_days", "low_days", "high_days")
        return pl.DataFrame(
            [pl.Series(name, own, nan_to_null=True) for name, own in zip(names, days.T, strict=True)]
        )

    def tell_of_unseen(self, frame: pl.DataFrame) -> None:
        for name, count in self.encoding.unseen(frame).items():
            _tell_unseen(name, count, frame.height, self.encoding.seen[name].rare_share)

    def predictors(self, design: Design) -> Floats:
        """Row by hazard: the log hazard ratios against the average stay."""
        centred = [design.times(own) - self.means @ own for own in self.coefficients]
        return np.clip(np.column_stack(centred), -FARTHEST, FARTHEST)

    def predictors_of(self, frame: pl.DataFrame) -> Floats:
        pieces = (frame[rows] for rows in batches(frame.height, _ROWS_AT_ONCE))
        return np.vstack([self.predictors(self.encoding.design(piece)) for piece in pieces])

    def still_in(self, predictors: Floats) -> Floats:
        """Row by time: the chance of neither discharge nor death by the end of each of `times`."""
        return np.exp(-np.exp(np.minimum(predictors, FARTHEST)) @ self.hazards)

    def days(self, predictors: Floats) -> Floats:
        """Row by mean, median, low and high. A point that a curve never reaches is NaN."""
        steps, times = self.steps, np.append(self.times, np.nan)
        days = np.empty((len(predictors), 4))
        for rows in batches(len(predictors), _CURVES_AT_ONCE):
            curves = self.still_in(predictors[rows])
            days[rows, 0] = self.times[0] + curves @ steps
            for place, level in enumerate((0.5, 1 - self.tails[0], self.tails[1]), start=1):
                days[rows, place] = times[np.count_nonzero(curves > level, axis=1)]
        return days

    def state(self) -> State:
        saved = {"encoding": self.encoding.state(), "horizon": self.horizon, "tails": list(self.tails)}
        return saved | {"overrun": self.overrun}, {name: getattr(self, name) for name in _ARRAYS}

    @classmethod
    def restore(cls, state: State) -> "StayModel":
        saved, arrays = state
        low, high = saved["tails"]
        encoding, own = Encoding.restore(saved["encoding"]), {name: arrays[name] for name in _ARRAYS}
        return cls(encoding, **own, horizon=saved["horizon"], tails=(low, high), overrun=saved["overrun"])

    def _tails(self, predictors: Floats, stays: Stays) -> tuple[float, float]:
        """Widens the range until at most a tenth of these stays fall on each side of it."""
        risks, at = np.exp(predictors), np.searchsorted(self.times, stays.days)
        padded = np.pad(self.hazards, ((0, 0), (1, 0)))
        before, after = (np.exp(-(risks * padded[:, place].T).sum(axis=1)) for place in (at, at + 1))
        shares = stays.shares()
        below, above = (
            np.quantile(chance, _TAIL, weights=shares, method="inverted_cdf")
            for chance in (1 - after, before)
        )
        low, high = np.clip([below, above], _TAIL / 5, _TAIL).tolist()
        return low, high


def _tell_unseen(name: str, count: int, rows: int, rare_share: float) -> None:
    """Rare values are not saved, so a new one cannot be told from them. Only an unusual number is told of."""
    if bdtrc(count - 1, rows, min(_MORE_THAN_USUAL * rare_share, (1 + rare_share) / 2)) > _BY_CHANCE:
        return
    say = warn if count > rows / 2 else notice
    rare = ", or seen in few patients," if rare_share else ""
    say(
        f"`{name}` has a value not seen in training{rare} in {count:,} of {rows:,} admissions. "
        "Such values are pooled with the rare ones."
    )


def _horizon(days: Floats) -> float:
    """Far enough out to lose little of the mean, but short of single stays and of mistyped dates."""
    usual, rare = np.quantile(days, [0.99, 0.998], method="higher")
    return float(max(usual, min(rare, 2 * usual, np.sort(days)[-MIN_PATIENTS:][0])))
