"""The compression distance between columns, for a compressor that pairs their rows.

A column's code length C is its entropy times its rows, and a pair's comes from their joint counts. What the
pair saves, C(x) + C(y) - C(xy), is partly chance, so the distance is 1 - (saved - chance) / (max C - chance).
Without `chance` that is (C(xy) - min C) / max C.
"""

from functools import cache

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.phylogram.coding import Codes
from decursus.running.compiling import njit
from decursus.running.jobs import Runner

_WIDTH = 32  # of a table of joint counts; `coding.LEVELS` at least
_STEPS, _LARGE = 64, 16  # expected counts below _LARGE are tabulated, at _STEPS to the unit
_SMALL_JOB = 5e7  # cells counted


def count_distances(codes: Codes, resampled: bool = False, runner: Runner | None = None) -> Floats:
    """Between the rows of `codes`: 0 for copies, 1 for unrelated columns.

    A bootstrap sample (`resampled`) adds its own chance relations to the data's, so `chance` is doubled.
    """
    columns, rows = codes.shape
    codes, margins = _commonest_first(np.ascontiguousarray(codes))
    kinds = np.unique(margins, axis=0, return_inverse=True)[1].ravel()
    shared = (codes, margins, kinds, _n_log_n(rows), _chance_table(), 1.0 + resampled)
    if runner is None or runner.cores == 1 or columns**2 * rows < 2 * _SMALL_JOB:
        lower = _distances(*shared, 0, columns)
    else:
        # The first k columns hold k² / 2 pairs, so parts of equal work end at square roots.
        ends = np.unique(np.round(columns * np.sqrt(np.linspace(0, 1, 4 * runner.cores + 1))).astype(int))
        parts = list(zip(ends[:-1].tolist(), ends[1:].tolist(), strict=True))
        lower = np.concatenate(runner.map(_distances, parts, "Distances", shared))
    # Rounded, so that the order in which cells were summed cannot break a tie.
    return (lower + lower.T).round(10)


def rows_within(cells: float, columns: int, least: int) -> int:
    """How many rows may be counted for every pair of these columns, at a cost of about `cells`."""
    return max(least, int(2 * cells / columns**2))


@cache
def _chance_table() -> Floats:
    """What chance saves in a cell with a Poisson count N, for each small mean m.

    The columns are E[N log N] - m log m, and how fast that falls as the count's variance is scaled down.
    """
    means = np.arange(1, _STEPS * _LARGE + 1)[:, None] / _STEPS
    counts = np.arange(5.0 * _LARGE)
    chances = np.exp(counts * np.log(means) - means - np.cumsum(np.log(counts.clip(1))))
    n_log_n = _n_log_n(len(counts) + 1)
    excess = chances @ n_log_n[:-2] - (means * np.log(means))[:, 0]
    return np.vstack([[0, 0], np.column_stack([excess, means[:, 0] / 2 * (chances @ np.diff(n_log_n, 2))])])


def _n_log_n(most: int) -> Floats:
    counts = np.arange(most + 1.0)
    return counts * np.log(counts.clip(1))


@njit(no_cpython_wrapper=True, error_model="numpy")
def _chance(mean: float, spread: float, table: Floats) -> float:
    """What chance saves in one cell. With fixed margins its count has `spread` times a Poisson's variance."""
    if mean >= _LARGE:
        return spread / 2 + 1 / (12 * mean)
    step = int(mean * _STEPS)
    below, above = (
        table[step, 0] - (1 - spread) * table[step, 1],
        table[step + 1, 0] - (1 - spread) * table[step + 1, 1],
    )
    return below + (mean * _STEPS - step) * (above - below)


@njit(no_cpython_wrapper=True, error_model="numpy")
def _saved_by_chance(first: Ints, second: Ints, rows: int, table: Floats) -> float:
    """The saving to expect between two unrelated columns whose levels have these counts."""
    total, per_row = 0.0, 1 / rows
    for count in second:
        share = count * per_row
        for a in range(len(first) - 1, -1, -1):
            total += _chance(first[a] * share, (1 - first[a] * per_row) * (1 - share), table)
    return total


def _commonest_first(codes: Codes) -> tuple[Codes, Ints]:
    """Each column's levels numbered from the commonest, and their counts."""
    counts = np.zeros((len(codes), _WIDTH), np.int64)
    _count_levels(codes, counts)
    levels, recoded = np.argsort(-counts, kind="stable"), np.empty_like(codes)
    _recode(codes, np.argsort(levels), recoded)
    return recoded, np.take_along_axis(counts, levels, 1)


@njit(cache=True, nogil=True, vectorise=False, _nrt=False)
def _count_levels(codes: Codes, counts: Ints) -> None:
    for column in range(len(codes)):
        for code in codes[column]:
            counts[column, code] += 1


@njit(cache=True, nogil=True, vectorise=False, _nrt=False)
def _recode(codes: Codes, ranks: Ints, recoded: Codes) -> None:
    for column in range(len(codes)):
        for row in range(codes.shape[1]):
            recoded[column, row] = ranks[column, codes[column, row]]


def _distances(
    codes: Codes,
    margins: Ints,
    kinds: Ints,
    n_log_n: Floats,
    table: Floats,
    draws: float,
    start: int,
    stop: int,
) -> Floats:
    """The distances from each of the columns `start` to `stop` to every earlier column.

    Columns with the same number in `kinds` have the same counts of levels, and so share one `chance`.
    """
    columns, rows = codes.shape
    levels, lengths = (margins > 0).sum(axis=1), n_log_n[rows] - n_log_n[margins].sum(axis=1)
    distances, chances = np.zeros((stop - start, columns)), np.full((stop - start, kinds.max() + 1), np.nan)
    room = np.empty((2, rows), np.uint32), np.zeros((4, _WIDTH * _WIDTH), np.uint32)
    _fill(codes, margins, kinds, levels, lengths, n_log_n, table, draws, start, *room, chances, distances)
    return distances


@njit(cache=True, nogil=True, error_model="numpy", unroll=False, _nrt=False)
def _fill(
    codes: Codes, margins: Ints, kinds: Ints, levels: Ints, lengths: Floats, n_log_n: Floats, table: Floats,
    draws: float, start: int, cells: Ints, joint: Ints, chances: Floats, distances: Floats,
) -> None:  # fmt: skip
    rows, places, offsets = codes.shape[1], cells[0], cells[1]
    for x in range(start, start + len(distances)):
        # Rows at x's commonest level are skipped: their counts follow from the margins.
        uncommon = 0
        for row in range(rows):
            places[uncommon], offsets[uncommon] = row, codes[x, row] * _WIDTH
            uncommon += codes[x, row] > 0
        for first in range(0, x, 4):
            _count_four(codes, first, places[:uncommon], offsets, joint)
            for y in range(first, min(first + 4, x)):
                counts, pair_length = joint[y - first], n_log_n[rows]
                for b in range(levels[y]):
                    rest = margins[y, b]
                    for a in range(levels[x] - 1, -1, -1):
                        count = np.int64(counts[a * _WIDTH + b]) if a else rest
                        rest -= count
                        pair_length -= n_log_n[count]
                if np.isnan(chances[x - start, kinds[y]]):
                    chances[x - start, kinds[y]] = _saved_by_chance(
                        margins[x, : levels[x]], margins[y, : levels[y]], rows, table
                    )
                chance = chances[x - start, kinds[y]]
                saved, longer = lengths[x] + lengths[y] - pair_length, max(lengths[x], lengths[y])
                if longer - saved > 1e-12 * n_log_n[rows]:
                    distances[x - start, y] = (longer - saved) / max(longer - draws * chance, longer - saved)
            for part in range(4):
                for cell in range(levels[x] * _WIDTH):
                    joint[part, cell] = 0


@njit(no_cpython_wrapper=True)
def _count_four(codes: Codes, first: int, places: Ints, offsets: Ints, joint: Ints) -> None:
    """Cross-tabulates one column with four others at once, which lets the processor overlap the work."""
    last = len(codes) - 1
    a, b = codes[first], codes[min(first + 1, last)]
    c, d = codes[min(first + 2, last)], codes[min(first + 3, last)]
    for k in range(len(places)):
        row, offset = places[k], offsets[k]
        joint[0, offset + a[row]] += 1
        joint[1, offset + b[row]] += 1
        joint[2, offset + c[row]] += 1
        joint[3, offset + d[row]] += 1
