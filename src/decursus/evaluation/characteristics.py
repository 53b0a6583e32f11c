"""The table of characteristics and missing values."""

from collections.abc import Mapping

import numpy as np

from decursus.arrays import Array, Flags, Floats, Ints
from decursus.evaluation.privacy import count_patients, is_few, pool_levels
from decursus.evaluation.results import Cell, Characteristic, Characteristics, GroupSize, LevelCounts

MOST_LEVELS = 6


def characteristics(
    columns: Mapping[str, Array], patients: Ints, groups: Mapping[str, Flags]
) -> Characteristics:
    """Each column, for everyone and for each group. Floats are numbers; anything else is a category."""
    large = {name: rows for name, rows in groups.items() if _enough(patients[rows])}
    rest = patients[~np.any(list(large.values()), axis=0)] if large else patients[:0]
    if is_few(rest):  # or their figures could be had by subtraction
        del large[min(large, key=lambda name: large[name].sum())]
    shown = {"All": np.ones(len(patients), bool)} | large
    return Characteristics(
        groups=[
            GroupSize(name=name, rows=int(rows.sum()), patients=count_patients(patients[rows]))
            for name, rows in shown.items()
        ],
        columns=[characteristic(name, values, patients, shown) for name, values in columns.items()],
    )


def characteristic(name: str, values: Array, patients: Ints, groups: Mapping[str, Flags]) -> Characteristic:
    if values.dtype.kind == "f":
        known = ~np.isnan(values)
        distinct = np.unique(values[known][:1000])
        if len(distinct) > 2 or not np.isin(values[known], distinct).all():
            parts = [rows & known for rows in groups.values()]
            quartiles = [_quartiles(values[rows], patients[rows]) for rows in parts]
            return Characteristic(name=name, missing=float(1 - known.mean()), quartiles=quartiles)
        # The quartiles of a yes-or-no column say nothing.
        texts = np.array([*(f"{number:g}" for number in distinct), None], dtype=object)
        values = texts[np.searchsorted(distinct, values)]
    levels, codes = pool_levels(values, patients, MOST_LEVELS)
    withheld = _withheld(codes, len(levels), patients, groups)
    counts = [
        LevelCounts(level=level, cells=_cells(codes == code, patients, groups, code in withheld))
        for code, level in enumerate(levels)
    ]
    return Characteristic(name=name, missing=float(np.mean(codes < 0)), levels=counts)


def _withheld(codes: Ints, levels: int, patients: Ints, groups: Mapping[str, Flags]) -> set[int]:
    """The levels whose counts by group are not given.

    A group's size less its other cells is the sum of those withheld, so that sum must not be small either.
    Whoever is in none of the groups could be counted in the same way.
    """
    parts = list(groups.values())[1:]
    if not parts:
        return set()
    parts.append(~np.any(parts, axis=0))

    def reveals(chosen: Flags) -> bool:
        return any(is_few(patients[chosen & part]) for part in parts)

    withheld = {code for code in range(levels) if reveals(codes == code)}
    for smallest in np.argsort(np.bincount(codes[codes >= 0], minlength=levels), kind="stable").tolist():
        if reveals(np.isin(codes, list(withheld))):
            withheld.add(smallest)
    return withheld


def _cells(chosen: Flags, patients: Ints, groups: Mapping[str, Flags], withheld: bool) -> list[Cell | None]:
    """The first group is everyone."""
    cells: list[Cell | None] = [
        Cell(count=int((chosen & rows).sum()), share=float(chosen[rows].mean())) for rows in groups.values()
    ]
    if withheld:
        cells[1:] = [None] * (len(cells) - 1)
    return [None] * len(cells) if is_few(patients[chosen]) else cells


def _quartiles(values: Floats, patients: Ints) -> list[float] | None:
    return np.quantile(values, [0.25, 0.5, 0.75]).tolist() if _enough(patients) else None


def _enough(patients: Ints) -> bool:
    return len(patients) > 0 and not is_few(patients)
