"""Finds pairs of columns whose joint effect is not the sum of their own."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.cox.design import Block, Design
from decursus.encoding.encoding import Encoding
from decursus.encoding.pairs import Pair, Side
from decursus.evaluation.privacy import MIN_PATIENTS
from decursus.running.compiling import njit
from decursus.stay.data.stays import Stays

_MOST_CELLS = 100
_SCREENED_ROWS, _SUSPECTS = 50_000, 10
_STRONG = 4  # a log Bayes factor: odds of about 55 to 1
_SPREADS = np.array([0.03, 0.06, 0.12, 0.25, 0.5, 1.0])[:, None]  # prior deviations of a log hazard ratio


@dataclass(frozen=True)
class Residuals:
    """For one cause, each stay's observed events less those that the main effects expect."""

    residual: Floats
    expected: Floats


def find_pairs(
    encoding: Encoding,
    stays: Stays,
    residuals: Sequence[Residuals],
    among: Sequence[str],
    also: Iterable[tuple[str, str]],
    most: int,
) -> tuple[list[Pair], list[Block]]:
    """The best of all pairs `among` these columns and of those in `also`, with their blocks.

    A pair's evidence is the log Bayes factor of a random effect for each cell of its table, or of one for the
    product of two numbers. The more pairs are tried, the more evidence each needs.
    """
    tried = sorted({tuple(sorted(pair)) for pair in (*combinations(among, 2), *also)})
    groups, frame = encoding.groups(), stays.columns
    names = sorted({name for pair in tried for name in pair})
    sides = {name: Side.fit([encoding.parts[place] for place in groups[name]], frame[name]) for name in names}
    readings = {name: side.read(frame[name]) for name, side in sides.items()}
    # A patient's stays add up to one, so that a cell of one frequent visitor is too small to keep.
    _, patient, visits = np.unique(stays.patients, return_inverse=True, return_counts=True)
    rows = np.column_stack(
        [1 / visits[patient], *(own for each in residuals for own in (each.residual, each.expected))]
    )
    found = []
    for a, b in tried:
        (codes_a, scores_a), (codes_b, scores_b) = readings[a], readings[b]
        table = np.zeros((sides[a].size * sides[b].size, rows.shape[1]))
        _tabulate(codes_a.copy(), codes_b.copy(), sides[b].size, rows, table)  # views would compile again
        cells = np.argsort(-table[:, 0], kind="stable")[:_MOST_CELLS]
        cells = np.sort(cells[table[cells, 0] >= MIN_PATIENTS])
        options = (
            [(log_bayes_factor(table[cells, 1::2], table[cells, 2::2]), cells.tolist())]
            if len(cells) > 3
            else []
        )
        if scores_a is not None and scores_b is not None:
            product = (scores_a * scores_b).astype(float)
            product -= product.mean()
            options.append(
                (log_bayes_factor((product @ rows)[None, 1::2], (product**2 @ rows)[None, 2::2]), [])
            )
        if options:
            support, own = max(options)
            found.append((support, Pair(sides[a], sides[b], own)))
    bar = 2 + np.log(max(len(tried), 1)) / 2
    pairs = [pair for support, pair in sorted(found, key=lambda each: -each[0])[:most] if support > bar]
    return pairs, [pair.block(*(readings[name] for name in pair.columns)) for pair in pairs]


def likely_products(
    encoding: Encoding, design: Design, residuals: Sequence[Residuals]
) -> list[tuple[str, str]]:
    """Of all pairs of columns, however weak alone, those whose product explains the residuals beyond chance.

    A column is represented by its first term: a number's line, or a category's first dummy.
    """
    names = encoding.columns
    rows = slice(None, None, max(1, design.rows // _SCREENED_ROWS))
    scores = np.empty((len(names), len(range(design.rows)[rows])), dtype=np.float32)
    for own, blocks in zip(scores, encoding.groups().values(), strict=True):
        first, numbers, line, _ = design.layout[blocks[0]]
        own[:] = np.clip(design.values[first, rows], -3, 3) if numbers else design.codes[line, rows] == 1
    scores -= scores.mean(axis=1, keepdims=True)
    squares, surprise = scores**2, np.zeros((len(names), len(names)))
    for each in residuals:
        residual, expected = (own[rows].astype(np.float32) for own in (each.residual, each.expected))
        surprise += (scores * residual @ scores.T) ** 2 / (squares * expected @ squares.T + 1)
    beyond = np.argwhere(np.triu(surprise, 1) > 4 * np.log(len(names) + 1) + 4).tolist()
    return [(names[a], names[b]) for a, b in sorted(beyond, key=lambda pair: -surprise[*pair])[:_SUSPECTS]]


def worth_adding(design: Design, residuals: Sequence[Residuals]) -> bool:
    """Whether there is strong evidence that these terms would improve the fits.

    A few very long stays would pass for an effect of their values, so a term's own residuals count as noise.
    """
    scores = np.column_stack([design.sums(each.residual) for each in residuals])
    noise = [
        np.maximum(design.spreads(each.expected), design.spreads(each.residual**2)) for each in residuals
    ]
    return log_bayes_factor(scores, np.column_stack(noise)) > _STRONG


def log_bayes_factor(scores: Floats, informations: Floats) -> float:
    """The evidence for adding some terms, from their scores and informations (term by cause).

    Their coefficients get a normal prior, with whichever of a few spreads fits each cause best.
    """
    total = 0.0
    for score, information in zip(scores.T, informations.T, strict=True):
        gains = score**2 / (information + _SPREADS**-2) - np.log1p(information * _SPREADS**2)
        total += gains.sum(axis=1).max() / 2
    return total


@njit(cache=True, nogil=True, vectorise=False, _nrt=False)
def _tabulate(first: Ints, second: Ints, width: int, rows: Floats, table: Floats) -> None:
    for row in range(len(rows)):
        cell = np.uintp(first[row] * width + second[row])
        for column in range(rows.shape[1]):
            table[cell, column] += rows[row, column]
