"""Numbers that stand for no value, such as -999, judged against a variable's other values."""

import math
import re

import numpy as np

from decursus.arrays import Flags, Floats
from decursus.tables.formats import ColumnFormat
from decursus.tables.text import words_of

LARGEST = 1e20  # nothing is measured so large, and its square would overflow a network's numbers
_NINES = [float("9" * whole + "." + "9" * part) for whole in range(2, 11) for part in range(4)]
# These are codes wherever they lie far out, even in one cell of new data.
_SURE = np.array([-1, -9, *_NINES, *(-nines for nines in _NINES)])
# Surveys have further codes, and programs write the ends of their types. These need a pile in training.
_SURVEY = [
    int(form) for n in range(2, 7) for form in ("7" * n, "8" * n, "9" * (n - 1) + "7", "9" * (n - 1) + "8")
]
_SHORT_SURVEY, _HIGHEST_ANSWER = (77, 88, 97, 98), 31
_POSSIBLE = np.sort([*_SURE, -7, -8, *_SURVEY, *(-code for code in _SURVEY), -(2**15), 2**15 - 1, 2**16 - 1,
                      -(2**31), 2**31 - 1])  # fmt: skip
_FEWEST_VALUES = 10  # from which to tell what is far out
_FEWEST_IN_PILE = 3
_TRIMMED = 0.001  # the share at each end that may be slips of the hand
_PILE_GAP, _CELL_GAP = 0.5, 2  # how far out a pile, or one cell, must be, in spreads of the other values
_AGE = re.compile(r"^(?!.*\b(hours|days?|dias|weeks?|months?|meses)\b).*\b(age|idade|edad|alter)\b")
_OLDEST, _HIDDEN_AGES = 125, (150, 320)  # exports hide an age over 89 as 300 or so


def may_be_codes(written: Floats) -> Flags:
    found = (written < 0) | (written >= min(_SURVEY))
    near = written[found]
    found[found] = _POSSIBLE.take(np.searchsorted(_POSSIBLE, near), mode="clip") == near
    return found


def learn_codes(name: str, others: Floats, suspects: Floats, amounts: Floats, known: ColumnFormat) -> None:
    """`others` are a variable's values that cannot be codes, sorted.

    `suspects` are the rest as written, and `amounts` are those in the variable's own unit.
    """
    if len(others) < _FEWEST_VALUES:
        return
    if names_age(name) and _are_years(others):
        known.is_age, others = True, others[others <= _OLDEST]
    trimmed = math.ceil(_TRIMMED * len(others))
    low, high = float(others[trimmed]), float(others[-1 - trimmed])
    spread, (floor, ceiling) = _spread(low, high), bounds_around(low, high)
    if low == 0 and others[0] < 0:
        floor = -ceiling

    codes = []
    for code in np.unique(suspects).tolist():
        pile = amounts[suspects == code]
        gap = low - pile.max() if code < 0 else pile.min() - high
        is_pile = len(pile) >= max(_FEWEST_IN_PILE, 2 * trimmed)
        if code in _SHORT_SURVEY and high > _HIGHEST_ANSWER:  # a dose of 88, a saturation of 97
            continue
        if is_pile and (gap > _PILE_GAP * spread or (code < 0 and others[0] >= 0 and code < -1)):
            codes.append(code)
    negatives = np.append(
        others[: np.searchsorted(others, 0)], suspects[(suspects < 0) & ~np.isin(suspects, codes)]
    )
    if len(negatives) and negatives.min() == (only := float(negatives.max())):
        if only == -others[-1]:  # a scale such as -1, 0, 1
            floor = -ceiling
            codes = [code for code in codes if code != only]
        elif _is_lone_code(only, len(negatives), others[others >= 0]):
            floor, codes = 0, [*codes, only]
    elif others[-1] == 1 and -1 in codes:  # the same scale, without its 0
        floor, codes = -ceiling, [code for code in codes if code != -1]

    if known.bounds is not None:  # from an earlier piece of the table
        floor, ceiling = min(floor, known.bounds[0]), max(ceiling, known.bounds[1])
    known.bounds, known.none_codes = (floor, ceiling), sorted({*known.none_codes, *codes})


def bounds_around(low: float, high: float) -> tuple[float, float]:
    """For a variable whose values nearly all lie from `low` to `high`."""
    gap = _CELL_GAP * _spread(low, high)
    return 0 if low >= 0 else -_rounded_up(gap - low), _rounded_up(high + gap)


def _spread(low: float, high: float) -> float:
    """For a steady variable, such as pH, a small step must not look far."""
    return max(high - low, abs(low) / 4, abs(high) / 4)


def _is_lone_code(value: float, count: int, others: Floats) -> bool:
    """Whether a variable's only negative value is a code. It is real if it is the next step of a scale."""
    steps = np.diff(np.unique(others)[:3])
    if count < 2 or not len(others) or (value != -1 and others[0] - value in steps):
        return False
    low, high = np.quantile(others, [0.01, 0.99])
    return value.is_integer() or (count >= _FEWEST_IN_PILE and low - value > high - low > 0)


def names_age(name: str) -> bool:
    """An age that, for all its name says, is in years."""
    return _AGE.search(words_of(name)) is not None


def _are_years(ages: Floats) -> bool:
    median = ages[len(ages) // 2]
    return bool(18 <= median <= _OLDEST and not ((ages > _OLDEST) & (ages < _HIDDEN_AGES[0])).any())


def _rounded_up(number: float) -> float:
    """To one digit, so that it is no patient's value."""
    if number <= 0:
        return 0
    step = 10.0 ** math.floor(math.log10(number))
    return float(f"{math.ceil(number / step) * step:.1g}")


def trace_amount(values: Floats) -> float | None:
    """A round number below nearly all results. None for a variable with negative values. They are sorted."""
    positive = values[np.searchsorted(values, 0, side="right") :]
    if len(positive) < _FEWEST_VALUES or values[0] < 0:
        return None
    return trace_below(float(positive[len(positive) // 50]))


def trace_below(low: float) -> float:
    return _rounded_up(low / 3)


def are_codes(written: Floats, amounts: Floats, known: ColumnFormat) -> Flags:
    """Judges each cell alone, by what was learnt. `amounts` are the same cells in the variable's own unit."""
    found = np.isin(written, known.none_codes) & ~np.isnan(amounts)
    if known.bounds is not None:
        floor, ceiling = known.bounds
        far = np.flatnonzero(((amounts < floor) & (written < 0)) | ((amounts > ceiling) & (written > 0)))
        if len(far):
            found[far] |= np.isin(written[far], _SURE)
    if known.is_age:
        found |= are_hidden_ages(amounts)
    return found


def are_hidden_ages(ages: Floats) -> Flags:
    return (ages >= _HIDDEN_AGES[0]) & (ages <= _HIDDEN_AGES[1])
