"""The same figures for each level of a column."""

from collections.abc import Callable, Mapping
from itertools import pairwise

import numpy as np

from decursus.arrays import Array, Flags, Floats, Ints
from decursus.evaluation.privacy import MIN_PATIENTS, count_patients, pool_levels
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
    columns: Mapping[str, Array], patients: Ints, events: Flags, measure: Callable[[Ints], Estimates]
) -> list[Subgroup]:
    """A group with too few events is marked. One with too few patients has no figures and no counts."""
    lines = []
    for column, values in columns.items():
        for level, chosen in groups_of(values, patients).items():
            size, with_event = count_patients(patients[chosen]), count_patients(patients[chosen & events])
            shown = size >= MIN_PATIENTS
            lines.append(
                Subgroup(
                    column=column,
                    level=level,
                    patients=size if shown else None,
                    rows=int(chosen.sum()) if shown else None,
                    events=with_event if with_event >= MIN_PATIENTS else None,
                    too_small=with_event < ENOUGH_EVENTS,
                    metrics=measure(np.flatnonzero(chosen)) if shown else {},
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
