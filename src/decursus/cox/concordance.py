"""Harrell's concordance in n log n."""

import numpy as np

from decursus.arrays import Flags, Floats, Ints
from decursus.cox.risksets import ranked
from decursus.running.compiling import njit


class Concordance:
    """Of the pairs whose order is known, the share that `predicted` (a time) puts in the right order.

    Tied predictions count a half. Two events at the same time are not a pair, and a row censored at the
    time of an event outlasted it. The rows are sorted once, so each set of weights costs one pass.
    """

    def __init__(self, time: Floats, event: Flags, predicted: Floats) -> None:
        time, event = np.asarray(time, dtype=np.float64), np.asarray(event, dtype=bool)
        if np.isnan(time).any() or np.isnan(predicted).any():
            raise ValueError("concordance needs a time and a prediction for every row")
        self._order = np.lexsort((event, -time))
        self._time, self._event = time[self._order], event[self._order]
        distinct, ranks = np.unique(np.asarray(predicted)[self._order], return_inverse=True)
        self._ranks, self._distinct = ranks + 1, len(distinct)

    def __call__(self, weights: Floats | Ints | None = None) -> float:
        """A pair weighs the product of its rows' weights, so counts give a bootstrap sample's figure."""
        ordered = np.ones(len(self._time)) if weights is None else np.asarray(weights, float)[self._order]
        tree, at_rank = np.zeros((2, self._distinct + 1))
        right, pairs = _count_pairs(self._time, self._event, self._ranks, ordered, tree, at_rank)
        return right / pairs if pairs else float("nan")


def concordance(
    time: Floats,
    event: Flags,
    predicted: Floats,
    weights: Floats | None = None,
    start: Floats | None = None,
    strata: Ints | None = None,
) -> float:
    """An event is compared only with the rows of its own stratum that were at risk then."""
    if start is None and strata is None:
        return Concordance(time, event, predicted)(weights)
    # Strata are laid end to end. A censored twin of negative weight cancels each row before its entry.
    times, courses = ranked(time, event, start)
    offset = 0 if strata is None else strata * (len(times) + 1)
    weights = np.ones(len(time)) if weights is None else weights
    ends = np.append(courses.exit + offset, courses.entry + offset)
    twinned = Concordance(ends, np.append(event, np.zeros_like(event)), np.tile(predicted, 2))
    return twinned(np.append(weights, -weights))


@njit(cache=True, nogil=True, _nrt=False, vectorise=False, unroll=False)
def _count_pairs(
    time: Floats, event: Flags, ranks: Ints, weights: Floats, tree: Floats, at_rank: Floats
) -> tuple[float, float]:
    """The weight of the pairs in the right order, and of all pairs whose order is known.

    Rows come longest first. A Fenwick tree holds the weight, by predicted rank, of the rows that outlast the
    current one.
    """
    longer = right = pairs = 0.0
    entered = 0
    for row in range(len(time)):
        if not event[row] or weights[row] == 0:
            continue
        while time[entered] > time[row] or not event[entered]:
            node, weight = ranks[entered], weights[entered]
            at_rank[node] += weight
            longer += weight
            while weight != 0 and node < len(tree):
                tree[node] += weight
                node += node & -node
            entered += 1
        node, not_above = ranks[row], 0.0
        while node:
            not_above += tree[node]
            node &= node - 1
        right += weights[row] * (longer - not_above + at_rank[ranks[row]] / 2)
        pairs += weights[row] * longer
    return right, pairs
