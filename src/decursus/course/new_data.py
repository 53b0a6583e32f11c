"""A run's study with other admissions and measurements in place of those which it was fitted on."""

from decursus.errors import InputError
from decursus.stay import new_data as of_stays
from decursus.study.load import StudySource
from decursus.study.new_data import Given, moved, refuse_other_tables
from decursus.study.schema import CourseStudy
from decursus.tables.unused import used_settings


def with_new_data(saved: CourseStudy, other: StudySource | None, given: Given) -> CourseStudy:
    """The training files are never read by default."""
    refuse_other_tables(given, "stay", ("admissions", "measurements"), "--admissions and --measurements")
    study = of_stays.with_new_data(saved, other, {key: given[key] for key in given.keys() & {"admissions"}})
    assert isinstance(study, CourseStudy)
    sources = given.get("measurements", [])
    sources = list(sources) if isinstance(sources, list | tuple) else [sources]
    if sources and len(sources) != len(study.measurements):
        raise InputError(
            f"The run reads {len(study.measurements)} tables of measurements, and {len(sources)} were given. "
            "Give --measurements once for each, in the study's order."
        )
    own = other is not None
    tables = [
        moved(used_settings(table, "measurements") if own else table, source, "measurements", own)
        for table, source in zip(study.measurements, sources or [None] * len(study.measurements), strict=True)
    ]
    outcome = study.outcome.model_copy(update={"within": saved.outcome.within})
    return study.model_copy(update={"measurements": tables, "outcome": outcome})
