"""Finding patients who come back in a table whose study does not name them."""

import re
from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

import polars as pl

from decursus.errors import InputError
from decursus.notices import notice
from decursus.study.schema import RiskStudy, StayStudy, Subjects
from decursus.tables.rows import Rows
from decursus.tables.text import fold_name, shown

AnyStudy = TypeVar("AnyStudy", RiskStudy, StayStudy)
Result = TypeVar("Result")
Others = ParamSpec("Others")

# `PT` alone may be a prothrombin time.
_PATIENT = re.compile(r"(mrn|nhs|patient|subject|person|(pat|pt)(?=.))[-.]?(id|no|nbr|num|number)?")
_FEWEST_PATIENTS, _MOST_STAYS_EACH = 12, 50  # beyond these, the column is a category


class _UnnamedPatients(InputError):
    column: str


def look_for_patients(rows: Rows, id_column: str | None) -> None:
    """For a study with no `patient`, inside `naming_patients`. Without `id_column`, each row is a stay."""
    for column in (one for one in rows.columns if _PATIENT.fullmatch(fold_name(one))):
        if id_column is not None and column == rows.find(id_column):
            continue
        ids = rows.ids(id_column) if id_column else pl.int_range(rows.height, eager=True)
        stays = pl.DataFrame({"id": ids, "patient": rows.text(column)}).drop_nulls().unique()
        count, fewest = stays["patient"].n_unique(), max(_FEWEST_PATIENTS, len(stays) / _MOST_STAYS_EACH)
        if stays["id"].is_unique().all() and fewest <= count < len(stays):
            found = _UnnamedPatients(
                f"{len(stays):,} stays have only {count:,} values of {shown(column)}, and a model must not "
                "be tested on patients that it learned from."
            )
            found.column = column
            raise found


def naming_patients(
    read: Callable[Concatenate[AnyStudy, Others], Result],
) -> Callable[Concatenate[AnyStudy, Others], Result]:
    """If reading a study finds returning patients, reads it again with their column as its `patient`."""

    @wraps(read)
    def reading(study: AnyStudy, /, *arguments: Others.args, **options: Others.kwargs) -> Result:
        try:
            return read(study, *arguments, **options)
        except _UnnamedPatients as found:
            column, why = found.column, str(found)
        section = "subjects" if study.task == "risk" else "admissions"
        notice(
            f"{why} So it is taken for the `patient` under [{section}]. If it is not, name there a column "
            "that differs for every stay."
        )
        named = (getattr(study, section) or Subjects()).model_copy(update={"patient": column})
        return read(study.model_copy(update={section: named}), *arguments, **options)

    return reading
