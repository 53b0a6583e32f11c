"""A cohort's inputs by name."""

import numpy as np

from decursus.arrays import Array, Floats
from decursus.cohort.cohort import Cohort


def input_names(cohort: Cohort) -> tuple[str, ...]:
    """The variables, then the baseline columns. A weight, say, may be both."""
    measured = set(cohort.variables)
    as_read = {one.name: one.input_name for one in cohort.vocabulary.baseline} if cohort.vocabulary else {}
    names = (as_read.get(name, name) for name in cohort.baseline_names)
    return cohort.variables + tuple(f"{name} at baseline" if name in measured else name for name in names)


def shown_levels(cohort: Cohort, column: int) -> list[str]:
    """Those of a baseline column, spelt as its table has them. A number has none."""
    spellings = cohort.spellings.get(cohort.baseline_names[column], {})
    return [spellings.get(level, level) for level in cohort.baseline_levels[column] or ()]


def baseline_columns(cohort: Cohort, baseline: Floats) -> dict[str, Array]:
    """Rows of the cohort's baseline as numbers, or as the names of levels with None for missing."""
    columns, names = {}, input_names(cohort)[len(cohort.variables) :]
    for at, (name, values) in enumerate(zip(names, baseline.T, strict=True)):
        if cohort.baseline_levels[at] is not None:
            levels = np.array([*shown_levels(cohort, at), None], dtype=object)
            values = levels[np.nan_to_num(values, nan=-1).astype(int)]
        columns[name] = values
    return columns
