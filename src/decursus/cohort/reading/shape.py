"""A table with one row a value that the study reads as one row a visit."""

import re

from decursus.errors import InputError
from decursus.tables.text import fold_name, shown

_VARIABLE = r"(variable|test|parameter|analyte|item|lab)(name|code|id)?"
_VALUE = r"(lab|test|numeric)?(value|result)(num)?"


def _named(columns: list[str], pattern: str) -> list[str]:
    return [column for column in columns if re.fullmatch(pattern, fold_name(column))]


def refuse_long_table(name: str, variables: list[str]) -> None:
    """`variables` are the columns of a table that is read as wide, but for those that the study keeps."""
    if (tests := _named(variables, _VARIABLE)) and (values := _named(variables, _VALUE)):
        raise InputError(
            f"{name} has the columns {shown(tests[0])} and {shown(values[0])}, so it seems to have one row "
            "per value. Name them as `variable` and `value`. If each is a variable of its own, list one "
            "under `keep`."
        )
