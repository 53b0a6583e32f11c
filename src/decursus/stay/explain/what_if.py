"""The mean stay that the model would predict if a column had other values, and how sure a change is."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from decursus.arrays import Floats
from decursus.cox.likelihood import Likelihood
from decursus.cox.shrinkage import fit_shrunk
from decursus.evaluation.results import Estimate
from decursus.stay.data.stays import Stays
from decursus.stay.hazards.model import StayModel
from decursus.stay.hazards.timeline import causes, on_grid, risk_sets

_AVERAGED = 400  # about how many stays each mean is taken over
_RANKED = 10_000
_Z = 1.96


class MeanStay(NamedTuple):
    days: float
    hazard_ratio: float  # of discharge, against the stays as they are
    slopes: Floats  # cause by term: the days gained if that coefficient rose by one in every period


class WhatIf:
    def __init__(self, model: StayModel, training: Stays) -> None:
        self.model, self._training = model, training.select(model.columns)
        # A few long stays weigh much in a mean, so the sample is spread evenly over the predicted lengths.
        many = self._training.columns.gather_every(1 + len(training) // _RANKED)
        order = np.argsort(model.days(model.predictors_of(many))[:, 0], kind="stable")
        self.rows = many[order[(step := max(1, len(order) // _AVERAGED)) // 2 :: step]]
        self._design = model.encoding.design(self.rows)
        self._predictors = model.predictors(self._design)

    @cached_property
    def days(self) -> float:
        """With the stays as they are."""
        return self._mean_stay(self._predictors)[0]

    def with_each(self, columns: Sequence[pl.Series]) -> list[MeanStay]:
        """Each series gives new values of the same column, one for each of `rows`."""
        model, name, count = self.model, columns[0].name, self.rows.height
        spans = zip(self._design.spans(), model.encoding.owners(), strict=True)
        terms = np.concatenate([span for span, owners in spans if name in owners])
        # Only the terms that hold this column change. The first copy of the rows is as they are.
        touched = model.encoding.involving(name)
        base = self.rows[touched.columns]
        copies = touched.design(pl.concat([base, *map(base.with_columns, columns)], how="vertical_relaxed"))
        logs = np.column_stack([copies.times(own[terms]) for own in (model.typical, *model.coefficients)])
        found = []
        for first in range(count, copies.rows, count):
            moves = logs[first : first + count] - logs[:count]
            predictors = self._predictors + moves[:, 1:]
            changed, slopes = copies.take(np.arange(first, first + count)), []
            days, gained = self._mean_stay(predictors)
            for weights in gained:
                slopes.append(self._design.sums(weights))
                slopes[-1][terms] = changed.sums(weights)
                slopes[-1] -= model.means * weights.sum()
            found.append(MeanStay(days, np.exp(moves[:, 0].mean()), np.array(slopes)))
        return found

    def change(self, before: MeanStay, after: MeanStay) -> Estimate:
        """The interval is by the delta method. It takes the chosen columns as given."""
        gaps = zip(after.slopes - before.slopes, self._covariances, strict=False)
        reach, days = _Z * np.sqrt(sum(gap @ own @ gap for gap, own in gaps)), after.days - before.days
        return Estimate(value=days, low=days - reach, high=days + reach)

    def _mean_stay(self, predictors: Floats) -> tuple[float, Floats]:
        """With its slope in each cause's log hazard, by cause and row."""
        model = self.model
        spent = model.still_in(predictors) * model.steps
        slopes = -np.exp(predictors) * (spent @ model.hazards.T) / len(spent)
        by_cause = [slopes[:, model.fatal == fatal].sum(1) for fatal in (False, True)]
        return float(model.times[0] + spent.sum(1).mean()), np.array(by_cause)

    @cached_property
    def _covariances(self) -> list[Floats]:
        """Of each cause's shrunk coefficients, widened by as much as one patient's stays are alike."""
        stays = on_grid(self._training)
        design, found = self.model.encoding.design(stays.columns), []
        patients = np.unique(stays.patients, return_inverse=True)[1]
        for event in causes(stays):
            sets = risk_sets(stays, event)
            fit = fit_shrunk(Likelihood(design, sets), rounds=1)
            residuals = sets.observed - fit.point.expected
            widening = (np.bincount(patients, residuals) ** 2).sum() / max(residuals @ residuals, 1e-12)
            found.append(fit.inverse * max(widening, 1))
        return found
