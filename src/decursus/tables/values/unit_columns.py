"""Finds the column that gives each number's unit. In a hospital, a `unit` is just as often a ward."""

import numpy as np
import polars as pl

from decursus.arrays import Ints
from decursus.tables.factorizing import Factorized
from decursus.tables.text import fold_name
from decursus.units.sizes import fold_unit, is_plainly_unit

_ENDINGS = ("uom", "unit", "units", "unidade", "einheit")
_IN_LONG_TABLES = (
    "valueuom", "unitsourcevalue", "labmeasurenamesystem", "resultunit", "resultunits", "labunit", "labunits",
    "referenceunit", "unitofmeasure", "unitsofmeasure", "unitofmeasurement", "measurementunit", "unitname",
    "unidadedemedida", "unidademedida", "unidad", "unité", *_ENDINGS,
)  # fmt: skip
_SAMPLED_ROWS = 50_000


def unit_column_names(column: str, is_long: bool) -> list[str]:
    """What the column with the units of this one may be called, folded and the likeliest first.

    >>> unit_column_names("Serum Na", is_long=False)[:2]
    ['serumnauom', 'serumnaunit']
    """
    return [*(fold_name(column) + ending for ending in _ENDINGS), *(_IN_LONG_TABLES if is_long else ())]


def holds_units(cells: Factorized, variables: Ints | None) -> bool:
    """Some cell must be a known unit. Or else, given each row's variable, they must go with the variables."""
    if any(map(is_plainly_unit, cells.distinct.drop_nulls())):
        return True
    if variables is None:
        return False
    step = len(variables) // _SAMPLED_ROWS + 1
    sample = cells._replace(places=cells.places[::step]).by_cell(cells.distinct)
    pairs = pl.DataFrame({"cell": sample, "variable": variables[::step]}).drop_nulls()
    if not pairs.height or not (commonest := pairs["cell"].mode().sort()[0]) or not fold_unit(commonest):
        return False
    # Every test is done on the largest ward, but only some are in the commonest unit.
    reached = np.isin(pairs["variable"], pairs.filter(cell=commonest)["variable"].unique())
    return bool(reached.mean() < 0.8 and pairs.n_unique() <= 2 * pairs["variable"].n_unique())
