"""Why stays that are under way will last longer, by the rule in `results.reasons`."""

import numpy as np
import polars as pl

from decursus.arrays import Floats
from decursus.columns.drift import Distribution
from decursus.results.reasons import (
    CLEAR,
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
from decursus.stay.explain.usual import dates_in_words, usual_admission, with_cells
from decursus.stay.under_way import UnderWay


def main_reasons(stays: UnderWay, remaining_days: Floats) -> pl.DataFrame:
    """The effects are in days left."""
    model, spelling, found = stays.predictor.model, Spelling(stays.table), [no_reasons()]
    onward = stays.onward()
    for usual in usual_admission(model.encoding, stays.predictor.distributions):
        name, column = usual.name, stays.columns[usual.name]
        least = _least_effects(column, usual, stays.predictor.distributions[name])
        rows = np.flatnonzero(np.isfinite(least))
        changed = model.predictors_of(with_cells(stays.columns[rows], usual))
        # Where no hazard of leaving is any lower than the usual value's, the stay is no longer.
        is_slower = (changed > stays.predictors[rows])[:, ~model.fatal].any(1)
        rows, changed = rows[is_slower], changed[is_slower]
        effects = remaining_days[rows] - onward.take(rows).remaining(changed).remaining_days
        values = _texts(column.gather(rows), spelling)
        lines = {
            "id": stays.ids.gather(rows).cast(pl.String),
            "name": [name] * len(rows),
            "kind": [NOT_MEASURED if value is None else VALUE for value in values],
            "value": values,
            "usual": _texts(usual, spelling) * len(rows),
            "effect": effects,
        }
        found.append(
            pl.DataFrame(lines, COLUMNS).filter(effects >= -np.expm1(-least[rows]) * remaining_days[rows])
        )
    return largest(pl.concat(found))


def _least_effects(column: pl.Series, usual: pl.Series, trained: Distribution) -> Floats:
    if trained.quantiles:
        least = least_effects(column.to_numpy(), trained.quantiles)
        if usual.has_nulls():  # then to have any value is unusual
            least = np.minimum(least, CLEAR)
    elif column.dtype == pl.String:
        least = np.where(column.ne_missing(usual[0]), SMALL, np.inf)
    else:  # with no quantiles to say how rare it is, as for a date
        least = np.full(len(column), CLEAR)
    return np.where(column.is_null(), SMALL if trained.share >= NEARLY_ALL else np.inf, least)


def _texts(column: pl.Series, spelling: Spelling) -> list[str | None]:
    if column.dtype == pl.String:
        return spelling.of_column(column).to_list()
    if column.dtype.is_temporal():
        return dates_in_words(column).to_list()
    return [None if number is None else written(number) for number in column]
