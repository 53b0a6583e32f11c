"""FS-OPA's lists of columns, from phylograms of the shortest and the longest stays (Kharrat et al. 2020)."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from decursus.arrays import Ints
from decursus.phylogram.clades import Clades, beside_targets, matched_clades, moved_leaves
from decursus.phylogram.coding import as_lines, coded
from decursus.phylogram.compressing import compression_distances
from decursus.phylogram.counting import count_distances, rows_within
from decursus.phylogram.phylogram import Phylogram
from decursus.running.jobs import Runner
from decursus.stay.data.stays import Stays
from decursus.study.schema import Recipe

FRACTIONS = (2, 4, 8)
# The paper's two ways to keep a column. SM1: it changes clade between the trees of short and long stays.
# SM2: it lies beside a target, such as the length of stay.
METHODS = ("SM1", "SM2", "both")
MIN_COLUMNS = 4  # a shorter list is kept whole
_MOSTLY_EMPTY = 0.85
_CELLS, _LEAST_ROWS = 3e8, 2_000  # bounds on the work for one phylogram, and on the rows that it reads


@dataclass(frozen=True)
class TreeContrast:
    """The phylograms of the best and the worst `1 / fraction` of the stays, over the same columns."""

    fraction: int
    stays: int  # at each end
    best: Phylogram
    worst: Phylogram

    @cached_property
    def clades(self) -> tuple[Clades, Clades]:
        return matched_clades(self.best.tree, self.worst.tree)

    def of(self, names: Sequence[str]) -> "TreeContrast":
        if list(names) == self.best.names:
            return self
        return TreeContrast(self.fraction, self.stays, self.best.of(names), self.worst.of(names))

    def moved(self) -> frozenset[str]:
        return self.best.named(moved_leaves(*self.clades))

    def beside(self, targets: Sequence[str]) -> frozenset[str]:
        leaves = [self.best.names.index(target) for target in targets]
        return self.best.named(
            beside_targets(self.clades[0], leaves) | beside_targets(self.clades[1], leaves)
        )


@dataclass(frozen=True)
class Candidates:
    offered: dict[tuple[str, str], list[str]]  # by resampling and method, the columns that went in
    lists: dict[tuple[str, str], list[str]]  # and those that came out
    contrasts: list[TreeContrast]  # over every column and target
    targets: list[str]


def salient_samples(stays: Stays, fraction: int) -> tuple[Ints, Ints]:
    """The shortest and the longest `1 / fraction`. Ties keep the rows' order, which is by hash."""
    # A short stay that ended in death, or has not ended, is not a good outcome.
    rows = np.flatnonzero(stays.discharged | (stays.days >= np.median(stays.days)))
    ranked, size = rows[np.argsort(stays.days[rows], kind="stable")], len(rows) // fraction
    return np.sort(ranked[:size]), np.sort(ranked[len(rows) - size :])


def find_candidates(
    stays: Stays, targets: pl.DataFrame, recipe: Recipe, runner: Runner, identifiers: Sequence[str] = ()
) -> Candidates:
    """The paper's 21 lists: each of three methods on each of seven sets of columns (Full, RS1 to RS6).

    Targets are leaves of the trees. One enters a list only if it is also a predictor.
    """
    predictors = stays.columns.columns
    table = pl.DataFrame([*stays.columns, *(target for target in targets if target.name not in predictors)])
    contrasts = _contrasts(stays, table, recipe, runner) if len(predictors) >= MIN_COLUMNS else []
    offered: dict[tuple[str, str], list[str]] = {}
    lists: dict[tuple[str, str], list[str]] = {}
    trees: dict[tuple[str, ...], list[TreeContrast]] = {}

    def trees_of(columns: list[str]) -> list[TreeContrast]:
        if (key := tuple(columns)) not in trees:
            leaves = list(filter({*columns, *targets.columns}.__contains__, table.columns))
            trees[key] = (
                [contrast.of(leaves) for contrast in contrasts] if len(columns) >= MIN_COLUMNS else []
            )
        return trees[key]

    def run(resampling: str, columns: list[str], methods: Sequence[str] = METHODS) -> None:
        found = _sensitive(trees_of(columns), columns, targets.columns)
        for method in methods:
            offered[resampling, method] = columns
            lists[resampling, method] = [name for name in predictors if name in found[method]]

    filled = [column.name for column in stays.columns if column.null_count() <= _MOSTLY_EMPTY * len(stays)]
    distinct = _without_dates_and_copies(stays.columns[[name for name in filled if name not in identifiers]])
    shared = _in_shared_subtrees([*trees_of(predictors), *trees_of(filled), *trees_of(distinct)]) - {
        *targets.columns
    }
    run("Full", predictors)
    run("RS1", filled)
    run("RS2", distinct)
    run("RS3", [name for name in distinct if name not in shared])
    for method in METHODS:
        # The paper builds RS4 to RS6 once. A set for each method gives the tuned search more varied starts.
        voter = "both" if recipe == "paper" else method
        votes = Counter(name for resampling in ("RS1", "RS2", "RS3") for name in lists[resampling, voter])
        agreed, in_full = [name for name in predictors if votes[name] >= 2], set(lists["Full", voter])
        run("RS4", [name for name in agreed if name in in_full], [method])
        run("RS5", [name for name in agreed if name not in in_full], [method])
        run("RS6", agreed, [method])
    in_order = sorted(lists, key=lambda key: (key[0], METHODS.index(key[1])))
    return Candidates(offered, {key: lists[key] for key in in_order}, contrasts, targets.columns)


def counted_phylogram(table: pl.DataFrame) -> Phylogram:
    """The rows' order comes from their hashes, so the first rows are a fair sample."""
    sample = table.head(rows_within(_CELLS, table.width, _LEAST_ROWS))
    return Phylogram(table.columns, count_distances(coded(sample)))


def _contrasts(stays: Stays, table: pl.DataFrame, recipe: Recipe, runner: Runner) -> list[TreeContrast]:
    def phylogram(rows: Ints) -> Phylogram:
        if recipe == "tuned":
            return counted_phylogram(table[rows[: rows_within(_CELLS, table.width, _LEAST_ROWS)]])
        lines = [as_lines(column.gather(rows)) for column in table]
        return Phylogram(table.columns, compression_distances(lines, "gzip", runner))

    samples = {fraction: salient_samples(stays, fraction) for fraction in FRACTIONS}
    return [
        TreeContrast(fraction, len(best), phylogram(best), phylogram(worst))
        for fraction, (best, worst) in samples.items()
        if len(best) >= 2
    ]


def _sensitive(contrasts: list[TreeContrast], columns: list[str], targets: list[str]) -> dict[str, set[str]]:
    if not contrasts:
        return dict.fromkeys(METHODS, set(columns))  # noqa: RUF024
    by_clade = {name for contrast in contrasts for name in contrast.moved()}
    by_criterion = {name for contrast in contrasts for name in contrast.beside(targets)}
    return {"SM1": by_clade, "SM2": by_criterion, "both": by_clade | by_criterion}


def _without_dates_and_copies(table: pl.DataFrame) -> list[str]:
    """Of columns that group the rows in the same way, as a code and its label do, the first stays."""
    first: dict[bytes, str] = {}
    for column in table.head(10_000):
        if not column.dtype.is_temporal():
            # Where no value repeats, all columns group the rows alike, and only their ranks can match.
            ranks = column.rank("dense").fill_null(0).to_numpy()
            _, starts, groups = np.unique(ranks, return_index=True, return_inverse=True)
            first.setdefault(
                (starts[groups] if 2 * len(starts) < len(ranks) else ranks).tobytes(), column.name
            )
    return list(first.values())


def _in_shared_subtrees(contrasts: list[TreeContrast]) -> set[str]:
    """The leaves of every subtree that all these trees have."""
    trees = [(contrast.best.names, clades) for contrast in contrasts for clades in contrast.clades]
    if not trees:
        return set()
    shared = {
        contrasts[0].best.named(leaves) for leaves in trees[0][1].subtrees.values() if leaves.bit_count() > 1
    }
    for names, clades in trees[1:]:
        bits, subtrees = {name: 1 << leaf for leaf, name in enumerate(names)}, set(clades.subtrees.values())
        shared = {
            group
            for group in shared
            if group <= bits.keys() and sum(map(bits.__getitem__, group)) in subtrees
        }
    return set().union(*shared)
