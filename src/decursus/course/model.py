"""The risk learners, asked when and how a stay will end.

In a stay's cohort the event is death and discharge is the competing end, just as in a study of deaths.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import polars as pl

from decursus.arrays import Floats, Ints, State, batches
from decursus.cohort.cohort import Cohort
from decursus.course.data import Training
from decursus.course.rates import Rates, cuts
from decursus.evaluation.privacy import MIN_PATIENTS, count_patients
from decursus.follow_up import EVENT
from decursus.learners.ensemble import RiskModel, make_model
from decursus.learners.intervals import Intervals
from decursus.learners.learner import Lesson
from decursus.running.jobs import Runner
from decursus.stay.remaining import Remaining
from decursus.study.durations import hours_in
from decursus.study.schema import ModelSettings

_SOON = 1 / 3  # the share of exits that count as coming soon
_SHARES = {"trees": 0.55, "logistic": 0.1, "network": 0.35}  # of a blend: trees tell best who leaves soon
_ROWS_AT_ONCE = 10_000  # whose curves are in memory together


class CourseModel(RiskModel):
    whole_days: bool
    knows_deaths: bool
    usual: Rates  # of the training stays, from admission
    _weights: Floats | None

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings, make_model(settings).kinds)

    def learn(self, data: Training, runner: Runner) -> Self:
        cohort, rows = data.cohort, data.rows
        follow_up, patients = cohort.follow_up.take(rows), cohort.patients_of(rows)
        self.whole_days, self.knows_deaths = data.whole_days, bool(data.outcome.died)
        self.usual = Rates.usual(data.stays, self.whole_days)
        horizons = [hours_in(one) / 24 for one in data.outcome.horizons]
        ends = (24 * cuts(follow_up.duration / 24, patients, horizons, self.whole_days)).round(9)
        soon = int(np.searchsorted(ends[:-1], np.quantile(follow_up.duration, _SOON))) + 1
        if count_patients(patients[follow_up.cause == EVENT]) >= MIN_PATIENTS:
            self.intervals = Intervals(np.append(ends, np.inf), np.array([np.inf]), 2, soon)
        else:  # too few deaths to learn who dies, so any end is the event
            self.intervals = Intervals(ends, ends[[(len(ends) - 1) // 2]], 1, soon)
        self._weights = data.weights
        return self.fit(self._as_learnt(cohort), rows, data.seed, runner)

    def _as_learnt(self, cohort: Cohort) -> Cohort:
        if self.intervals.causes == 2:
            return cohort
        return replace(with_any_end(cohort), horizons=tuple(self.intervals.horizons))

    def _correct(self, cohort: Cohort, rows: Ints, curves: Floats) -> None:
        """The days left come from the whole curve, so there is no one horizon to correct."""

    def _share(self, kind: str) -> float:
        return _SHARES.get(kind) or super()._share(kind)

    def _lesson(self, cohort: Cohort, rows: Ints, cores: int) -> Lesson:
        return Lesson(
            rows, rows, self.intervals, self.settings, 0, cores, weights=self._weights, competing_weight=1
        )

    def recalibrate_to(self, data: Training) -> None:
        """Moves each interval's rates of discharge and death to those of other data."""
        rows, self._weights = data.rows, data.weights
        trials = self._lesson(data.cohort, rows, 1).trials(self._as_learnt(data.cohort), rows)
        self.blend = self.blend.centred(self._learners_logits(data.cohort, rows), trials)
        self.usual = Rates.usual(data.stays, self.whole_days)

    def rates(self, cohort: Cohort, rows: Ints, runner: Runner | None = None) -> Rates:
        curves, ends = self.curves(cohort, rows, runner), self.intervals.ends / 24
        if self.intervals.causes == 2:
            return Rates.of_curves(ends[:-1], curves[:, :-1].sum(2), curves[..., 0], self.whole_days)
        ended = curves[..., 0]
        died = np.pad(ended, [(0, 0), (0, 1)], constant_values=1) * self.usual.fatal[0, -1]
        return Rates.of_curves(ends, ended, died, self.whole_days)

    def remaining(
        self, cohort: Cohort, rows: Ints, so_far: Floats, runner: Runner | None = None
    ) -> Remaining:
        """`so_far` are the days of stay at each of `rows`."""
        return self.rates(cohort, rows, runner).remaining(so_far, so_far, self.knows_deaths)

    def table(
        self, cohort: Cohort, rows: Ints, so_far: Floats, within: Sequence[str], runner: Runner | None = None
    ) -> pl.DataFrame:
        return pl.concat(
            self.remaining(cohort, rows[part], so_far[part], runner).table(within)
            for part in batches(len(rows), _ROWS_AT_ONCE)
        )

    def usual_table(self, so_far: Floats, within: Sequence[str]) -> pl.DataFrame:
        """The same from the days so far alone."""
        return pl.concat(
            self.usual.remaining(so_far[part], 0, self.knows_deaths).table(within)
            for part in batches(len(so_far), _ROWS_AT_ONCE)
        )

    def logits(self, cohort: Cohort, rows: Ints, runner: Runner | None = None) -> Floats:
        """What explanations move: the logarithm of the expected days left."""
        return np.log(self.table(cohort, rows, np.zeros(len(rows)), (), runner)["remaining_days"].to_numpy())

    def tendency(self, hazard_logits: Floats) -> Floats:
        """The lower the hazard of leaving alive, the more days are left."""
        return -hazard_logits[..., -1].mean(1)

    def of_logits(self, logits: Floats) -> Floats:
        return np.exp(logits)

    def state(self) -> State:
        plain, arrays = super().state()
        usual = {f"usual.{name}": getattr(self.usual, name) for name in ("ends", "per_day", "fatal")}
        return plain, arrays | usual | {"counting": np.array([self.whole_days, self.knows_deaths])}

    def restore(self, state: State) -> Self:
        arrays = state[1]
        self.whole_days, self.knows_deaths = arrays["counting"].tolist()
        self.usual = Rates(
            arrays["usual.ends"], arrays["usual.per_day"], arrays["usual.fatal"], self.whole_days
        )
        return super().restore(state)


def with_any_end(cohort: Cohort) -> Cohort:
    """A copy whose event is that the stay ends, either way."""
    follow_up = cohort.follow_up
    return replace(
        cohort, follow_up=replace(follow_up, cause=np.where(follow_up.ended, EVENT, follow_up.cause))
    )
