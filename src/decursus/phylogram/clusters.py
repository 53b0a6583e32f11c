"""Fast Newman clusters (Newman 2004) of a tree's leaves."""

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.phylogram.tree import Tree
from decursus.running.compiling import njit


def newman_clusters(tree: Tree) -> Ints:
    """Each leaf's cluster, numbered in the order of their first leaves."""
    communities = np.arange(len(tree.parents) + 1)
    _merge_greedily(tree.parents, branch_weights(tree), communities, np.zeros(len(communities)))
    _, first_leaves, clusters = np.unique(communities[: tree.leaves], return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_leaves))[clusters]


def branch_weights(tree: Tree) -> Floats:
    """One over the length. Zero and negative branches weigh about a hundred times the mean one."""
    lengths = np.maximum(tree.lengths, 0)
    return 1 / (lengths + 0.01 * (lengths.mean() or 1.0))


@njit(cache=True, nogil=True, vectorise=False, unroll=False, _nrt=False)
def _merge_greedily(parents: Ints, weights: Floats, community: Ints, degrees: Floats) -> None:
    """Merges the two communities that raise modularity most, until none do.

    Communities of a tree stay connected, so exactly one edge joins any two that touch.
    """
    for edge, parent in enumerate(parents):
        degrees[edge] += weights[edge]
        degrees[parent] += weights[edge]
    total = 0.0
    for degree in degrees:
        total += degree
    while True:
        best, kept, merged = 0.0, -1, -1
        for edge, parent in enumerate(parents):
            one, other = community[edge], community[parent]
            gain = weights[edge] - degrees[one] * degrees[other] / total
            if one != other and gain > best:
                best, kept, merged = gain, one, other
        if kept < 0:
            return
        degrees[kept] += degrees[merged]
        for node in range(len(community)):
            if community[node] == merged:
                community[node] = kept
