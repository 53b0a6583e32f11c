"""How closely two columns go together."""

import numpy as np
import polars as pl

from decursus.arrays import Array, Floats, Ints

FEWEST_ROWS = 20  # below this, no relation is judged
NEAR_COPY = 0.9  # rank correlation


def rank_correlation(x: Floats, y: Floats) -> float:
    """Spearman's, over the rows that have both. It is 0 where they are few or either is constant."""
    known = ~np.isnan(x + y)
    x, y = x[known], y[known]
    if len(x) < FEWEST_ROWS or x.min() == x.max() or y.min() == y.max():
        return 0.0
    return pl.select(pl.corr(pl.Series(x), pl.Series(y), method="spearman")).item()


def groups_by_value(column: pl.Series) -> Ints:
    """Missing is group 0."""
    return column.rank("dense").fill_null(0).to_numpy().astype(np.uint16)


def numbers_if_any(column: pl.Series) -> Floats | None:
    """Digits that were read as a category, such as `03`, count as numbers here."""
    numbers = column.cast(pl.Float64, strict=False)
    return numbers.to_numpy() if numbers.count() >= max(0.9 * column.count(), 1) else None


def agreement(groups: Ints, values: Array) -> float:
    """How far two rows of one group share their value, beyond chance."""
    order = np.argsort(groups, kind="stable")
    paired = groups[order][1:] == groups[order][:-1]
    if paired.sum() < max(FEWEST_ROWS, len(groups) / 4):
        return 0.0
    share = (values[order][1:] == values[order][:-1])[paired].mean()
    return beyond_chance(share, (values[1:] == values[:-1]).mean(), paired.sum())


def variance_explained(groups: Ints, values: Array) -> float:
    """The share of the values' variance that lies between the groups, less what chance gives."""
    sizes = np.bincount(groups)
    spare = len(values) - np.count_nonzero(sizes)
    if spare < 1 or not values.var():
        return 0.0
    within = values - (np.bincount(groups, values) / np.maximum(sizes, 1))[groups]
    return float(1 - within @ within / spare / values.var(ddof=1))


def beyond_chance(share: float, chance: float, rows: int) -> float:
    """Cohen's kappa, or 0 where luck could explain it."""
    return (share - chance) / (1 - chance) if share - chance > 4 * np.sqrt(0.25 / rows) else 0.0


def commonest(values: Floats) -> float:
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    return distinct[counts.argmax()] if len(counts) else np.nan
