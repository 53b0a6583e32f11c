"""Columns that say who died in a stay. Such a patient cannot come back, whether or not a date is named."""

import numpy as np
import polars as pl

from decursus.arrays import Flags
from decursus.columns.leaks.wording import ENDING
from decursus.columns.names import says
from decursus.columns.outcomes import among, reads_as_death
from decursus.tables.factorizing import encoded
from decursus.tables.rows import Rows

_MOST_VALUES = 50
_MOST_RETURNING = 0.02  # records have slips
_OTHER_TIME = r"\d|\b(days?|months?|years?|after|post|family|risk|predicted)\b"


def may_mark_deaths(rows: Rows) -> list[str]:
    return [
        name
        for name in rows.columns
        if (reads_as_death(name) or says(name, f"{ENDING}|status"))
        and not says(name, _OTHER_TIME)
        and rows.raw(name).n_unique() <= _MOST_VALUES
    ]


def marked_dead(name: str, column: pl.Series) -> Flags:
    places, values = encoded(column)
    is_death = np.array([*map(reads_as_death, values)], bool) | (among(values, ["1"]) & reads_as_death(name))
    return np.append(is_death, False)[places]


def is_of_the_stay(dead: Flags, came_back: Flags) -> bool:
    """A column that says whether the patient ever died also marks their earlier stays."""
    return bool(dead.any() and came_back[dead].mean() <= _MOST_RETURNING)
