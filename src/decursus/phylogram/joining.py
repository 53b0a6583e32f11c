"""Neighbour joining (Saitou and Nei 1987): from distances to an unrooted tree."""

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.phylogram.tree import Tree
from decursus.running.compiling import njit


def neighbour_joining(distances: Floats, order: Ints | None = None) -> Tree:
    """Branches may be zero or negative. Ties are broken by leaves' total distances, then by `order`."""
    leaves = len(distances)
    if leaves < 3:
        return Tree(leaves, np.full(leaves, leaves), np.full(leaves, distances.max() / 2))
    order = np.arange(leaves) if order is None else order
    order = order[np.argsort(np.sort(distances, axis=1).sum(axis=1)[order], kind="stable")]
    distances = distances[np.ix_(order, order)].astype(np.float64, copy=False)
    parents, lengths = np.empty(2 * leaves - 3, np.int64), np.empty(2 * leaves - 3)
    _join(distances, order, distances.sum(axis=0), np.empty(leaves), parents, lengths)
    return Tree(leaves, parents, lengths)


@njit(cache=True, nogil=True, error_model="numpy", unroll=False, _nrt=False)
def _join(
    distances: Floats, nodes: Ints, totals: Floats, outward: Floats, parents: Ints, lengths: Floats
) -> None:
    """Works in place: the first `active` rows and columns are the subtrees that are not yet joined."""
    leaves = len(nodes)
    for active in range(leaves, 3, -1):
        for other in range(active):
            outward[other] = totals[other] / (active - 2)
        first, second = _closest(distances, outward, active)
        joint, between = 2 * leaves - active, distances[first, second]
        parents[nodes[first]] = parents[nodes[second]] = joint
        lengths[nodes[first]] = (between + outward[first] - outward[second]) / 2
        lengths[nodes[second]] = between - lengths[nodes[first]]

        total = 0.0
        for other in range(active):
            if other != first and other != second:
                both = distances[first, other] + distances[second, other]
                distances[first, other] = distances[other, first] = (both - between) / 2
                totals[other] += distances[first, other] - both
                total += distances[first, other]
        nodes[first], totals[first] = joint, total
        last = active - 1
        nodes[second], totals[second] = nodes[last], totals[last]
        for other in range(last):
            distances[second, other] = distances[other, second] = distances[last, other]
        distances[second, second] = 0.0
    around = (distances[0, 1] + distances[0, 2] + distances[1, 2]) / 2
    for tip in range(3):
        parents[nodes[tip]] = 2 * leaves - 3
        lengths[nodes[tip]] = around - distances[(tip + 1) % 3, (tip + 2) % 3]


@njit(no_cpython_wrapper=True)
def _closest(distances: Floats, outward: Floats, active: int) -> tuple[int, int]:
    best, first, second = np.inf, 0, 1
    for later in range(1, active):
        # Few rows hold a better pair, and counting those is much quicker than finding the minimum.
        row, bar, better = distances[later], best + outward[later], 0
        for earlier in range(later):
            better += row[earlier] - outward[earlier] < bar
        if better:
            for earlier in range(later):
                score = row[earlier] - outward[earlier] - outward[later]
                if score < best:
                    best, first, second = score, earlier, later
    return first, second
