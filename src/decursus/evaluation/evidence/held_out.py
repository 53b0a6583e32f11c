"""Held-out predictions of either task, in the one form that this package's figures need."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from decursus.arrays import Flags, Floats, Ints
from decursus.evaluation.bootstrap import Statistic, estimate
from decursus.evaluation.proportions import Z95
from decursus.evaluation.results import Estimate, Estimates


class Amounts(NamedTuple):
    """Events or bed-days, row by row. The weights make up for censoring, and a censored row has none."""

    observed: Floats
    expected: Floats
    weights: Floats
    patients: Ints
    rows: Ints  # among the held-out ones

    @property
    def totals(self) -> tuple[float, float]:
        return float(self.weights @ self.observed), float(self.weights @ self.expected)

    @property
    def ratio(self) -> Estimate:
        """Observed over expected, with an interval on the log scale that allows for a patient's repeats."""
        observed, expected = self.totals
        if not (observed and expected):
            return estimate(np.nan)
        pulls = self.weights * (self.observed / observed - self.expected / expected)
        error = np.linalg.norm(np.bincount(np.unique(self.patients, return_inverse=True)[1], pulls))
        return estimate(*(observed / expected * np.exp(Z95 * error * np.array([0, -1, 1]))))


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The functions take places among these rows, and allow for those rows' own censoring."""

    patients: Ints
    events: Flags
    is_binary: bool  # whether rows without the event are a group to protect too
    ranking: str  # the name of the metric that says how well rows are ranked
    predicted: Floats  # what they are ranked by
    metrics: Callable[[Ints], Estimates]
    ranking_by: Callable[[Ints, Floats], Statistic]  # given any number for each of those places
    amounts: Callable[[Ints], Amounts | None]  # None if they were not followed for long enough
    seed: int

    @property
    def sides(self) -> tuple[Flags, ...]:
        """The outcomes of which a count under ten is withheld."""
        return (self.events, ~self.events) if self.is_binary else (self.events,)

    def calibration(self, places: Ints) -> Estimates:
        amounts = self.amounts(places)
        return {"observed_over_expected": estimate(np.nan) if amounts is None else amounts.ratio}
