"""What each column does to the expected stay, in days, with discharge and death both allowed for."""

import numpy as np
import polars as pl

from decursus.encoding.cells import as_levels, as_numbers
from decursus.evaluation.privacy import MIN_PATIENTS, shared_range
from decursus.stay.data.spelling import AS_COMPARED, Spelling
from decursus.stay.data.stays import Stays
from decursus.stay.explain.inseparable import Inseparable
from decursus.stay.explain.results import Effect, EffectPoint
from decursus.stay.explain.what_if import WhatIf

_POINTS, _MOST_LEVELS = 20, 30


def effects_in_days(what_if: WhatIf, stays: Stays, spelling: Spelling = AS_COMPARED) -> list[Effect]:
    """For each column, the mean expected stay if everyone had each of its values in turn."""
    kinds, effects = what_if.model.kinds, []
    inseparable = Inseparable(stays.columns, list(kinds))
    for name, kind in kinds.items():
        values, counts = (_common_levels if kind == "category" else grid_of)(stays.columns[name], stays)
        if not len(values):
            continue
        means = what_if.with_each(
            [values.new_from_index(at, what_if.rows.height) for at in range(len(values))]
        )
        if kind == "category":
            usual = 0
            twins = [inseparable.from_levels(name, value, values[usual]) for value in values]
        else:
            usual = int(np.searchsorted(np.cumsum(counts), sum(counts) / 2))
            twins = [inseparable.from_amount(name)] * len(values)
        labels = values.dt.to_string("%Y-%m-%d") if kind == "date" else as_levels(spelling.of_column(values))
        points = [
            EffectPoint(
                label=labels[at],
                value=values[at] if kind == "number" else None,
                stays=counts[at],
                days=mean.days,
                change_days=mean.days - what_if.days,
                hazard_ratio=mean.hazard_ratio,
                against_usual=what_if.change(means[usual], mean),
                inseparable_from=twins[at],
            )
            for at, mean in enumerate(means)
        ]
        days = np.array([mean.days for mean in means])
        spread = np.average(np.abs(days - np.average(days, weights=counts)), weights=counts)
        effects.append(Effect(column=name, kind=kind, spread_days=spread, points=points, usual=labels[usual]))
    return effects


def _common_levels(column: pl.Series, stays: Stays) -> tuple[pl.Series, list[int]]:
    table = pl.DataFrame({"value": column, "patient": stays.patients})
    levels = table.group_by("value").agg(pl.len(), patients=pl.col("patient").n_unique())
    levels = levels.filter(pl.col("patients") >= MIN_PATIENTS).sort("len", "value", descending=[True, False])
    return levels["value"].head(_MOST_LEVELS).alias(column.name), levels["len"].head(_MOST_LEVELS).to_list()


def grid_of(column: pl.Series, stays: Stays) -> tuple[pl.Series, list[int]]:
    """Quantiles with ten patients or more at or beyond them on each side, and the stays nearest each."""
    numbers = as_numbers(column)
    known = np.flatnonzero(~np.isnan(numbers))
    known = known[np.argsort(numbers[known])]
    low, high = shared_range(numbers, stays.patients)
    if low > high:
        return column.clear(), []
    first, last = np.searchsorted(numbers[known], low), np.searchsorted(numbers[known], high, "right") - 1
    places = np.clip(np.linspace(0.01, 0.99, _POINTS) * len(known), first, last).astype(int)
    values = column.gather(known[places])
    if column.dtype.is_temporal():
        values = values.dt.truncate("1w")  # all on one weekday
    elif column.dtype.is_float():
        values = values.round(int(np.clip(2 - np.log10(np.ptp(numbers[known[places]]) or 1), -1, 12)) + 1)
    values = values.unique().sort()
    grid = as_numbers(values)
    nearest = np.searchsorted((grid[1:] + grid[:-1]) / 2, numbers[known])
    return values, np.bincount(nearest, minlength=len(grid)).tolist()
