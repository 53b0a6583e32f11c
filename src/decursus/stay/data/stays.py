"""Admissions with their outcomes: what every step of the length-of-stay job works on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from decursus.arrays import Flags, Floats, Ints
from decursus.follow_up import CENSORED, COMPETING, EVENT, FollowUp
from decursus.survival_curves import StepCurve, kaplan_meier

PLACEHOLDER = "(no column)"


def frame_of(columns: list[pl.Series], rows: int) -> pl.DataFrame:
    """A frame with no columns forgets its rows, so it gets an empty one, which no model can use."""
    return pl.DataFrame(columns or [pl.Series(PLACEHOLDER, dtype=pl.Float64).clear(rows)])


@dataclass(frozen=True)
class Stays:
    """One row a stay."""

    columns: pl.DataFrame  # predictors: Float64 numbers, String categories, Datetime dates; null is missing
    follow_up: FollowUp  # in days since admission
    patients: Ints  # one code per patient; each stay has its own where the patient is not known
    weights: Floats  # above 1 for a stay that also stands for those like it that the export could not hold

    @classmethod
    def of(
        cls, columns: pl.DataFrame, days: Floats, discharged: Flags, died: Flags, patients: Ints
    ) -> "Stays":
        """Stays followed from admission. One that ended neither way is censored at `days`."""
        cause = np.select([discharged, died], [EVENT, COMPETING], CENSORED)
        return cls(columns, FollowUp(np.zeros(len(days)), days, cause), patients, np.ones(len(days)))

    def __len__(self) -> int:
        return len(self.follow_up)

    @property
    def days(self) -> Floats:
        return self.follow_up.exit

    @property
    def discharged(self) -> Flags:
        """Who left alive."""
        return self.follow_up.cause == EVENT

    @property
    def died(self) -> Flags:
        return self.follow_up.cause == COMPETING

    @property
    def ended(self) -> Flags:
        return self.follow_up.ended

    @property
    def outcomes(self) -> pl.Series:
        """How each ended, as `predictions.csv` says it."""
        return pl.Series("outcome", ["censored", "discharged", "died"]).gather(
            self.discharged + 2 * self.died
        )

    @property
    def admissions(self) -> Floats:
        """How many of the period's admissions each stands for: none, if it was already in at the start."""
        return self.weights * (self.follow_up.entry == 0)

    def still_in(self) -> StepCurve:
        """The share of admissions that last beyond each day."""
        return kaplan_meier(self.follow_up, self.weights)

    def shares(self) -> Floats:
        """Each stay's part in an average over all admissions, allowing for censoring and the export's cut.

        Each step down of `still_in` is shared among the stays that end then. What the curve has left goes to
        the censored stays that outlast all those, at the days that they are known to have lasted.
        """
        curve = self.still_in()
        step = np.where(self.ended, np.searchsorted(curve.times, self.days), len(curve.times))
        weights = self.weights * (self.ended | (self.days >= curve.times.max(initial=0)))
        totals = np.bincount(step, weights, len(curve.values))[step]
        return -np.diff(curve.values, append=0)[step] * weights / np.where(totals > 0, totals, 1)

    def quantiles(self, levels: Sequence[float]) -> Floats:
        """The first day by which each share of admissions has ended, or NaN where it was never seen to."""
        curve = self.still_in()
        # The tolerance keeps a share of exactly one half from being lost to rounding.
        return np.append(curve.times, np.nan)[np.searchsorted(1 - curve.values[1:], np.array(levels) - 1e-9)]

    def take(self, rows: Ints) -> "Stays":
        return Stays(self.columns[rows], self.follow_up.take(rows), self.patients[rows], self.weights[rows])

    def select(self, names: Iterable[str]) -> "Stays":
        return replace(self, columns=frame_of([self.columns[name] for name in names], len(self)))

    def known_by(self, days: Floats) -> "Stays":
        """As the stays would have looked had each been followed for at most this long."""
        return replace(self, follow_up=self.follow_up.known_by(days))
