"""Brings each variable's numbers to one unit: that which most of them had in training."""

from collections.abc import Mapping
from typing import NamedTuple

from decursus.tables.formats import ColumnFormat
from decursus.tables.text import shown, words_of
from decursus.tables.values.annotations import is_unit
from decursus.tables.values.none_codes import names_age
from decursus.units.conversion import SAME, Conversion, conversion
from decursus.units.sizes import fold_unit, sizes_of


class UnitReading(NamedTuple):
    """What to do with the numbers that are in one unit."""

    conversion: Conversion | None = None  # None if they cannot be read
    problem: str | None = None  # why that must stop the run. Without one, the cells are text.
    is_assumed: bool = False  # training named no unit, so only the numbers' size can confirm this one


def read_units(
    name: str, cells: Mapping[str, int], plain: int, known: ColumnFormat
) -> dict[str, UnitReading]:
    """For one variable. `cells` counts its numbers by their unit, and `plain` those with none."""
    if not known.is_fitted and known.unit is None:
        known.unit = _usual_unit(cells, plain)
    if known.unit is not None:
        return {unit: _against(known.unit, unit, name) for unit in cells}
    real = sorted(filter(is_unit, cells), key=lambda unit: (-cells[unit], unit))
    return {unit: _against_plain(unit, real[0], name) if unit in real else UnitReading() for unit in cells}


def _usual_unit(cells: Mapping[str, int], plain: int) -> str | None:
    candidates = list(filter(is_unit, cells)) if len(set(map(fold_unit, cells))) > 1 else list(cells)
    if not candidates or sum(cells[unit] for unit in candidates) <= plain:
        return None
    alike = {
        unit: sum(cells[one] for one in cells if fold_unit(one) == fold_unit(unit)) for unit in candidates
    }
    return min(candidates, key=lambda unit: (-alike[unit], -cells[unit], unit))


def _against(usual: str, unit: str, name: str) -> UnitReading:
    if (found := conversion(unit, usual, name)) is not None or not is_unit(unit):
        return UnitReading(found)
    return UnitReading(
        problem=f"is in {shown(unit)}, but {shown(name)} is in {shown(usual)}, and the factor between them "
        "is not known. Write them in one unit."
    )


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
        "the model learns from. Write it as those are."
    )


def measures(unit: str, what: str) -> bool:
    return any(size.measures == (what,) for size in sizes_of(unit))
