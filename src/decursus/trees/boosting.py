"""Gradient-boosted trees, each grown from questions drawn at random, which keeps it from learning noise."""

from collections.abc import Iterator, Sequence
from math import ceil
from typing import NamedTuple

import numpy as np

from decursus.arrays import Array, Flags, Floats, Ints
from decursus.running.jobs import stop_if_cancelled
from decursus.trees.bins import MISSING, Bins
from decursus.trees.forest import Forest
from decursus.trees.growing import QUESTIONS_AT_ONCE, Scratch, grow
from decursus.trees.losses import Loss

_MOST_TREES = 1500
_PATIENCE = 2.7  # trees times the learning rate
_TREES_A_STAGE = 6  # after which the stopping rows are asked, and levels are ranked again
_NEAR = 0.06  # how far a cut that is followed up moves, as a share of the bins
_LEVEL_PENALTY, _MOST_LEVELS = 100.0, 4


class Boosting(NamedTuple):
    rate: float = 0.06
    leaves: int = 16
    penalty: float = 100.0  # on the squares of the leaves' scores
    questions: float = 0.15  # that each tree chooses from, for each column
    follows_up: bool = False  # whether some of them are near copies of those that have just gained most


class Stage(NamedTuple):
    """A few trees as `grow` writes them."""

    questions: Ints  # [tree, column | shift | highest, question]
    ranks: dict[int, Array]  # for each category, the cell that each of its bins was given
    splits: Ints
    values: Floats


def boost(bins: Bins, cells: Array, held: Flags, loss: Loss, seed: int, settings: Boosting) -> Forest:
    """Learns from the rows of `cells[column, row]` that are not `held`, until those that are no longer gain.

    Rows past the end of `held` have no part in it.
    """
    random, training = np.random.default_rng(seed), int((~held).sum())
    cells = cells.take(held.argsort(kind="stable"), 1)
    categories = {column: cells[column].copy() for column in bins.levels if bins.counts[column] > 2}
    count = QUESTIONS_AT_ONCE * max(1, ceil(settings.questions * len(cells) / QUESTIONS_AT_ONCE))
    scratch, nodes = Scratch.sized(count, cells.shape[1], training, settings.leaves), 2 * settings.leaves - 1
    fewest, scores = int(np.clip(training // 50, 3, 6)), np.zeros(cells.shape[1])
    stages: list[Stage] = []
    best, lowest = 0, np.inf
    for questions in _questions(bins, count, random):
        stop_if_cancelled()
        if stages and settings.follows_up:
            _follow_up(questions, stages[-1], bins, random)
        shape = (_TREES_A_STAGE, nodes)
        stages.append(stage := Stage(questions, {}, np.zeros((*shape, 2), np.int64), np.zeros(shape)))
        for tree in range(_TREES_A_STAGE):
            slopes = loss.slopes(scores[:training])
            for column, own in categories.items() if tree == 0 else ():
                stage.ranks[column] = _ranks(own[:training], bins.counts[column], slopes)
                stage.ranks[column].take(own, out=cells[column], mode="clip")
            grow(
                cells, questions[tree], slopes, settings.rate, settings.penalty, fewest,
                scores, stage.splits[tree], stage.values[tree], *scratch,
            )  # fmt: skip
        if (reached := loss.stopping(scores[training:])) < lowest:
            best, lowest = len(stages), reached
        if (len(stages) - best) * _TREES_A_STAGE * settings.rate >= _PATIENCE:
            break
    return _forest(bins, stages[:best])


def _questions(bins: Bins, count: int, random: np.random.Generator) -> Iterator[Ints]:
    """Each stage's. A gap goes to either side; a question that all values pass asks only about gaps."""
    ways = bins.counts - 1 + bins.has_gaps
    skipped = np.zeros(len(ways), int)  # a category's middle cuts would follow its levels' noise
    skipped[list(bins.levels)] = (ways[list(bins.levels)] - 2 * _MOST_LEVELS).clip(0)
    useful = np.flatnonzero(ways) if ways.any() else np.zeros(1, int)
    for _ in range(_MOST_TREES // _TREES_A_STAGE // 5):
        shape = (5, _TREES_A_STAGE, count)  # several stages, as numpy is slow to start
        columns = random.choice(useful, shape)
        highest = (random.random(shape) * (ways - skipped)[columns]).astype(int)
        highest += (highest >= _MOST_LEVELS) * skipped[columns]
        shifts = (random.random(shape) < 0.5) & (highest < bins.counts[columns] - 1)
        yield from np.stack([columns, shifts, highest + shifts], 2)


def _follow_up(questions: Ints, last: Stage, bins: Bins, random: np.random.Generator) -> None:
    """Finds a few sharp effects among many columns of noise, but learns more noise where effects are many."""
    trees, nodes = np.nonzero(last.splits[..., 1])
    if not len(trees):
        return
    weights, shape = np.cumsum(last.values[trees, nodes] ** 3), (len(questions), questions.shape[2] // 4)
    drawn = weights.searchsorted(weights[-1] * random.random(shape))
    columns, shifts, highest = last.questions[trees, :, last.splits[trees, nodes, 0]].T[:, drawn]
    moved = highest - shifts + np.rint(random.normal(0, _NEAR, shape) * bins.counts[columns]).astype(int)
    highest = moved.clip(0, bins.counts[columns] - 2 + (bins.has_gaps[columns] > shifts)) + shifts
    questions[..., : shape[1]] = np.stack([columns, shifts, highest], 1)


def _ranks(cells: Array, count: int, slopes: Floats) -> Array:
    """A category's bins in the order of their mean error, so that a cut parts like from unlike."""
    first, second = (np.bincount(cells, own, count)[:count] for own in slopes)
    ranks = np.full(MISSING + 1, MISSING, np.uint8)
    ranks[np.argsort(first / (second + _LEVEL_PENALTY))] = np.arange(count)
    return ranks


def _forest(bins: Bins, stages: Sequence[Stage]) -> Forest:
    """Where training had no gaps, one goes with the usual value: an unknown age is not a newborn's."""
    questions, splits, values = (
        np.concatenate([getattr(stage, name) for stage in stages])
        for name in ("questions", "splits", "values")
    )
    sizes = 1 + 2 * np.count_nonzero(splits[..., 1], 1)
    starts, (trees, places) = (
        np.append(0, sizes.cumsum()),
        np.nonzero(np.arange(values.shape[1]) < sizes[:, None]),
    )
    (asked, children), numbers = splits[trees, places].T, values[trees, places]
    links = np.outer(np.arange(len(trees)), [0, 1, 1, 1, 0]) - [0, 0, 0, 0, 1]
    nodes = np.flatnonzero(children)
    trees, left = trees[nodes], starts[trees[nodes]] + children[nodes]
    columns, shifts, highest = questions[trees, :, asked[nodes]].T
    highest = highest - shifts
    usual_goes_left = bins.usual[columns] <= highest
    of_levels = np.flatnonzero(np.isin(columns, list(bins.levels)))
    levels = np.zeros((len(of_levels), max(map(len, bins.levels.values()), default=0)), bool)
    for row, at in enumerate(of_levels.tolist()):
        ranks = stages[trees[at] // _TREES_A_STAGE].ranks.get(columns[at], np.arange(MISSING))
        own = ranks[bins.levels[columns[at]]] <= highest[at]
        levels[row], levels[row, : len(own)], usual_goes_left[at] = own[-1], own, ranks[0] <= highest[at]
    gap_goes_left = np.where(bins.has_gaps[columns], shifts, usual_goes_left)
    links[nodes, :4] = np.transpose([columns, left, left + 1, left + 1 - gap_goes_left])
    links[nodes[of_levels], 4] = np.arange(len(of_levels))
    cuts = bins.cuts[columns, highest.clip(max=bins.cuts.shape[1] - 1)]
    numbers[nodes] = cuts.clip(max=np.finfo(np.float32).max)
    return Forest(starts, links.astype(np.int32), numbers, levels)
