"""Which predictions are due: those whose time has come, and for which the measurements should all be in."""

import numpy as np

from decursus.arrays import Flags
from decursus.cohort.completeness import require_whole_feed
from decursus.cohort.pace import pace_of
from decursus.cohort.present import Now, elapsed_by
from decursus.cohort.reading.clock import HOUR
from decursus.cohort.risk_data import RiskData
from decursus.notices import notice


def due_predictions(data: RiskData, now: Now) -> Flags:
    """For each row of new data. Without `now`, it is the latest date in the data."""
    due = _by_latest_record(data) if now is None else _by(data, now)
    require_whole_feed(data.sources, data.cohort, data.vocabulary, np.flatnonzero(due))
    if (over := due & no_longer_at_risk(data)).any():
        notice(f"At {over.sum():,} predictions the patient is no longer at risk, so the risk is empty.")
    return due & ~over


def no_longer_at_risk(data: RiskData) -> Flags:
    """For each row: whether the data shows that a defined outcome has happened by then, or no longer can."""
    cohort, ends = data.cohort, data.sources.defined_ends
    if ends is None:
        return np.zeros(len(cohort), bool)
    return ends.is_over(cohort.point_subjects, np.rint(cohort.point_times * HOUR))


def _by(data: RiskData, now: Now) -> Flags:
    cohort = data.cohort
    due = np.rint(cohort.point_times * HOUR) <= elapsed_by(data.sources, now)[cohort.point_subjects]
    if not due.all():
        notice(f"{(~due).sum():,} of {len(due):,} prediction times come after {now}, so their risk is empty.")
    return due


def _by_latest_record(data: RiskData) -> Flags:
    """A file ends at its last record, some time before it was made. So the usual gap is allowed for."""
    cohort, sources = data.cohort, data.sources
    starts = sources.clock.starts
    if not (starts.dated and sources.schedule and not sources.every_visit and len(cohort)):
        return np.ones(len(cohort), bool)
    present = elapsed_by(sources, None)[cohort.point_subjects]
    pace = data.vocabulary.pace or pace_of(cohort, np.arange(len(cohort)))
    due = cohort.point_times - present / HOUR <= (pace.usual_gap if pace else 0) + 1 / HOUR
    written = sources.clock.written(present[:1], cohort.point_subjects[:1], starts.kind)[0]
    text = f"Without --now, now is the latest time in the data, {written:%Y-%m-%d %H:%M}."
    if not due.all():
        text += f" {(~due).sum():,} of {len(due):,} predictions are not yet due, so their risk is empty."
    notice(text)
    return due
