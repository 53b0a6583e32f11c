"""The table of characteristics and missing values."""

from collections.abc import Mapping

import numpy as np

from decursus.arrays import Array, Flags, Floats, Ints
from decursus.evaluation.privacy import MIN_PATIENTS, count_patients, pool_levels
from decursus.evaluation.results import Cell, Characteristic, Characteristics, GroupSize, LevelCounts

MOST_LEVELS = 6


def characteristics(
    columns: Mapping[str, Array], patients: Ints, groups: Mapping[str, Flags]
) -> Characteristics:
    """Each column, for everyone and for each group. Floats are numbers; anything else is a category."""
    large = {name: rows for name, rows in groups.items() if _enough(patients[rows])}
    rest = patients[~np.any(list(large.values()), axis=0)] if large else patients[:0]
    if len(rest) and not _enough(rest):  # or their figures could be had by subtraction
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
    counts = [
        LevelCounts(level=level, cells=_cells(codes == code, patients, groups))
        for code, level in enumerate(levels)
    ]
    return Characteristic(name=name, missing=float(np.mean(codes < 0)), levels=counts)


def _cells(chosen: Flags, patients: Ints, groups: Mapping[str, Flags]) -> list[Cell | None]:
    """If one group's count is small, none but the total is given: the others would reveal it."""
    parts = [chosen & rows for rows in groups.values()]
    safe = [not part.any() or _enough(patients[part]) for part in parts]
    return [
        Cell(count=int(part.sum()), share=float(part.sum() / rows.sum()))
        if all(safe) or (place == 0 and safe[0])
        else None
        for place, (part, rows) in enumerate(zip(parts, groups.values(), strict=True))
    ]


def _quartiles(values: Floats, patients: Ints) -> list[float] | None:
    return np.quantile(values, [0.25, 0.5, 0.75]).tolist() if _enough(patients) else None


def _enough(patients: Ints) -> bool:
    # The first rows nearly always settle it, which spares a sort of the whole cohort for every cell.
    return count_patients(patients[:200]) >= MIN_PATIENTS or count_patients(patients) >= MIN_PATIENTS
