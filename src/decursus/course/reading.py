"""Hands a table of admissions to the cohort as its subjects, so that measurements are read in one way."""

import numpy as np
import polars as pl

from decursus.arrays import Floats, Ints
from decursus.cohort.reading.sources import ReadSubjects, Sources
from decursus.cohort.vocabulary import Vocabulary
from decursus.encoding.cells import as_numbers
from decursus.errors import InputError
from decursus.stay.data.stays import PLACEHOLDER
from decursus.study.schema import CourseStudy, RiskOutcome, RiskStudy, Subjects, Validation
from decursus.tables.rows import Rows


def with_id(study: CourseStudy) -> CourseStudy:
    """By default an admission's id has the name that it has in the measurements."""
    column = study.admissions.id or next((table.id for table in study.measurements if table.id), None)
    if column is None:
        raise InputError("Name the column that tells stays apart as `id` under [admissions].")
    return study.model_copy(update={"admissions": study.admissions.model_copy(update={"id": column})})


def read_sources(
    study: CourseStudy,
    table: Rows,
    baseline: pl.DataFrame,
    ends: Floats | None,
    fitted: Vocabulary | None,
    labelled: bool,
) -> Sources:
    """`baseline` and `ends` are in the table's order."""
    admitted = study.outcome.admitted
    # The dates that are left are meant as places in the calendar, not as times before admission.
    columns = [
        pl.Series(one.name, as_numbers(one), nan_to_null=True) if one.dtype.is_temporal() else one
        for one in baseline.drop(PLACEHOLDER, strict=False)
    ]
    sources = Sources(
        _as_risk_study(study), fitted, labelled, None, subjects=ReadSubjects(table, columns, ends)
    )
    if sources.dated and admitted is None:
        raise InputError(
            f"{sources.tables[0].source} holds dates. Name the column with each stay's start as `admitted` "
            "under [outcome]."
        )
    return sources


def _as_risk_study(study: CourseStudy) -> RiskStudy:
    """Its outcome is never read. It only keeps those columns from becoming variables."""
    admissions, outcome = study.admissions, study.outcome
    end = outcome.discharged or outcome.length
    return RiskStudy(
        task="risk",
        accept_shift=study.accept_shift,
        # A stay is in days by default, but nothing says that the measurements' plain numbers are.
        time_unit=study.time_unit if "time_unit" in study.model_fields_set else None,
        measurements=study.measurements,
        subjects=Subjects(
            path=admissions.path,
            url=admissions.url,
            id=admissions.id,
            patient=admissions.patient,
            start=outcome.admitted,
        ),
        outcome=RiskOutcome(column=str(outcome.status or end), time=end),
        prediction=study.prediction,
        validation=Validation(scores=study.validation.scores),
        model=study.model,
    )


def time_of_day(admitted: pl.Series | None) -> Floats | float:
    """The share of its first day that had gone when each stay began."""
    if admitted is None or not admitted.dtype.is_temporal():
        return 0.0
    return np.nan_to_num(as_numbers(admitted) % 1)


def days_of_stay(sources: Sources, subjects: Ints, hours: Floats, whole_days: bool) -> Floats:
    """Where stays are counted from date to date, each midnight also completes a day."""
    days, start = (hours / 24).round(9), sources.column("start")
    if not whole_days or start is None:
        return days
    began = np.broadcast_to(time_of_day(start.values), len(sources.ids))[subjects]
    return np.maximum(days, np.floor((days + began).round(8)))
