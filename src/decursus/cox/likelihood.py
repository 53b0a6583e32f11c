"""The partial likelihood of coefficients, with its score and information."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.cox.design import Design
from decursus.cox.risksets import Risks, RiskSets
from decursus.running.compiling import njit

BATCH = 2048  # risk sets or clusters held at once, so that memory does not grow with untied times


@dataclass(frozen=True)
class Point:
    log_likelihood: float
    score: Floats
    risks: Risks
    expected: Floats  # events, for each row


@dataclass(frozen=True)
class Likelihood:
    design: Design
    sets: RiskSets

    def at(self, coefficients: Floats) -> Point:
        risks = self.sets.at(self.design.times(coefficients))
        expected = self.sets.expected(risks)
        return Point(risks.log_likelihood, self.design.sums(self.sets.observed - expected), risks, expected)

    def information(self, point: Point, by_time: Floats | None = None, rough: bool = False) -> Floats:
        """X' diag(expected) X, less the products of the risk sets' means. `by_time` weighs each set."""
        expected = point.expected if by_time is None else self.sets.expected(point.risks, by_time)
        information = self.design.gram(expected, rough)
        for batch, at_risk, ending in self._totals(point.risks):
            _, _, plain, mixed, square = point.risks.efron[batch].T
            weight = 1.0 if by_time is None else by_time[batch]
            # Efron's sum over tied events is a quadratic in `at_risk` and `ending`. Written as a sum of two
            # squares, it takes two matrix products however many ties there are.
            tied = np.flatnonzero(mixed)
            ending = ending[tied]
            at_risk[tied] -= (mixed / plain)[tied, None] * ending
            at_risk *= np.sqrt(weight * plain)[:, None]
            ending *= np.sqrt(weight * np.maximum(square - mixed**2 / plain, 0))[tied, None]
            information -= at_risk.T @ at_risk + ending.T @ ending
        return information

    def means(self, point: Point) -> Floats:
        """Three tables with a line for each set, and one of zeros for the spare set.

        They hold the hazard's step times the mean of X, the part of that which Efron's rule spares a tied
        event, and the mean of X. The first two are scaled as the set's risks are.
        """
        steps, spared, means = tables = np.zeros((3, self.sets.count + 1, self.design.width))
        for batch, at_risk, ending in self._totals(point.risks):
            once, tied_once, plain, mixed, square = point.risks.efron[batch].T[:, :, None]
            steps[batch], spared[batch] = plain * at_risk - mixed * ending, mixed * at_risk - square * ending
            means[batch] = (once * at_risk - tied_once * ending) / self.sets.event_weight[batch, None]
        return tables

    def _totals(self, risks: Risks) -> Iterator[tuple[slice, Floats, Floats]]:
        """For a batch of sets at a time, the risk-weighted sums of X over each set and over its events."""
        sets, running = self.sets, np.zeros(self.design.width)
        joining, leaving = batches(sets.joins, sets.count), batches(sets.leaves, sets.count)
        for (first, rows), (_, leavers) in zip(joining, leaving, strict=True):
            size = min(BATCH, sets.count - first)
            totals = np.zeros((2 * size, self.design.width))
            groups = sets.joins[rows].astype(np.int64) - first + size * sets.event[rows]
            self.design.add_by_group(rows, groups, risks.risk[rows], totals)
            groups = sets.leaves[leavers].astype(np.int64) - first
            self.design.add_by_group(sets.leavers[leavers], groups, -risks.leaving_risk[leavers], totals)
            batch, at_risk, ending = slice(first, first + size), totals[:size], totals[size:]
            at_risk += ending
            at_risk[0] += risks.carry[first] * running
            accumulate(at_risk, risks.carry[batch])
            running = at_risk[-1].copy()
            yield batch, at_risk, ending


def batches(groups: Ints, count: int) -> Iterator[tuple[int, Ints]]:
    """Each batch's first group and its rows, for the groups below `count`."""
    rows = np.flatnonzero(groups < count)
    if 0 < count <= BATCH:
        return iter([(0, rows)])
    numbers = (groups[rows] // BATCH).astype(np.uint16)
    firsts = range(0, count, BATCH)
    ends = np.bincount(numbers, minlength=len(firsts)).cumsum()
    return zip(firsts, np.split(rows[np.argsort(numbers, kind="stable")], ends), strict=False)


@njit(cache=True, nogil=True, _nrt=False, unroll=False)
def accumulate(lines: Floats, carry: Floats) -> None:
    """Running totals, in place, in which the total so far is multiplied by `carry` at each line."""
    for k in range(1, lines.shape[0]):
        for term in range(lines.shape[1]):
            lines[k, term] += carry[k] * lines[k - 1, term]
