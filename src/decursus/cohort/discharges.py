"""When the stays of a risk study ended. Its outcome need not say, as with a date of death."""

import numpy as np

from decursus.arrays import Floats
from decursus.cohort.reading.clock import DAY, times_of
from decursus.cohort.reading.sources import Sources
from decursus.columns.names import ENDS_STAY, STARTS_STAY, says
from decursus.study.schema import RiskStudy
from decursus.tables.rows import Rows
from decursus.tables.text import fold_name, shown


def starts_at_discharge(study: RiskStudy, discharged: str | None) -> bool:
    """`discharged` is the column with the discharge, if the study names one or its table has one."""
    start = study.subjects.start if study.subjects else None
    if start is None:
        return False
    if discharged is not None:
        return fold_name(discharged) == fold_name(start)
    readmitted = study.outcome.readmitted if study.outcome else None
    if readmitted is None:
        return says(start, ENDS_STAY)
    return fold_name(start) != fold_name(readmitted) and not says(start, STARTS_STAY)


def discharge_column(sources: Sources) -> str | None:
    """The one that the study names, or else the one column of dates that is called so."""
    rows, settings = sources.subject_rows, sources.settings
    if rows is None or sources.already_read:
        return None
    if settings.discharged is not None:
        return rows.find(settings.discharged) if rows.has(settings.discharged) else None
    return only_dates_named(rows, ENDS_STAY) if sources.clock.starts.dated else None


def only_dates_named(rows: Rows, words: str) -> str | None:
    """The column of dates whose name has these words, unless several have."""
    named = [name for name in rows.columns if says(name, words) and rows.holds_dates(name)]
    return named[0] if len(named) == 1 else None


def discharges(sources: Sources) -> Floats | None:
    """Milliseconds from each subject's start, or NaN. None if only the outcome's `time` can tell."""
    rows, name, time = sources.subject_rows, discharge_column(sources), sources.column("outcome time")
    if rows is None or name is None or (time is not None and time.origin.name == name):
        return None
    if starts_at_discharge(sources.study, name):
        return None
    times = times_of(rows.times(name).gather(sources.table_rows), f"Column {shown(name)} of {rows.name}")
    ends = sources.clock.elapsed(times, np.arange(len(sources.ids)))
    # A date alone may fall just before the start. An earlier one is of another stay.
    return np.where(ends > -DAY, ends, np.nan)
