"""Finding patients who come back in a table whose study does not name them."""

from collections.abc import Callable, Iterator
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

import polars as pl

from decursus.columns.kinds import Kind, kind_of
from decursus.columns.names import BIRTH, ID, NUMBERED, SEX, STAY, may_name_groups, names_patient, says
from decursus.errors import InputError
from decursus.notices import notice
from decursus.study.schema import Predictors, RiskStudy, StayStudy, Subjects
from decursus.tables.rows import Rows
from decursus.tables.text import fold_name, shown

AnyStudy = TypeVar("AnyStudy", RiskStudy, StayStudy)
Result = TypeVar("Result")
Others = ParamSpec("Others")

_FEWEST_RETURNING = 2  # one repeated value is likelier a placeholder
_FEWEST_RETURNS, _MOST_STAYS_EACH = 20, 5  # for a column that only its values show to be the patient
_KEY = f"^(?!.*{STAY}).*({ID}|{NUMBERED})"


class _UnnamedPatients(InputError):
    column: str


def names_no_patient(study: RiskStudy) -> bool:
    return not any(table and table.patient for table in (study.subjects, *study.measurements))


def look_for_patients(rows: Rows, id_column: str | None, settings: Predictors) -> None:
    """For a study that names no patient, inside `naming_patients`. Without `id_column`, a row is a stay."""
    chosen = rows.matching([*(settings.columns or ()), *getattr(settings, "baseline", ())])
    spoken_for = [*rows.matching(settings.keep), *filter(may_name_groups, chosen)]
    for column, stays in _patient_columns(rows, id_column):
        counts = stays["patient"].unique_counts()
        if column not in spoken_for and (counts > 1).sum() >= _FEWEST_RETURNING:
            found = _UnnamedPatients(
                f"{len(stays):,} stays have only {len(counts):,} values of {shown(column)}."
            )
            found.column = column
            raise found


def find_patient_column(rows: Rows, id_column: str | None) -> str | None:
    """The column that says whose stay a row is, whether or not anyone comes back."""
    return next((column for column, _ in _patient_columns(rows, id_column)), None)


def _patient_columns(rows: Rows, id_column: str | None) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each with the patient of every stay. Those that are named as the patient come first."""
    others = [name for name in rows.columns if fold_name(name) != fold_name(id_column or "")]
    named = list(filter(names_patient, others))
    traits = [name for name in others if says(name, SEX) or says(name, BIRTH)]
    numbered = [name for name in others if traits and name not in (*named, *traits) and says(name, _KEY)]
    for column in (*named, *numbered):
        ids = rows.ids(id_column) if id_column else pl.int_range(rows.height, eager=True)
        stays = pl.DataFrame({"id": ids, "patient": rows.text(column)}).with_row_index("row")
        stays = stays.drop_nulls().unique(["id", "patient"], keep="first", maintain_order=True)
        if not stays["id"].is_unique().all():
            continue
        patients = stays["patient"].alias(column)
        if kind_of(patients) == Kind.PATIENT or any(
            _share_trait(patients, rows.text(trait).gather(stays["row"])) for trait in traits
        ):
            yield column, stays


def _share_trait(keys: pl.Series, trait: pl.Series) -> bool:
    """Whether the few stays with one key always have one sex or birth date. A ward has many stays."""
    stays = pl.DataFrame({"key": keys, "trait": trait}).drop_nulls().sort("key")
    is_return = stays["key"] == stays["key"].shift()
    if is_return.sum() < _FEWEST_RETURNS or len(stays) > _MOST_STAYS_EACH * stays["key"].n_unique():
        return False
    differs = stays["trait"] != stays["trait"].shift()
    within, between = (differs.filter(pairs).to_numpy().mean() for pairs in (is_return, ~is_return))
    return bool(within <= 0.03 and between >= 0.3)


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
