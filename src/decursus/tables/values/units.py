"""Brings each variable's numbers to one unit: that which most of them had in training."""

import json
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from decursus.arrays import Floats
from decursus.printable import printable
from decursus.tables.formats import ColumnFormat
from decursus.tables.text import shown, words_of
from decursus.tables.values.none_codes import names_age
from decursus.units.analytes import analyte_of, customary_unit, is_possible
from decursus.units.conversion import SAME, Conversion, conversion
from decursus.units.sizes import fold_unit, sizes_of

PLAIN = ""  # the unit of a number that has none
_FEWEST = 10  # numbers from which a median counts


class UnitReading(NamedTuple):
    """What to do with the numbers that are in one unit."""

    conversion: Conversion | None = None  # None if they cannot be read
    problem: str = ""  # why not
    is_assumed: bool = False  # training named no unit, so only the numbers' size can confirm this one


def read_units(
    name: str, numbers: Mapping[str, Floats], known: ColumnFormat, factors: Mapping[str, float]
) -> dict[str, UnitReading]:
    """For one variable. `numbers` go by their unit as written, and `factors` are the study's `convert`."""
    factors = {fold_unit(unit): factor for unit, factor in factors.items()}
    if not known.is_fitted:
        _learn(name, numbers, known, factors)
    usual = known.unit or (None if factors else known.likely_unit)
    # The units whose factor to the usual one is settled. Any other must convert to one of them.
    settled = {} if usual is None else dict.fromkeys([fold_unit(usual), *known.same_units], 1.0)
    scale = factors.get(fold_unit(usual), 1) if usual else 1
    settled |= {unit: factor / scale for unit, factor in factors.items()}
    readings, unsettled = {}, []
    for unit in _by_count(numbers):
        found = _through(settled, unit, name)
        if found is None and known.unit is not None:
            readings[unit] = UnitReading(problem=_no_factor(unit, name, known.unit))
        elif found is None:
            unsettled.append(unit)
            readings[unit] = _against_plain(unit, unsettled[0], name)
        elif found == SAME or known.unit is not None or usual is None:
            readings[unit] = UnitReading(found)
        elif is_possible(name, usual, float(np.median(numbers[unit])) * found.scale + found.offset):
            readings[unit] = UnitReading(found, is_assumed=True)
        else:
            readings[unit] = UnitReading(problem=unconfirmed(unit, name))
    return readings if known.is_fitted else readings | _contradicted(name, numbers, readings, factors)


def is_only_unit(unit: str, known: ColumnFormat) -> bool:
    """Whether numbers that are all in this unit need no converting. In training, it becomes the usual one."""
    if not known.is_fitted:
        known.unit = known.unit or unit or None
    return fold_unit(unit) in (PLAIN, fold_unit(known.unit or PLAIN))


def learn_likely_unit(name: str, plain: Floats, known: ColumnFormat) -> None:
    """A common test's plain numbers show their unit, so new data that names another can be converted."""
    if known.likely_unit is None and len(plain) >= _FEWEST and analyte_of(name):
        known.likely_unit = customary_unit(name, float(np.median(plain)))


def usual_unit(counts: Mapping[str, int]) -> str | None:
    """The commonest unit in its commonest spelling. None if most numbers have no unit."""
    named = {unit: count for unit, count in counts.items() if unit}
    if sum(named.values()) <= counts.get(PLAIN, 0):
        return None
    alike = Counter[str]()
    for unit, count in named.items():
        alike[fold_unit(unit)] += count
    return min(named, key=lambda unit: (-alike[fold_unit(unit)], -named[unit], unit))


def _learn(
    name: str, numbers: Mapping[str, Floats], known: ColumnFormat, factors: Mapping[str, float]
) -> None:
    unlisted = {unit: own for unit, own in numbers.items() if factors.get(fold_unit(unit), 1) == 1}
    known.unit = known.unit or usual_unit({unit: len(own) for unit, own in unlisted.items()})
    if known.unit is None:
        learn_likely_unit(name, unlisted.get(PLAIN, np.empty(0)), known)
        return
    # A laboratory may rename a unit, or write it in its own language. Then the numbers stay as they were.
    for unit, own in unlisted.items():
        is_unknown = unit and conversion(unit, known.unit, name) is None
        if is_unknown and _are_alike(own, numbers.get(known.unit, own[:0])):
            known.same_units = sorted({*known.same_units, fold_unit(unit)})


def _by_count(numbers: Mapping[str, Floats]) -> list[str]:
    return sorted(numbers, key=lambda unit: (-len(numbers[unit]), unit))


def _through(settled: Mapping[str, float], unit: str, name: str) -> Conversion | None:
    if unit == PLAIN or fold_unit(unit) in settled:
        return Conversion(settled.get(fold_unit(unit), 1))
    for other, factor in settled.items():
        if (found := conversion(unit, other, name)) is not None:
            return Conversion(found.scale * factor, found.offset * factor)
    return None


def _are_alike(first: Floats, second: Floats) -> bool:
    if min(len(first), len(second)) < _FEWEST:
        return False
    one, other = np.median(first), np.median(second)
    return bool(abs(one - other) < 0.1 * max(abs(one), abs(other)))


def _contradicted(
    name: str,
    numbers: Mapping[str, Floats],
    readings: Mapping[str, UnitReading],
    factors: Mapping[str, float],
) -> dict[str, UnitReading]:
    """Units that the numbers belie: converting would part equal numbers, or those with no unit lie apart."""
    main = next((unit for unit in _by_count(numbers) if unit and readings[unit].conversion == SAME), None)
    found = {}
    for unit, own in numbers.items():
        if main is None or fold_unit(unit) in factors or (converted := readings[unit].conversion) is None:
            continue
        if not 0.5 < converted.scale < 2 and _are_alike(own, numbers[main]):
            problem = (
                f"is in {shown(unit)}, yet such numbers of {shown(name)} are like those in {shown(main)}."
            )
            found[unit] = UnitReading(problem=f"{problem} {_how_to_convert(unit, name)}")
        elif unit == PLAIN and _lie_apart(own, numbers[main]):
            problem = f"has no unit, and such numbers of {shown(name)} are far from those in {shown(main)}."
            found[unit] = UnitReading(problem=f"{problem} {_how_to_convert(unit, name)}")
    return found


def _lie_apart(first: Floats, second: Floats) -> bool:
    if min(len(first), len(second)) < _FEWEST:
        return False
    smaller, larger = sorted(np.quantile(one, [0.5, 0.1, 0.9]).tolist() for one in (first, second))
    return larger[0] > 5 * smaller[0] > 0 and larger[1] > smaller[2]


def _no_factor(unit: str, name: str, usual: str) -> str:
    return (
        f"is in {shown(unit)}, but {shown(name)} is in {shown(usual)}, and the factor between them is not "
        f"known. {_how_to_convert(unit, name)}"
    )


def _how_to_convert(unit: str, name: str) -> str:
    name, unit = (json.dumps(text, ensure_ascii=False) for text in (name, unit))
    setting = f"convert = {{ {name} = {{ {unit} = FACTOR }} }}"
    return f"Give the factor to its usual unit in the study's table, as `{printable(setting)}`."


def _against_plain(unit: str, commonest: str, name: str) -> UnitReading:
    """Where the variable's other numbers have no unit."""
    if measures(unit, "time") and (stated := _time_unit_in(name)):
        if conversion(unit, stated, name) == SAME:
            return UnitReading(SAME)
    elif conversion(unit, commonest, name) == SAME and not _is_calendar_unit(unit):
        return UnitReading(SAME, is_assumed=True)
    return UnitReading(problem=unconfirmed(unit, name))


def _time_unit_in(name: str) -> str | None:
    named = [word for word in words_of(name).split() if len(word) > 3 and measures(word, "time")]
    return named[0] if named else "years" if names_age(name) else None


def _is_calendar_unit(unit: str) -> bool:
    """Counts of hours, days, months and years overlap, so their size cannot tell them apart."""
    return any(size.measures == ("time",) and size.scale >= 3_600 for size in sizes_of(unit))


def unconfirmed(unit: str, name: str) -> str:
    return (
        f"is in {shown(unit)}, which does not seem to be the unit of the plain numbers of {shown(name)} that "
        f"the model learns from. {_how_to_convert(unit, name)}"
    )


def measures(unit: str, what: str) -> bool:
    return any(size.measures == (what,) for size in sizes_of(unit))
