"""Which predictions are due: those whose time has come, and for which the measurements should all be in."""

from dataclasses import replace
from datetime import date, datetime

import numpy as np

from decursus.arrays import Flags
from decursus.cohort.completeness import require_whole_feed
from decursus.cohort.pace import pace_of
from decursus.cohort.reading.clock import HOUR, moment
from decursus.cohort.risk_data import RiskData
from decursus.errors import InputError
from decursus.notices import notice


def due_predictions(data: RiskData, now: str | float | date | None) -> Flags:
    """For each row of new data. Without `now`, it is the latest date in the data."""
    due = _by_latest_record(data) if now is None else _by(data, now)
    require_whole_feed(data.sources, data.cohort, data.vocabulary, np.flatnonzero(due))
    return due


def _by(data: RiskData, now: str | float | date) -> Flags:
    cohort, clock, when = data.cohort, data.sources.clock, moment(_parsed(now), "--now")
    if clock.starts.dated and data.sources.dated and not when.dated:
        raise InputError(
            f'The data\'s times are dates, so --now must be one, such as "2024-03-01 08:00", not {now}.'
        )
    everyone = replace(when, values=np.repeat(when.values, len(cohort)))
    due = np.rint(cohort.point_times * HOUR) <= clock.elapsed(everyone, cohort.point_subjects)
    if not due.all():
        notice(f"{(~due).sum():,} of {len(due):,} prediction times come after {now}, so their risk is empty.")
    return due


def _by_latest_record(data: RiskData) -> Flags:
    """A file ends at its last record, some time before it was made. So the usual gap is allowed for."""
    cohort, sources = data.cohort, data.sources
    starts = sources.clock.starts
    if not (starts.dated and sources.predicts_once and len(cohort)):
        return np.ones(len(cohort), bool)
    latest = max(sources.latest_record, float(np.nanmax(starts.values)))
    pace = data.vocabulary.pace or pace_of(cohort, np.arange(len(cohort)))
    ahead = (starts.values[cohort.point_subjects] - latest) / HOUR + cohort.point_times
    due = ahead <= (pace.usual_gap if pace else 0) + 1 / HOUR
    first = cohort.point_subjects[:1]
    written = sources.clock.written(latest - starts.values[first], first, starts.kind)[0]
    text = f"Without --now, now is the latest time in the data, {written:%Y-%m-%d %H:%M}."
    if not due.all():
        text += f" {(~due).sum():,} of {len(due):,} predictions are not yet due, so their risk is empty."
    notice(text)
    return due


def _parsed(now: str | float | date) -> datetime | float:
    if isinstance(now, datetime):
        return now
    for read in (float, datetime.fromisoformat):
        try:
            when = read(str(now).strip())
        except ValueError:
            continue
        if isinstance(when, datetime) or (isinstance(when, float) and np.isfinite(when)):
            return when
    raise InputError(
        f'Cannot read --now {now}. Write a date as "2024-03-01 08:00", or a number in `time_unit`.'
    )
