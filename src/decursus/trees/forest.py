"""Fitted trees as plain arrays."""

from typing import NamedTuple

import numpy as np

from decursus.arrays import Flags, Floats, Ints
from decursus.running.compiling import njit

_ROWS_AT_ONCE = 256
_COLUMN, _LEFT, _RIGHT, _MISSING, _LEVELS = range(5)


class Forest(NamedTuple):
    """The nodes of one tree after another, each after its parent. A leaf's ways lead back to it."""

    starts: Ints  # [tree + 1]: each tree's root
    links: Ints  # int32 [node, column | left | right | where a missing value goes | row of `levels`, or -1]
    numbers: Floats  # [node]: the highest value that goes left; for a leaf, its score
    levels: Flags  # [split of a category, level]: whether the level goes left

    def predict(self, table: Floats) -> Floats:
        """Each row's sum of scores. It is quickest on a float32 table in Fortran order."""
        scores, columns = np.zeros(len(table)), np.ascontiguousarray(table.T, np.float32)
        _descend(*self, columns, np.empty(_ROWS_AT_ONCE, np.int32), scores)
        return scores


@njit(_nrt=False, cache=True, nogil=True, unroll=False, boundscheck=True)
def _descend(
    starts: Ints, links: Ints, numbers: Floats, levels: Flags, columns: Floats, nodes: Ints, scores: Floats
) -> None:
    """Each split in turn moves the rows that have reached it. That needs no branch, so it runs in vectors."""
    for first in range(0, len(scores), len(nodes)):
        rows = min(len(nodes), len(scores) - first)
        for tree in range(len(starts) - 1):
            for row in range(rows):
                nodes[row] = starts[tree]
            for node in range(starts[tree], starts[tree + 1]):
                left, right, missing = links[node, _LEFT], links[node, _RIGHT], links[node, _MISSING]
                if left == node:
                    continue
                values, split = columns[links[node, _COLUMN], first : first + rows], links[node, _LEVELS]
                if split < 0:
                    _move(values, numbers[node], np.int32(node), left, right, missing, nodes)
                    continue
                for row in range(rows):
                    if nodes[row] == node:
                        is_left = 0 <= values[row] < levels.shape[1] and levels[split, int(values[row])]
                        nodes[row] = missing if np.isnan(values[row]) else left if is_left else right
            for row in range(rows):
                scores[first + row] += numbers[nodes[row]]


@njit(_nrt=False, no_cpython_wrapper=True, boundscheck=False)
def _move(values: Floats, cut: float, node: int, left: int, right: int, missing: int, nodes: Ints) -> None:
    for row in range(len(values)):
        way = right if values[row] > cut else missing
        way = left if values[row] <= cut else way
        nodes[row] = way if nodes[row] == node else nodes[row]
