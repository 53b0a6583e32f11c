"""The partial likelihood of coefficients, with its score, information and score residuals."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.cox.design import Design
from decursus.cox.risksets import Risks, RiskSets
from decursus.running.compiling import njit

_BATCH = 2048  # risk sets or clusters held at once, so that memory does not grow with untied times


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

    def score_spread(self, point: Point, clusters: Ints) -> Floats:
        """The sum over clusters of the outer product of their score residuals, for robust errors."""
        sets, risks, width = self.sets, point.risks, self.design.width
        # For each set: `hazard` sums the hazard times the mean of X up to its time, `spared` is the part of
        # that which Efron's rule takes off for a tied event, and `means` is the mean of X.
        hazard, spared, means = np.zeros((3, sets.count + 1, width))
        for batch, at_risk, ending in self._totals(risks):
            once, tied_once, plain, mixed, square = risks.efron[batch].T[:, :, None]
            hazard[batch], spared[batch] = plain * at_risk - mixed * ending, mixed * at_risk - square * ending
            means[batch] = (once * at_risk - tied_once * ending) / sets.event_weight[batch, None]
        _accumulate_back(hazard, risks.carry)
        leaves, leaving = np.full(len(clusters), sets.count), np.zeros(len(clusters))
        leaves[sets.leavers], leaving[sets.leavers] = sets.leaves, risks.leaving_risk
        martingale, spread = sets.observed - point.expected, np.zeros((width, width))
        for first, rows in _batches(clusters, int(clusters.max()) + 1):
            totals, groups = np.zeros((_BATCH, width)), clusters[rows].astype(np.int64) - first
            self.design.add_by_group(rows, groups, martingale[rows], totals)
            joins, risk = sets.joins[rows].astype(np.int64), risks.risk[rows]
            _add_rows(hazard, joins, groups, risk, totals)
            _add_rows(hazard, leaves[rows], groups, -leaving[rows], totals)
            _add_rows(spared, joins, groups, -risk * sets.event[rows], totals)
            _add_rows(means, joins, groups, -sets.observed[rows], totals)
            spread += totals.T @ totals
        return spread

    def _totals(self, risks: Risks) -> Iterator[tuple[slice, Floats, Floats]]:
        """For a batch of sets at a time, the risk-weighted sums of X over each set and over its events."""
        sets, running = self.sets, np.zeros(self.design.width)
        joining, leaving = _batches(sets.joins, sets.count), _batches(sets.leaves, sets.count)
        for (first, rows), (_, leavers) in zip(joining, leaving, strict=True):
            size = min(_BATCH, sets.count - first)
            totals = np.zeros((2 * size, self.design.width))
            groups = sets.joins[rows].astype(np.int64) - first + size * sets.event[rows]
            self.design.add_by_group(rows, groups, risks.risk[rows], totals)
            groups = sets.leaves[leavers].astype(np.int64) - first
            self.design.add_by_group(sets.leavers[leavers], groups, -risks.leaving_risk[leavers], totals)
            batch = slice(first, first + size)
            _accumulate(totals[:size], totals[size:], risks.carry[batch], running)
            yield batch, totals[:size], totals[size:]


def _batches(groups: Ints, count: int) -> Iterator[tuple[int, Ints]]:
    """Each batch's first group and its rows, for the groups below `count`."""
    rows = np.flatnonzero(groups < count)
    batches = (groups[rows] // _BATCH).astype(np.uint16)
    firsts = range(0, count, _BATCH)
    ends = np.bincount(batches, minlength=len(firsts)).cumsum()
    return zip(firsts, np.split(rows[np.argsort(batches, kind="stable")], ends), strict=False)


@njit(cache=True, nogil=True)
def _accumulate(others: Floats, ending: Floats, carry: Floats, running: Floats) -> None:
    for k in range(len(others)):
        for term in range(len(running)):
            running[term] = running[term] * carry[k] + others[k, term] + ending[k, term]
            others[k, term] = running[term]


@njit(cache=True, nogil=True)
def _accumulate_back(steps: Floats, carry: Floats) -> None:
    for k in range(len(steps) - 2, -1, -1):
        for term in range(steps.shape[1]):
            steps[k, term] += carry[k + 1] * steps[k + 1, term]


@njit(cache=True, nogil=True)
def _add_rows(table: Floats, lines: Ints, groups: Ints, weights: Floats, totals: Floats) -> None:
    for i in range(len(lines)):
        if weights[i] != 0:
            line, total = table[lines[i]], totals[groups[i]]
            for term in range(len(line)):
                total[term] += weights[i] * line[term]
