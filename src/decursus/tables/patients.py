"""Finding patients who come back in a table whose study does not name them."""

import re

import polars as pl

from decursus.errors import InputError
from decursus.tables.rows import Rows
from decursus.tables.text import fold_name, shown

_PATIENT = re.compile(r"(mrn|nhs|patient|subject|person|pat|pt)[-.]?(id|no|nbr|num|number)?")
_FRACTION = r"^\d+[.,]\d*[1-9]0*$"  # `PT` may also be a prothrombin time
_MOST_STAYS_EACH = 50  # on average; beyond that, the column is a category


def refuse_unnamed_patients(rows: Rows, id_column: str | None, section: str) -> None:
    """For a study with no `patient`. Without `id_column`, each row is a stay."""
    for column in (one for one in rows.columns if _PATIENT.fullmatch(fold_name(one))):
        if id_column is not None and column == rows.find(id_column):
            continue
        ids = rows.ids(id_column) if id_column else pl.int_range(rows.height, eager=True)
        stays = pl.DataFrame({"id": ids, "patient": rows.text(column)}).drop_nulls().unique()
        patients = stays["patient"]
        names_patients = stays["id"].is_unique().all() and not patients.str.contains(_FRACTION).any()
        if names_patients and len(stays) / _MOST_STAYS_EACH < patients.n_unique() < len(stays):
            own_id = shown(id_column) if id_column else "a column that differs in every row"
            raise InputError(
                f"{len(stays):,} stays in {rows.name} have only {patients.n_unique():,} values of "
                f"{shown(column)}, so the model could be tested on patients that it learned from. Name "
                f"{shown(column)} as `patient` under [{section}] or, if it is not the patient, name {own_id}."
            )
