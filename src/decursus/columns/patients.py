"""Finding patients who come back in a table whose study does not name them."""

from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

import polars as pl

from decursus.columns.kinds import Kind, kind_of
from decursus.columns.names import names_patient
from decursus.errors import InputError
from decursus.notices import notice
from decursus.study.schema import Predictors, RiskStudy, StayStudy, Subjects
from decursus.tables.rows import Rows
from decursus.tables.text import fold_name, shown

AnyStudy = TypeVar("AnyStudy", RiskStudy, StayStudy)
Result = TypeVar("Result")
Others = ParamSpec("Others")

_FEWEST_RETURNING = 2  # one repeated value is likelier a placeholder


class _UnnamedPatients(InputError):
    column: str


def names_no_patient(study: RiskStudy) -> bool:
    return not any(table and table.patient for table in (study.subjects, *study.measurements))


def look_for_patients(rows: Rows, id_column: str | None, settings: Predictors) -> None:
    """For a study that names no patient, inside `naming_patients`. Without `id_column`, a row is a stay."""
    listed = [
        *(settings.columns or ()),
        *settings.categorical,
        *settings.keep,
        *getattr(settings, "baseline", ()),
    ]
    spoken_for = {fold_name(name) for name in (*listed, id_column or "")}
    for column in rows.columns:
        if fold_name(column) in spoken_for or not names_patient(column):
            continue
        ids = rows.ids(id_column) if id_column else pl.int_range(rows.height, eager=True)
        stays = pl.DataFrame({"id": ids, "patient": rows.text(column)}).drop_nulls().unique()
        counts = stays["patient"].unique_counts()
        is_patient = stays["id"].is_unique().all() and kind_of(stays["patient"].alias(column)) == Kind.PATIENT
        if is_patient and (counts > 1).sum() >= _FEWEST_RETURNING:
            found = _UnnamedPatients(
                f"{len(stays):,} stays have only {len(counts):,} values of {shown(column)}."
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
            f"{why} It is taken for the `patient` under [{section}], so that nobody is on both sides of a "
            "split or counts twice. If it is not, name there a column that differs for every stay."
        )
        named = (getattr(study, section) or Subjects()).model_copy(update={"patient": column})
        return read(study.model_copy(update={section: named}), *arguments, **options)

    return reading
