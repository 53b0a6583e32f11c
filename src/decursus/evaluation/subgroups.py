"""The same figures for each level of a column."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

import numpy as np

from decursus.arrays import Array, Flags, Floats, Ints
from decursus.evaluation.privacy import MIN_PATIENTS, count_patients, is_few, pool_levels
from decursus.evaluation.results import Estimates, Subgroup

MOST_LEVELS = 12
FEW_VALUES = 6
# With fewer patients who had the event, an interval spans most of what a model could score.
ENOUGH_EVENTS = 30


def groups_of(values: Array, patients: Ints, parts: int = 3) -> dict[str, Flags]:
    """A category's levels, small ones pooled; a number's values if they are few, or else equal parts."""
    if values.dtype.kind == "f":
        ordered, values = _banded(values, parts)
    else:
        ordered = []
    levels, codes = pool_levels(values, patients, MOST_LEVELS)
    groups = {level: codes == code for code, level in enumerate(levels)}
    groups = {name: groups[name] for name in ordered if name in groups} | groups
    return groups | ({"(missing)": codes < 0} if (codes < 0).any() else {})


def by_subgroup(
    columns: Mapping[str, Array],
    patients: Ints,
    events: Flags,
    measure: Callable[[Ints], Estimates],
    either_outcome: bool = False,
) -> list[Subgroup]:
    """With `either_outcome`, few without the event are protected as few with it are."""
    sides = (events, ~events) if either_outcome else (events,)
    return [
        line
        for column, values in columns.items()
        for line in measure_groups(column, groups_of(values, patients), patients, sides, measure)
    ]


def measure_groups(
    column: str,
    groups: Mapping[str, Flags],
    patients: Ints,
    sides: Sequence[Flags],
    measure: Callable[[Ints], Estimates],
) -> list[Subgroup]:
    """Where few of a group are on one of `sides`, it has no metrics, since those would give the number away.

    So would the other groups' counts of events, and none is given. The first side is the events.
    """
    lines = []
    revealing = {
        level for level, rows in groups.items() if any(is_few(patients[rows & side]) for side in sides)
    }
    for level, chosen in groups.items():
        size, with_event = count_patients(patients[chosen]), count_patients(patients[chosen & sides[0]])
        shown = size >= MIN_PATIENTS
        lines.append(
            Subgroup(
                column=column,
                level=level,
                patients=size if shown else None,
                rows=int(chosen.sum()) if shown else None,
                events=with_event if shown and not revealing else None,
                too_small=with_event < ENOUGH_EVENTS or level in revealing,
                metrics=measure(np.flatnonzero(chosen)) if shown and level not in revealing else {},
            )
        )
    return lines


def _banded(values: Floats, parts: int) -> tuple[list[str], Array]:
    """The names of the bands in ascending order, and each row's."""
    missing = np.isnan(values)
    distinct = np.unique(values[~missing])
    if len(distinct) <= FEW_VALUES:
        names, codes = [f"{number:.10g}" for number in distinct], np.searchsorted(distinct, values)
    else:
        quantiles = np.quantile(values[~missing].astype(float), np.arange(1, parts) / parts)
        # Cuts are rounded before they are applied, so that a band is exactly what its name says.
        spread = np.ptp(np.quantile(distinct, [0.1, 0.9]))
        cuts = np.unique(quantiles.round(int(np.ceil(-np.log10(spread / 5 / parts))))).tolist()
        between = [f"over {low:.10g}, up to {high:.10g}" for low, high in pairwise(cuts)]
        names, codes = (
            [f"up to {cuts[0]:.10g}", *between, f"over {cuts[-1]:.10g}"],
            np.searchsorted(cuts, values),
        )
    return names, np.array([*names, None], dtype=object)[np.where(missing, len(names), codes)]
