"""The mean stay that the model would predict if a column had other values, and how sure a change is."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from decursus.arrays import Floats
from decursus.cox.algebra import invert
from decursus.cox.likelihood import Likelihood
from decursus.cox.shrinkage import fit_shrunk
from decursus.evaluation.bootstrap import estimate
from decursus.evaluation.results import Estimate
from decursus.special import ndtri
from decursus.stay.data.stays import Stays
from decursus.stay.hazards.model import FARTHEST, StayModel
from decursus.stay.hazards.timeline import causes, on_grid, risk_sets

_AVERAGED = 5_000  # the most stays that each mean is taken over
_RANKED = 10_000
_SPANS = 24  # of time, for the endings and as many again for the days
_NORMAL = ndtri((np.arange(100) + 0.5) / 100)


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
        self.rows = many[order[(step := 1 + len(order) // _AVERAGED) // 2 :: step]]
        self._hazards, self._steps = _coarse(model)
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
            for weights, centre in zip(gained, self._centres, strict=True):
                slopes.append(self._design.sums(weights))
                slopes[-1][terms] = changed.sums(weights)
                slopes[-1] -= centre * weights.sum()
            found.append(MeanStay(days, np.exp(moves[:, 0].mean()), np.array(slopes)))
        return found

    def change(self, before: MeanStay, after: MeanStay) -> Estimate:
        """The interval takes the chosen columns as given.

        The two means' logarithms are normal, by the delta method, so a sure ratio keeps its sign even where
        both means are unsure.
        """
        slopes = np.stack([before.slopes / before.days, after.slopes / after.days], axis=1)
        sizes, axes = np.linalg.eigh(
            sum(own @ one @ own.T for own, one in zip(slopes, self._covariances, strict=False))
        )
        roots = axes * np.sqrt(sizes.clip(min=0))
        first, second = (
            np.minimum(
                mean.days * np.exp(np.add.outer(root[0] * _NORMAL, root[1] * _NORMAL).clip(max=FARTHEST)),
                self.model.times[0] + self._steps.sum(),
            )
            for mean, root in zip((before, after), roots, strict=True)
        )
        low, high = np.quantile(second - first, [0.025, 0.975])
        return estimate(after.days - before.days, low, high)

    def _mean_stay(self, predictors: Floats) -> tuple[float, Floats]:
        """With its slope in each cause's log hazard, by cause and row."""
        model = self.model
        ratios = np.exp(np.minimum(predictors, FARTHEST), dtype=np.float32)
        still_in = np.exp(np.maximum(ratios @ -self._hazards, -FARTHEST))
        slopes = ratios * (still_in @ (self._hazards * self._steps).T)
        by_cause = np.array([~model.fatal, model.fatal], np.float32) @ slopes.T
        return float(model.times[0] + (still_in @ self._steps).mean(dtype=float)), by_cause.astype(
            float
        ) / -len(ratios)

    @cached_property
    def _centres(self) -> list[Floats]:
        """Whatever the coefficients, the baselines would keep the mean of the stays as they are."""
        return [self._design.sums(own / (own.sum() or 1)) for own in self._mean_stay(self._predictors)[1]]

    @cached_property
    def _covariances(self) -> list[Floats]:
        """Of each cause's coefficients, with their shrinkage, and wider where a patient's stays are alike."""
        stays = on_grid(self._training)
        design, found = self.model.encoding.design(stays.columns), list[Floats]()
        patients = np.unique(stays.patients, return_inverse=True)[1]
        for event in causes(stays):
            sets = risk_sets(stays, event)
            fit = fit_shrunk(Likelihood(design, sets), rounds=1)
            residuals = sets.observed - fit.point.expected
            widening = (np.bincount(patients, residuals) ** 2).sum() / max(residuals @ residuals, 1e-12)
            # Where two terms go together, only the prior shares out their effect. So each one's prior is
            # widened to reach the effect that it would have alone.
            alone = fit.information @ fit.coefficients / (np.diag(fit.information) + 1)
            narrow = fit.variances[design.block_of_term]
            wide = narrow + 2 * alone**2
            covariance = invert(fit.information + np.diag(1 / wide))
            shrunk_by = covariance @ (fit.coefficients * (1 / narrow - 1 / wide))
            found.append(covariance * max(widening, 1) + np.outer(shrunk_by, shrunk_by))
        return found


def _coarse(model: StayModel) -> tuple[Floats, Floats]:
    """The model's cumulative hazards and `steps` over a few spans of time, which barely moves a mean."""
    steps, still_in = model.steps, np.exp(-model.hazards.sum(axis=0))
    elapsed = np.sqrt(steps.cumsum() / max(steps.sum(), 1e-300))
    span = np.unique(np.floor(_SPANS * elapsed) - np.floor(_SPANS * still_in), return_inverse=True)[1]
    days = np.bincount(span, steps)
    hazards = np.array([np.bincount(span, steps * own) for own in model.hazards]) / days.clip(min=1e-300)
    return hazards.astype(np.float32), days.astype(np.float32)
