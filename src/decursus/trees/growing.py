"""Growing one tree from a set of yes-or-no questions, the leaf that gains most first.

All leaves choose among the same questions. So a row's answers are worked out once, eight to a byte, and the
sums of a split's larger side are its parent's less those of the smaller. A row's two derivatives are the
halves of one integer, which makes those sums quick and exact.
"""

from typing import NamedTuple, Self

import numpy as np

from decursus.arrays import Array, Floats, Ints
from decursus.running.compiling import njit

QUESTIONS_AT_ONCE = 32
_FIRST, _END, _TRAINING, _TOTAL, _BEST = range(5)  # of a node: its place in `order`, rows, sum and question
_LOW_HALF = 2**32 - 1
index = np.uintp  # unsigned, which spares numba's check for a negative index


class Scratch(NamedTuple):
    answers: Array  # uint8 [eight questions, row]
    slopes: Ints  # [training row]: the first derivative in the high half, and the second in the low
    order: Ints  # uint32 [row]: each leaf's rows lie together, the training rows first
    spare: Ints
    tallies: Ints  # [one of four bytes, its value]
    sums: Ints  # [node, question]: of the `slopes` of the rows that say yes
    nodes: Ints
    gains: Floats  # [node]: from its best question
    trials: Floats  # [question]: the gain from each

    @classmethod
    def sized(cls, questions: int, rows: int, training: int, leaves: int) -> Self:
        return cls(
            np.zeros((questions // 8, rows), np.uint8),
            np.empty(training, np.int64),
            np.empty(rows, np.uint32),
            np.empty(rows, np.uint32),
            np.zeros((4, 256), np.int64),
            np.empty((2 * leaves - 1, questions), np.int64),
            np.empty((2 * leaves - 1, 5), np.int64),
            np.empty(2 * leaves - 1),
            np.empty(questions, np.float32),
        )


@njit(_nrt=False, cache=True, nogil=True, fastmath=True, error_model="numpy")
def grow(
    cells: Array, questions: Ints, slopes: Floats, rate: float, penalty: float, fewest: int,
    scores: Floats, splits: Ints, values: Floats,
    answers: Array, packed: Ints, order: Ints, spare: Ints, tallies: Ints, sums: Ints, nodes: Ints,
    gains: Floats, trials: Floats,
) -> None:  # fmt: skip
    """Adds a tree to the rows' `scores`. The first rows, as many as have `slopes`, are those to learn from.

    `questions[column | shift | highest]` ask if a cell plus the shift, in one byte, is at most that high.
    A node that splits gets `splits[node, question | child for yes]`, and the next child is for no. Its entry
    of `values` is its gain, and a leaf's is its score. The other arguments are a `Scratch`.
    """
    _answer(cells, questions, answers)
    first_size = second_size = 1e-30
    for row in range(len(packed)):
        first_size, second_size = first_size + abs(slopes[0, row]), second_size + slopes[1, row]
    first_unit, second_unit, total = first_size / 2**30, second_size / 2**30, 0
    for row in range(len(packed)):
        first, second = np.rint(slopes[0, row] / first_unit), np.rint(slopes[1, row] / second_unit)
        packed[row] = (np.int64(np.int32(first)) << 32) + np.int32(second)
        total += packed[row]
    for row in range(len(order)):
        order[row] = row
    nodes[0, _FIRST], nodes[0, _END], nodes[0, _TRAINING], nodes[0, _TOTAL] = (
        0,
        len(order),
        len(packed),
        total,
    )
    _add_up(answers, packed, order[: len(packed)], tallies, sums[0])
    judged, made = 0, 1
    while made < len(nodes):
        for node in range(judged, made):
            nodes[node, _BEST] = _best(sums[node], nodes[node], penalty / second_unit, fewest, trials)
            gains[node] = trials[nodes[node, _BEST]]
        judged, parent = made, 0
        for node in range(made):
            parent = node if gains[node] > gains[parent] else parent
        if gains[parent] <= 0:
            break
        gain, gains[parent], question = gains[parent], 0, nodes[parent, _BEST]
        start, end, training = nodes[parent, _FIRST], nodes[parent, _END], nodes[parent, _TRAINING]
        yes, trained = _part(answers[question // 8], 7 - question % 8, order[start:end], len(packed), spare)
        if trained < fewest or training - trained < fewest:
            continue
        splits[parent, 0], splits[parent, 1] = question, made
        values[parent] = gain * first_unit**2 / second_unit
        nodes[made, _FIRST], nodes[made, _END], nodes[made, _TRAINING] = start, start + yes, trained
        nodes[made + 1, _FIRST], nodes[made + 1, _END] = start + yes, end
        nodes[made + 1, _TRAINING], nodes[made, _TOTAL] = training - trained, sums[parent, question]
        nodes[made + 1, _TOTAL] = nodes[parent, _TOTAL] - sums[parent, question]
        smaller = made + (2 * trained > training)
        start, larger = nodes[smaller, _FIRST], 2 * made + 1 - smaller
        _add_up(answers, packed, order[start : start + nodes[smaller, _TRAINING]], tallies, sums[smaller])
        for question in range(len(trials)):
            sums[larger, question] = sums[parent, question] - sums[smaller, question]
        made += 2
    for node in range(made):
        if not splits[node, 1]:
            total = nodes[node, _TOTAL]
            values[node] = -rate * first_unit * (total >> 32) / (second_unit * (total & _LOW_HALF) + penalty)
            for at in range(nodes[node, _FIRST], nodes[node, _END]):
                scores[order[index(at)]] += values[node]


@njit(_nrt=False, no_cpython_wrapper=True)
def _answer(cells: Array, questions: Ints, answers: Array) -> None:
    for question in range(questions.shape[1]):
        own, bits = cells[questions[0, question]], answers[question // 8]
        shift, highest = np.uint8(questions[1, question]), np.uint8(questions[2, question])
        for row in range(len(own)):
            bits[row] = 2 * bits[row] + (np.uint8(own[row] + shift) <= highest)


@njit(_nrt=False, no_cpython_wrapper=True)
def _add_up(answers: Array, packed: Ints, rows: Ints, tallies: Ints, sums: Ints) -> None:
    """Rows are tallied by their byte of answers. Folding a tally in half then gives one question's sum."""
    for first in range(0, len(answers), 4):
        four = answers[first:]
        for at in range(len(rows)):
            row = rows[at]
            slopes = packed[row]
            for byte in range(4):
                tallies[byte, four[byte, row]] += slopes
        for byte in range(4):
            for bit in range(8):
                half, total = 128 >> bit, 0
                for value in range(half):
                    yes = tallies[byte, index(half + value)]
                    tallies[byte, index(half + value)] = 0
                    tallies[byte, value] += yes
                    total += yes
                sums[index(8 * (first + byte) + bit)] = total
            tallies[byte, 0] = 0


@njit(_nrt=False, no_cpython_wrapper=True, fastmath=True, error_model="numpy")
def _best(sums: Ints, node: Ints, penalty: float, fewest: int, gains: Floats) -> int:
    """A side's rows are guessed from its share of the second derivative. `grow` then counts them."""
    total, ridge = node[_TOTAL], np.float32(penalty)
    least = np.float32((fewest - 0.5) * (total & _LOW_HALF) / node[_TRAINING])
    unsplit = np.float32(1.00001 * np.float64(total >> 32) ** 2 / ((total & _LOW_HALF) + penalty))
    for question in range(len(sums)):
        yes, no = sums[question], total - sums[question]
        yes_slope, yes_weight = np.float32(np.int32(yes >> 32)), np.float32(np.int32(yes))
        no_slope, no_weight = np.float32(np.int32(no >> 32)), np.float32(np.int32(no))
        gain = yes_slope * yes_slope / (yes_weight + ridge) + no_slope * no_slope / (no_weight + ridge)
        gains[question] = gain - unsplit if (yes_weight > least) & (no_weight > least) else np.float32(0)
    best, highest = 0, gains[0]
    for question in range(len(sums)):
        if gains[question] > highest:
            best, highest = question, gains[question]
    return best


@njit(_nrt=False, no_cpython_wrapper=True)
def _part(answers: Array, bit: int, rows: Ints, training: int, spare: Ints) -> tuple[int, int]:
    """Moves the rows that say yes to the front, in order. Returns how many do, and how many training rows."""
    yeses = trained = 0
    for at in range(len(rows)):
        row = rows[at]
        yes = answers[row] >> bit & 1
        rows[index(yeses)] = spare[index(at - yeses)] = row
        yeses, trained = yeses + yes, trained + (yes & (row < training))
    for at in range(len(rows) - yeses):
        rows[index(yeses + at)] = spare[at]
    return yeses, trained
