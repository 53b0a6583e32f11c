"""Fitted trees as plain arrays."""

from typing import NamedTuple

import numpy as np

from decursus.arrays import Flags, Floats, Ints
from decursus.running.compiling import njit

_ROWS_AT_ONCE = 32
_COLUMN, _LEFT, _RIGHT, _MISSING, _LEVELS = range(5)


class Forest(NamedTuple):
    """The nodes of all trees, one tree after another. Every way out of a leaf leads back to it."""

    starts: Ints  # [tree + 1]: each tree's root
    links: Ints  # int32 [node, column | left | right | where a missing value goes | row of `levels`, or -1]
    numbers: Floats  # [node]: the highest value that goes left; for a leaf, its score
    levels: Flags  # [split of a category, level]: whether the level goes left

    def predict(self, table: Floats) -> Floats:
        """Each row's sum of scores: log odds, for a binary objective."""
        scores = np.zeros(len(table))
        _descend(*self, np.ascontiguousarray(table), np.empty(_ROWS_AT_ONCE, np.int32), scores)
        return scores


@njit(cache=True, nogil=True, boundscheck=True)
def _descend(
    starts: Ints, links: Ints, numbers: Floats, levels: Flags, table: Floats, nodes: Ints, scores: Floats
) -> None:
    # Several rows go down a tree in step, with no branch on their values, so the processor overlaps them.
    for first in range(0, len(table), len(nodes)):
        rows = min(len(nodes), len(table) - first)
        for tree in range(len(starts) - 1):
            for row in range(rows):
                nodes[row] = starts[tree]
            for _ in range(starts[tree], starts[tree + 1]):
                moved = False
                for row in range(rows):
                    node = np.uint32(nodes[row])
                    value, split = (
                        table[np.uintp(first + row), np.uint32(links[node, _COLUMN])],
                        links[node, _LEVELS],
                    )
                    way = _LEFT + (value > numbers[node]) + (_MISSING - _LEFT) * np.isnan(value)
                    if split >= 0 and not np.isnan(value):
                        way = _LEFT if 0 <= value < levels.shape[1] and levels[split, int(value)] else _RIGHT
                    nodes[row] = links[node, np.uintp(way)]
                    moved |= nodes[row] != node
                if not moved:
                    break
            for row in range(rows):
                scores[first + row] += numbers[nodes[row]]
