"""FS-OPA's sensitivity methods, which compare the shapes of the best and the worst stays' trees."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from decursus.phylogram.tree import LeafSet, Tree, members


@dataclass(frozen=True, eq=False)
class Clades:
    """A tree cut at the edge between two nodes: two clades, each rooted at the cut."""

    tree: Tree
    ends: tuple[int, int]

    @property
    def sides(self) -> tuple[LeafSet, LeafSet]:
        return self.tree.beyond(*self.ends[::-1]), self.tree.beyond(*self.ends)

    @cached_property
    def _edges(self) -> list[tuple[int, int]]:
        return self.tree.walk(*self.ends)[1:] + self.tree.walk(*self.ends[::-1])[1:]

    @cached_property
    def subtrees(self) -> dict[int, LeafSet]:
        """The leaves under each node."""
        under = {end: self.tree.beyond(start, end) for start, end in self._edges}
        return under | dict(zip(self.ends, self.sides, strict=True))

    @cached_property
    def siblings(self) -> list[LeafSet]:
        """For each leaf, the leaves under its parent's other child."""
        siblings = [0] * self.tree.leaves
        for parent, node in self._edges:
            if node < self.tree.leaves:
                siblings[node] = self.subtrees[parent] ^ (1 << node)
        return siblings


def middle_cuts(tree: Tree) -> list[Clades]:
    """The tree cut at the middle of its longest path, counted in edges: one cut for each middle edge."""
    heights = [0] * (len(tree.parents) + 1)
    for node, parent, _ in tree.edges:
        heights[parent] = max(heights[parent], heights[node] + 1)

    def depth(start: int, end: int) -> int:
        depths = {start: 0}
        for came_from, node in tree.walk(start, end):
            depths[node] = depths[came_from] + 1
        return max(depths.values())

    # Step towards the deepest branch until it is at most one edge deeper than the next.
    centre = len(tree.parents)
    while True:
        depths = {
            end: heights[end] + 1 if end < centre else depth(centre, end) for end in tree.neighbours[centre]
        }
        deepest, second = sorted(depths.values(), reverse=True)[:2]
        ends = [end for end in depths if depths[end] == deepest]
        if deepest - second <= 1:
            return [Clades(tree, (centre, end)) for end in ends]
        centre = ends[0]


def matched_clades(best: Tree, worst: Tree) -> tuple[Clades, Clades]:
    """The middle cuts of two trees whose clades share most leaves. First sides match, as do second sides."""

    def shared(pair: tuple[Clades, Clades]) -> tuple[int, ...]:
        sides = list(zip(pair[0].sides, pair[1].sides, strict=True))
        # The leaf sets themselves break ties, since the numbers of inner nodes are arbitrary.
        return sum((one & other).bit_count() for one, other in sides), *max(sides)

    turned = [Clades(worst, ends) for cut in middle_cuts(worst) for ends in (cut.ends, cut.ends[::-1])]
    return max(product(middle_cuts(best), turned), key=shared)


def moved_leaves(best: Clades, worst: Clades) -> LeafSet:
    """The leaves that are in matching clades of both trees, but with other siblings (the paper's SM1)."""
    in_both = (best.sides[0] & worst.sides[0]) | (best.sides[1] & worst.sides[1])
    return sum(1 << leaf for leaf in members(in_both) if best.siblings[leaf] != worst.siblings[leaf])


def beside_targets(clades: Clades, targets: Iterable[int]) -> LeafSet:
    """Each target with its siblings in this tree (the paper's SM2)."""
    found = 0
    for target in targets:
        found |= 1 << target | clades.siblings[target]
    return found
