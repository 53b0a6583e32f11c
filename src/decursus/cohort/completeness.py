"""Signs that a study does not describe its files, or that an export is incomplete."""

import re

import numpy as np

from decursus.arrays import Ints
from decursus.cohort.cohort import Cohort
from decursus.notices import notice, warn
from decursus.tables.text import fold_name, shown

_VARIABLE = r"(variable|test|parameter|analyte|item|lab)(name|code|id)?"
_VALUE = r"(lab|test|numeric)?(value|result)(num)?"


def _named(columns: list[str], pattern: str) -> list[str]:
    return [column for column in columns if re.fullmatch(pattern, fold_name(column))]


def tell_of_long_table(name: str, variables: list[str]) -> None:
    """`variables` are the columns of a table that is read as wide."""
    if (tests := _named(variables, _VARIABLE)) and (values := _named(variables, _VALUE)):
        warn(
            f"{name} has the columns {shown(tests[0])} and {shown(values[0])}. If it has one row per value, "
            "name them as `variable` and `value`, or all tests are taken for one."
        )


def tell_of_unmeasured(cohort: Cohort, rows: Ints) -> None:
    predicted = np.unique(cohort.point_subjects[rows])
    records = np.diff(cohort.offsets[:: len(cohort.variables)])[predicted]
    if count := int((records == 0).sum()):
        text = (
            f"{count:,} of {len(predicted):,} subjects have no measurement that the model reads by their "
            "prediction time, so their risk rests on the baseline."
        )
        if count * 10 > len(predicted) and count >= 5:
            warn(f"{text} Check that the export is whole, and its ids and times.")
        else:
            notice(text)
