"""Fitted trees as plain arrays, so that opening a model and predicting need not load LightGBM."""

from typing import Any, NamedTuple, Self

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

    @classmethod
    def from_lightgbm(cls, text: str) -> Self:
        """From the text of a model that does not take zero for missing."""
        starts, links, numbers, masks = [0], [], [], list[Ints]()
        for block in text.partition("end of trees")[0].split("\nTree=")[1:]:
            fields = dict(line.split("=") for line in block.split("\n")[1:] if line)
            own_links, own_numbers = _nodes(fields, starts[-1], masks)
            links.append(own_links)
            numbers.append(own_numbers)
            starts.append(starts[-1] + len(own_numbers))
        levels = np.zeros((len(masks), max(map(len, masks), default=0)), bool)
        for row, mask in zip(levels, masks, strict=True):
            row[: len(mask)] = mask
        return cls(np.array(starts), np.concatenate(links, dtype=np.int32), np.concatenate(numbers), levels)

    def with_usual(self, usual: Floats) -> Self:
        """A copy in which a missing value goes where its column's `usual` one does, unless that is NaN.

        LightGBM takes a gap that training never had for zero, which would make an unknown age a newborn's.
        """
        links, values = self.links.copy(), usual[self.links[:, _COLUMN]]
        goes_left = values <= self.numbers
        for node in np.flatnonzero((links[:, _LEVELS] >= 0) & ~np.isnan(values)):
            goes_left[node] = values[node] in np.flatnonzero(self.levels[links[node, _LEVELS]])
        ways = np.where(goes_left, links[:, _LEFT], links[:, _RIGHT])
        links[:, _MISSING] = np.where(np.isnan(values), links[:, _MISSING], ways)
        return self._replace(links=links)

    def predict(self, table: Floats) -> Floats:
        """Each row's sum of scores: log odds, for a binary objective."""
        scores = np.zeros(len(table))
        _descend(*self, np.ascontiguousarray(table), np.empty(_ROWS_AT_ONCE, np.int32), scores)
        return scores


def _nodes(fields: dict[str, str], first: int, masks: list[Ints]) -> tuple[Ints, Floats]:
    """One tree's splits and then its leaves, numbered from `first`. Adds its sets of levels to `masks`."""

    def field(name: str, kind: Any = np.int64) -> Any:
        return np.array(fields.get(name, "").split(), kind)

    thresholds, scores, kinds = field("threshold", float), field("leaf_value", float), field("decision_type")
    splits = len(thresholds)
    children = np.array([field("left_child"), field("right_child")])
    left, right = first + np.where(children < 0, splits + ~children, children)
    # Bit 0 marks a category, bit 1 that missing goes left, and bit 3 that training met a missing value.
    categories = kinds & 1 > 0
    missing_left = np.where(kinds & 8, kinds & 2 > 0, thresholds >= 0) & ~categories
    rows = np.where(categories, len(masks) + thresholds, -1).astype(int)
    if categories.any():
        words = np.split(field("cat_threshold", "<u4"), field("cat_boundaries")[1:-1])
        masks += [np.unpackbits(own.view(np.uint8), bitorder="little") for own in words]
    leaves = np.outer(first + splits + np.arange(len(scores)), [0, 1, 1, 1, 0]) - [0, 0, 0, 0, 1]
    links = np.column_stack([field("split_feature"), left, right, np.where(missing_left, left, right), rows])
    return np.concatenate([links, leaves]), np.concatenate([thresholds, scores])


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
