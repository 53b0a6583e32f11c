"""Which columns of a risk study are read as what."""

from collections.abc import Iterator

from decursus.cohort.reading.subject_columns import ColumnRequest
from decursus.cohort.vocabulary import Vocabulary
from decursus.errors import InputError
from decursus.linked.added_columns import is_added
from decursus.study.schema import Measurements, RiskStudy, Subjects
from decursus.tables.text import fold_name, shown


def subject_column(study: RiskStudy) -> str | None:
    """The id in the subjects' own table. With no measurements to tie to it, the rows' numbers will do."""
    subjects, tables = study.subjects or Subjects(), study.measurements
    if subjects.id or not tables:
        return subjects.id
    return next((one.id for one in tables if one.id), None) or subjects.patient or tables[0].patient


def patient_column(study: RiskStudy) -> str | None:
    """None where each subject is a patient."""
    subjects, tables = study.subjects or Subjects(), study.measurements
    if subjects.patient and (subjects.id or not tables or any(table.id for table in tables)):
        return subjects.patient
    if column := next((table.patient for table in tables if table.id and table.patient), None):
        return column
    # Stays and patients are often both numbered from 1, so a wrong join would go unnoticed.
    for table in tables:
        if (
            table.patient
            and not subjects.patient
            and fold_name(table.patient) != fold_name(subject_column(study) or "")
        ):
            raise InputError(
                f"Some measurements are tied to the patient in {shown(table.patient)}. Name the column that "
                "holds each subject's patient as `patient` under [subjects]."
            )
    return None


def id_names(study: RiskStudy) -> frozenset[str]:
    tables: list[Subjects | Measurements] = [study.subjects or Subjects(), *study.measurements]
    return frozenset(fold_name(one) for table in tables for one in (table.id, table.patient) if one)


def outcome_names(study: RiskStudy) -> frozenset[str]:
    names = [study.outcome.column, study.outcome.time, study.outcome.died_on] if study.outcome else []
    return frozenset(fold_name(one) for one in names if one)


def outcome_variables(study: RiskStudy) -> set[str]:
    """The folded name of any variable that defines the outcome. It is read even if it is not modelled."""
    return {fold_name(study.outcome.variable)} if study.outcome and study.outcome.variable else set()


def score_names(study: RiskStudy) -> set[str]:
    return {fold_name(one) for one in study.validation.scores}


def reserved_names(study: RiskStudy) -> frozenset[str]:
    """Columns that are predictors only if the baseline lists them, or never."""
    others = (
        study.subjects and study.subjects.start,
        study.validation.column,
        study.validation.leave_out,
        study.validation.profile,
        study.outcome and study.outcome.readmitted,
    )
    return id_names(study) | outcome_names(study) | {fold_name(one) for one in others if one}


def requested_columns(
    study: RiskStudy, fitted: Vocabulary | None, labelled: bool, with_outcome: bool
) -> Iterator[ColumnRequest]:
    """The columns with one value a subject. New data needs only those that its predictions depend on."""
    subjects, validation, patient = study.subjects or Subjects(), study.validation, patient_column(study)
    if patient and (labelled or any(table.id is None for table in study.measurements)):
        yield ColumnRequest("patient", patient)
    if subjects.start:
        yield ColumnRequest("start", subjects.start, required=fitted is None or fitted.needs_start)
    if fitted is None:
        baseline = [*subjects.baseline, *(subjects.columns or ())]
    else:
        baseline = [one.name for one in fitted.baseline if not is_added(one.name, subjects, study.codes)]
    yield from (ColumnRequest("baseline", column) for column in dict.fromkeys(baseline))
    if labelled and with_outcome and study.outcome is not None:
        if study.outcome.column:
            yield ColumnRequest("outcome", study.outcome.column)
        if study.outcome.time:
            yield ColumnRequest("outcome time", study.outcome.time)
    if study.outcome and study.outcome.readmitted:  # new data may have them, to show who is not at risk
        if patient and not labelled:
            yield ColumnRequest("patient", patient, required=False)
        yield ColumnRequest("admitted", study.outcome.readmitted, labelled)
        if study.outcome.died_on:
            yield ColumnRequest("died on", study.outcome.died_on, labelled)
        for mark in (fitted and fitted.formats.death_marks) or ():
            yield ColumnRequest("death mark", mark, required=False)
    if labelled:
        yield from (
            ColumnRequest("subgroup", one, fitted is None) for one in dict.fromkeys(validation.subgroups)
        )
        yield from (ColumnRequest("score", one, required=False) for one in dict.fromkeys(validation.scores))
        if validation.profile:
            yield ColumnRequest("profile", validation.profile, fitted is None)
    if (labelled or fitted is None) and validation.leave_out:
        yield ColumnRequest("site", validation.leave_out, fitted is None)
    if fitted is None and validation.column:
        yield ColumnRequest("split" if validation.after is None else "split time", validation.column)


def requested_ends(study: RiskStudy) -> Iterator[ColumnRequest]:
    """The columns that tell, if new data has them, whose course has already ended."""
    if study.outcome and study.outcome.time:
        yield ColumnRequest("outcome time", study.outcome.time, required=False)
        if study.outcome.column and study.outcome.censored:
            yield ColumnRequest("outcome", study.outcome.column, required=False)
