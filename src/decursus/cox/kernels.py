"""The loops behind `Design`, which says what `values`, `codes` and `layout` are.

X b and X' w cost one lookup a row for each category. So that there are fewer, small categories are bundled:
their codes are the digits of one joint code, which indexes one table.
"""

import numpy as np

from decursus.arrays import Array, Floats, Ints
from decursus.running.compiling import njit

TILE = 2048  # rows handled at once, so that they stay in the processor's cache
_BUNDLE = 256  # the most joint codes


@njit(cache=True, nogil=True)
def plan(layout: Ints, most: int | np.int64) -> tuple[Ints, Ints, Ints]:
    """Bundles the categories, with at most `most` joint codes a bundle. Returns three tables.

    Numbers: the line in `values`, and the term.
    Categories: the line in `codes`, the first term, the count of codes, its digit's place value, the bundle.
    Bundles, with a closing row: the first category, and where the bundle's cells start in the joint table.
    """
    width = 0
    for block in range(len(layout)):
        width += layout[block, 1]
    numbers, categories = np.empty((width, 2), dtype=np.int64), np.empty((len(layout), 5), dtype=np.int64)
    bundles = np.zeros((len(layout) + 1, 2), dtype=np.int64)
    term = number = category = bundle = 0
    size = most
    for block in range(len(layout)):
        for line in range(layout[block, 0], layout[block, 0] + layout[block, 1]):
            numbers[number, 0], numbers[number, 1] = line, term
            number, term = number + 1, term + 1
        if layout[block, 3]:
            count = layout[block, 3] + 1
            if size * count > most:
                bundle, size = bundle + 1, 1
            own = categories[category]
            own[0], own[1], own[2], own[3], own[4] = layout[block, 2], term, count, size, bundle - 1
            category, term, size = category + 1, term + count - 1, size * count
            bundles[bundle, 0], bundles[bundle, 1] = category, bundles[bundle - 1, 1] + size
    return numbers, categories[:category], bundles[: bundle + 1]


@njit(cache=True, nogil=True)
def _join(codes: Array, members: Ints, first: int | np.int64, joint: Array) -> None:
    for row in range(len(joint)):
        joint[row] = 0
    for member in range(len(members)):
        coded, worth = codes[members[member, 0], first:], np.uint16(members[member, 3])
        for row in range(len(joint)):
            joint[row] += coded[row] * worth


@njit(cache=True, nogil=True)
def _spread(categories: Ints, bundles: Ints, terms: Floats, tables: Floats, back: np.bool_) -> None:
    """Adds each dummy's value in `terms` to the cells of `tables` that have it; with `back`, the reverse."""
    for category in range(len(categories)):
        _, term, count, worth, bundle = categories[category]
        for start in range(bundles[bundle, 1], bundles[bundle + 1, 1], worth * count):
            for code in range(1, count):
                for cell in range(start + code * worth, start + (code + 1) * worth):
                    if back:
                        terms[term + code - 1] += tables[cell]
                    else:
                        tables[cell] += terms[term + code - 1]


@njit(cache=True, nogil=True, fastmath=True)
def times(values: Floats, codes: Array, layout: Ints, coefficients: Floats) -> Floats:
    numbers, categories, bundles = plan(layout, np.int64(_BUNDLE))
    product, tables = np.zeros(values.shape[1]), np.zeros(bundles[-1, 1])
    _spread(categories, bundles, coefficients, tables, np.bool_(False))
    space = np.empty(TILE, dtype=np.uint16)
    for first in range(0, len(product), TILE):
        tile = product[first : first + TILE]
        for number in range(len(numbers)):
            column, coefficient = values[numbers[number, 0], first:], coefficients[numbers[number, 1]]
            for row in range(len(tile)):
                tile[row] += coefficient * column[row]
        for bundle in range(len(bundles) - 1):
            joint, table = space[: len(tile)], tables[bundles[bundle, 1] :]
            _join(codes, categories[bundles[bundle, 0] : bundles[bundle + 1, 0]], first, joint)
            for row in range(len(tile)):
                tile[row] += table[joint[row]]
    return product


@njit(cache=True, nogil=True, fastmath=True)
def sums(values: Floats, codes: Array, layout: Ints, weights: Floats, width: int) -> Floats:
    numbers, categories, bundles = plan(layout, np.int64(_BUNDLE))
    totals, tables = np.zeros(width), np.zeros(bundles[-1, 1])
    space = np.empty(TILE, dtype=np.uint16)
    for first in range(0, len(weights), TILE):
        tile = weights[first : first + TILE]
        for number in range(len(numbers)):
            column, total = values[numbers[number, 0], first:], 0.0
            for row in range(len(tile)):
                total += tile[row] * column[row]
            totals[numbers[number, 1]] += total
        for bundle in range(len(bundles) - 1):
            joint, table = space[: len(tile)], tables[bundles[bundle, 1] :]
            _join(codes, categories[bundles[bundle, 0] : bundles[bundle + 1, 0]], first, joint)
            for row in range(len(tile)):
                table[joint[row]] += tile[row]
    _spread(categories, bundles, totals, tables, np.bool_(True))
    return totals


@njit(cache=True, nogil=True)
def add_by_group(
    values: Floats, codes: Ints, layout: Ints, rows: Ints, groups: Ints, weights: Floats, totals: Floats
) -> None:
    tile, flat = 128, totals.reshape(-1)
    slots, held = np.empty(tile, dtype=np.uintp), np.empty(tile, dtype=np.int64)
    places, amounts = np.empty(tile, dtype=np.uintp), np.empty(tile)
    for first in range(0, len(rows), tile):
        at, by, term = rows[first : first + tile], weights[first : first + tile], 0
        for i in range(len(at)):
            slots[i] = groups[first + i] * totals.shape[1]
        for block in range(len(layout)):
            for line in range(layout[block, 0], layout[block, 0] + layout[block, 1]):
                column, target = values[line], flat[term:]
                for i in range(len(at)):
                    target[slots[i]] += by[i] * column[np.uintp(at[i])]
                term += 1
            if layout[block, 3]:
                coded, target = codes[layout[block, 2]], flat[term:]
                for i in range(len(at)):
                    held[i] = coded[np.uintp(at[i])]
                # Addresses first and additions after, with no branch: the processor then overlaps the rows.
                for i in range(len(at)):
                    amounts[i] = by[i] * (held[i] > 0)
                    places[i] = slots[i] + np.uintp(held[i] - (held[i] > 0))
                for i in range(len(at)):
                    target[places[i]] += amounts[i]
                term += layout[block, 3]


@njit(cache=True, nogil=True)
def joint_codes(codes: Array, categories: Ints, bundles: Ints) -> Array:
    joint = np.empty((len(bundles) - 1, codes.shape[1]), dtype=np.uint16)
    for bundle in range(len(joint)):
        _join(codes, categories[bundles[bundle, 0] : bundles[bundle + 1, 0]], np.int64(0), joint[bundle])
    return joint


@njit(cache=True, nogil=True, fastmath=True)
def tally_numbers(
    tile: Floats, roots: Floats, joint: Array, first: int, bundles: Ints, tables: Floats
) -> None:
    """Weighted sums of the numbers by joint code. `tile` is already multiplied once by the weights' roots."""
    for bundle in range(len(joint)):
        coded, table = joint[bundle, first:], tables[bundles[bundle, 1] :]
        for row in range(len(tile)):
            code, root = coded[row], roots[np.uintp(first + row)]
            if code and root:
                for number in range(tile.shape[1]):
                    table[code, number] += root * tile[row, number]


@njit(cache=True, nogil=True, fastmath=True)
def _fold(members: Ints, table: Floats) -> Floats:
    """Turns one bundle's sums by joint code into sums by dummy."""
    dummies = dummy = 0
    for member in range(len(members)):
        dummies += members[member, 2] - 1
    folded = np.zeros((dummies, table.shape[1]))
    for member in range(len(members)):
        count, worth = members[member, 2], members[member, 3]
        for cell in range(len(table)):
            code = (cell // worth) % count
            if code > 0:
                source, target = table[cell], folded[dummy + code - 1]
                for column in range(len(source)):
                    target[column] += source[column]
        dummy += count - 1
    return folded


@njit(cache=True, nogil=True)
def dummy_products(
    joint: Array, weights: Floats, tables: Floats, categories: Ints, bundles: Ints, out: Floats
) -> None:
    """Fills `out` with a line for each dummy: its products with the numbers, then with the dummies."""
    numbers, top = tables.shape[1], 0
    for a in range(len(joint)):
        members, first = categories[bundles[a, 0] : bundles[a + 1, 0]], joint[a]
        mixed, left = _fold(members, tables[bundles[a, 1] : bundles[a + 1, 1]]), 0
        for i in range(len(mixed)):
            for j in range(numbers):
                out[top + i, j] = mixed[i, j]
        for b in range(a + 1):
            table, second = (
                np.zeros((bundles[a + 1, 1] - bundles[a, 1], bundles[b + 1, 1] - bundles[b, 1])),
                joint[b],
            )
            for row in range(len(weights)):
                table[first[row], second[row]] += weights[row]
            square = _fold(categories[bundles[b, 0] : bundles[b + 1, 0]], _fold(members, table).T.copy())
            for j in range(len(square)):
                for i in range(len(mixed)):
                    out[top + i, numbers + left + j] = out[left + j, numbers + top + i] = square[j, i]
            left += len(square)
        top += len(mixed)
