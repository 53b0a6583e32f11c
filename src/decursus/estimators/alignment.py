"""A cohort rearranged into the variables and baseline levels that a model was fitted on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from decursus.arrays import Floats
from decursus.cohort.cohort import Cohort, Levels
from decursus.errors import InputError
from decursus.evaluation.privacy import POOLED
from decursus.notices import notice, warn
from decursus.tables.text import fold_name, listed, shown


def align(cohort: Cohort, variables: Sequence[str], names: Sequence[str], levels: Sequence[Levels]) -> Cohort:
    """Variables, columns and levels are matched by name."""
    if (variables, names, levels) == (cohort.variables, cohort.baseline_names, cohort.baseline_levels):
        return cohort
    own = {fold_name(name): at for at, name in enumerate(cohort.variables)}
    sources = np.array([own.pop(fold_name(name), -1) for name in variables], np.int64)
    absent = [name for name, source in zip(variables, sources, strict=True) if source < 0]
    unknown = [cohort.variables[at] for at in own.values()]
    if len(absent) * 2 > len(variables) and (unknown or len(cohort.ids) >= 5):
        raise InputError(
            f"The cohort lacks {len(absent)} of the model's {len(variables)} variables: {listed(absent)}."
        )
    if absent:
        warn(
            f"The cohort lacks {listed(absent)}. Build it with `like=` the training cohort to read it alike."
        )
    if unknown:
        notice(f"The model does not know {listed(unknown)}, and leaves them out.")
    series = np.arange(len(cohort.ids))[:, None] * len(cohort.variables) + sources
    baseline = np.empty((len(cohort.ids), len(names)))
    for at, column in enumerate(zip(names, levels, strict=True)):
        baseline[:, at] = _baseline_column(cohort, *column)
    return replace(
        cohort.with_series(np.where(sources < 0, -1, series).ravel()),
        variables=tuple(variables),
        baseline_names=tuple(names),
        baseline_levels=tuple(levels),
        baseline=baseline,
        vocabulary=None,
    )


def _baseline_column(cohort: Cohort, name: str, levels: Levels) -> Floats:
    own_names = [fold_name(one) for one in cohort.baseline_names]
    if fold_name(name) not in own_names:
        raise InputError(
            f"The cohort lacks the baseline column {shown(name)}. Build it with `like=` the training cohort."
        )
    at = own_names.index(fold_name(name))
    values, own = cohort.baseline[:, at], cohort.baseline_levels[at]
    if np.isnan(values).all() or (levels is None and own is None):
        return values
    if levels is None or own is None:
        raise InputError(
            f"{shown(name)} is a number in one cohort and a category in the other. Build the new one with "
            "`like=` the training cohort."
        )
    index = {level: place for place, level in enumerate(levels)}
    places = np.array([*(index.get(level, index.get(POOLED, np.nan)) for level in own), np.nan])
    return places[np.nan_to_num(values, nan=-1).astype(np.int64)]
