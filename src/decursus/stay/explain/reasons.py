"""Why stays that are under way will last longer, by the rule in `results.reasons`."""

import numpy as np
import polars as pl

from decursus.arrays import Floats
from decursus.columns.drift import Distribution
from decursus.results.reasons import (
    COLUMNS,
    NEARLY_ALL,
    NOT_MEASURED,
    SMALL,
    VALUE,
    largest,
    least_effects,
    no_reasons,
    written,
)
from decursus.stay.data.spelling import Spelling
from decursus.stay.under_way import UnderWay


def main_reasons(stays: UnderWay, remaining_days: Floats) -> pl.DataFrame:
    """The effects are in days left."""
    model, spelling, found = stays.predictor.model, Spelling(stays.table), [no_reasons()]
    onward = stays.onward()
    for name, trained in stays.predictor.distributions.items():
        column, usual = stays.columns[name], trained.usual
        if usual is None:
            continue
        rows = np.flatnonzero(np.isfinite(least := _least_effects(column, trained)))
        changed = model.predictors_of(
            stays.columns[rows].with_columns(pl.lit(usual, column.dtype).alias(name))
        )
        # Where no hazard of leaving is any lower than the usual value's, the stay is no longer.
        is_slower = (changed > stays.predictors[rows])[:, ~model.fatal].any(1)
        rows, changed = rows[is_slower], changed[is_slower]
        effects = remaining_days[rows] - onward.take(rows).remaining(changed).remaining_days
        values = _texts(column.gather(rows).append(pl.Series([usual], dtype=column.dtype)), spelling)
        lines = {
            "id": stays.ids.gather(rows).cast(pl.String),
            "name": [name] * len(rows),
            "kind": [NOT_MEASURED if value is None else VALUE for value in values[:-1]],
            "value": values[:-1],
            "usual": values[-1:] * len(rows),
            "effect": effects,
        }
        found.append(
            pl.DataFrame(lines, COLUMNS).filter(effects >= -np.expm1(-least[rows]) * remaining_days[rows])
        )
    return largest(pl.concat(found))


def _least_effects(column: pl.Series, trained: Distribution) -> Floats:
    if trained.quantiles:
        least = least_effects(column.to_numpy(), trained.quantiles)
    else:
        least = np.where((column != trained.level).fill_null(False), SMALL, np.inf)
    return np.where(column.is_null().to_numpy() & (trained.share >= NEARLY_ALL), SMALL, least)


def _texts(column: pl.Series, spelling: Spelling) -> list[str | None]:
    if column.dtype == pl.String:
        return spelling.of_column(column).to_list()
    return [None if number is None else written(number) for number in column]
