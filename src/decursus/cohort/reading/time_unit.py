"""What a study's plain-number times count."""

from decursus.cohort.vocabulary import StudyFormats, Vocabulary
from decursus.errors import InputError
from decursus.notices import notice
from decursus.study.schema import RiskStudy
from decursus.tables.parsing.dates import NUMBERS, TimeKind
from decursus.tables.text import listed


def time_unit(
    study: RiskStudy, kind: TimeKind | None, fitted: Vocabulary | None, formats: StudyFormats
) -> str | None:
    """Plain numbers may go without a unit where nothing else is measured against them."""
    unit, columns = study.time_unit, [known for table in formats.tables for known in table.values()]
    if unit is None and any(known.durations for known in columns):  # which were read as hours
        if plain := [key for table in formats.tables for key, known in table.items() if known.plain_times]:
            raise InputError(
                f"Some times are typed durations, but {listed(plain)} holds plain numbers. Say what those "
                'count at the top of the study, such as `time_unit = "hours"`.'
            )
        return "hours"
    horizons = study.outcome.horizons if study.outcome else ()
    durations = [*(study.prediction.schedule.durations if study.prediction else ()), *horizons]
    if unit is None and kind == NUMBERS:
        if durations or not study.measurements or (study.subjects and study.subjects.start):
            return None
        notice("No `time_unit` is given, so times are taken to count visits.")
        unit = "visits"
    counts_visits = unit == "visits" and kind in (None, NUMBERS)
    for duration in durations:
        if ("visit" in duration.lower()) != counts_visits:
            raise InputError(
                f"`{duration}` and the data's times must both count visits, or neither. Check `time_unit`."
            )
    if fitted is not None and fitted.counts_visits != counts_visits:
        raise InputError(
            "The new times and those that the model was fitted on must both count visits, or neither. "
            "Check `time_unit`."
        )
    return unit
