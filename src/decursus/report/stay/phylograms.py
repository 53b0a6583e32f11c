"""The phylograms of the shortest and the longest stays, drawn face to face."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from decursus.report.charts.chart import BLUE, GREY, INK, ORANGE, RED, Chart, Spec
from decursus.report.charts.marks import FIXED_WIDTH, keyed, layered, mark, tips
from decursus.report.charts.shared import Named
from decursus.report.words.numbers import count, listed
from decursus.stay.results import StayFit
from decursus.stay.selection.results import DrawnPhylogram

WIDTH, GAP, LINE, LETTER, SHORTEST_REACH = 920, 150, 14, 7.5, 150
FRACTIONS = {2: "half", 4: "quarter", 8: "eighth"}
CLADES = {"First clade": BLUE, "Second clade": ORANGE}
ROLES = {"Chosen": INK, "Length of stay": RED, "Not chosen": GREY}


@dataclass(frozen=True)
class TreeLayout:
    depth: dict[int, float]  # from 0 at the root to 1 at the furthest leaf
    line: dict[int, float]
    parent: dict[int, int]
    clade: dict[int, int]


def phylograms(results: StayFit) -> Named:
    trees = {(tree.fraction, tree.end): tree for tree in results.phylograms}
    moved = {change.fraction: change.columns for change in results.changes.moved}
    for fraction, part in FRACTIONS.items():
        if (fraction, "short") not in trees:
            continue
        short, long = trees[fraction, "short"], trees[fraction, "long"]
        changed = [name for name in moved.get(fraction, []) if name in results.selected]
        caption = (
            f"{short.name} on the left and {long.name} on the right, {count(short.stays)} stays "
            f"each. Columns that keep their clade but change neighbours (*): {len(moved.get(fraction, []))}"
            + (f", among them the chosen {listed(changed)}." if changed else ".")
        )
        if short.beside_target or long.beside_target:
            caption += " SM2 keeps those beside a target (†)."
        drawing = _facing(short, long, results.selected, moved.get(fraction, []))
        yield f"phylograms_{fraction}", Chart(f"The shortest {part} against the longest", caption, drawing)


def _facing(short: DrawnPhylogram, long: DrawnPhylogram, chosen: list[str], moved: list[str]) -> Spec:
    branches: list[Spec] = []
    leaves: list[Spec] = []
    label = LETTER * (3 + max(map(len, short.leaves + long.leaves)))
    reach = max((WIDTH - GAP) / 2 - label, SHORTEST_REACH)
    width = round(GAP + 2 * (reach + label))
    for side, tree in enumerate((short, long)):
        layout = _layout(tree)
        x = {node: abs(side * width - reach * depth) for node, depth in layout.depth.items()}
        for node, parent in layout.parent.items():
            clade, y = list(CLADES)[layout.clade[node]], layout.line[node]
            branches.append({"x": x[parent], "x2": x[node], "y": y, "y2": y, "clade": clade})
            branches.append(
                {"x": x[parent], "x2": x[parent], "y": layout.line[parent], "y2": y, "clade": clade}
            )
        for leaf, name in enumerate(tree.leaves):
            role = "Length of stay" if name in tree.target else "Chosen" if name in chosen else "Not chosen"
            edge = abs(side * width - reach - 4)
            place: Spec = {"x": edge, "x2": x[leaf], "y": layout.line[leaf], "side": side}
            signs = ("*" if name in moved else "") + ("†" if leaf in tree.beside_target else "")
            place["label"] = f"{name} {signs}" if signs else name
            leaves.append(place | {"name": name, "role": role, "cluster": tree.clusters[leaf] + 1})
    right = {leaf["name"]: leaf["y"] for leaf in leaves if leaf["side"]}
    links = [
        leaf | {"x": (width - GAP) / 2, "x2": (width + GAP) / 2, "y2": right[leaf["name"]]}
        for leaf in leaves
        if not leaf["side"] and leaf["role"] != "Not chosen" and leaf["name"] in right
    ]
    at = {channel: {"field": channel, "type": "quantitative", "scale": None} for channel in "xy"}
    across = at | {"x2": {"field": "x2"}}
    between = across | {"y2": {"field": "y2"}}
    told = tips(name="Column", role="Role", cluster="Cluster")
    labels = mark(
        "text",
        at | {"text": {"field": "label"}, "fill": keyed("role", ROLES, legend=None), "tooltip": told},
        fontSize=11,
        align={"expr": "datum.side ? 'right' : 'left'"},
        fontWeight={"expr": "datum.role == 'Not chosen' ? 400 : 700"},
    )
    layers = [
        mark("rule", across, color="#dde2e6", strokeDash=[1, 2], aria=False),
        mark("rule", between | {"stroke": keyed("clade", CLADES)}, branches, strokeCap="square", aria=False),
        mark("rule", between | {"color": keyed("role", ROLES, legend=None)}, links, opacity=0.6, aria=False),
        labels,
    ]
    height = LINE * max(len(short.leaves), len(long.leaves))
    return (
        layered(leaves, layers, width, height)
        | FIXED_WIDTH
        | {"resolve": {"scale": {"color": "independent"}}}
    )


def _layout(tree: DrawnPhylogram) -> TreeLayout:
    """Roots the tree on the branch between its two clades. Loops, not recursion: a tree may be one chain."""
    near: dict[int, dict[int, float]] = defaultdict(dict)
    for a, b, length in tree.edges:
        # Most branches inside a tree are tiny beside those to its leaves, or even negative.
        near[a][b] = near[b][a] = max(length, 0) ** 0.5 + 0.04
    root, ends = -1, _cut(near, tree.clades)
    half = near[ends[0]].pop(ends[1]) / 2
    del near[ends[1]][ends[0]]
    for end in ends:
        near[root][end] = near[end][root] = half
    parent = _parents(near, root)
    depth, clade = {root: 0.0}, {end: side for side, end in enumerate(ends)}
    for node, above in parent.items():
        depth[node] = depth[above] + near[node][above]
        clade.setdefault(node, clade.get(above, 0))
    in_order = [node for node in parent if node < len(tree.leaves)]
    line = {leaf: LINE * (place + 0.5) for place, leaf in enumerate(reversed(in_order))}
    for node in [*reversed(parent), root]:
        if node not in line:
            below = [line[child] for child in near[node] if child != parent.get(node)]
            line[node] = (min(below) + max(below)) / 2
    deepest = max(depth.values())
    return TreeLayout({node: far / deepest for node, far in depth.items()}, line, parent, clade)


def _cut(near: dict[int, Any], clades: list[int]) -> tuple[int, int]:
    """The two ends of the branch that best parts the clades, the first clade's end first."""
    parent = _parents(near, 0)
    lean = {node: 2 * clades[node] - 1 if node < len(clades) else 0 for node in near}
    for node in reversed(parent):
        lean[parent[node]] += lean[node]
    node = max(parent, key=lambda node: abs(2 * lean[node] - lean[0]))
    return (parent[node], node) if 2 * lean[node] > lean[0] else (node, parent[node])


def _parents(near: dict[int, Any], root: int) -> dict[int, int]:
    """Each other node's parent, in depth-first order."""
    parent, waiting = {}, [(child, root) for child in near[root]]
    while waiting:
        node, above = waiting.pop()
        parent[node] = above
        waiting += [(child, node) for child in near[node] if child != above]
    return parent
