"""How long each subject stays under watch after their last prediction."""

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.cohort.discharges import discharges
from decursus.cohort.reading.clock import HOUR
from decursus.cohort.reading.sources import Sources
from decursus.cohort.scheduling import next_slots
from decursus.follow_up import EVENT, FollowUp


def watched_until(sources: Sources, subjects: Ints, follow_up: FollowUp, horizon: float) -> Floats:
    """For each subject of these ordered rows, in hours from their start. NaN if nobody is predicted twice.

    The watch lasts until the next prediction is due, or until they leave.
    """
    is_last = np.append(subjects[1:] != subjects[:-1], True)
    gaps, last = np.diff(follow_up.entry)[~is_last[:-1]], follow_up.take(is_last)
    subjects, schedule = subjects[is_last], sources.schedule
    if not len(gaps):
        return np.full(len(subjects), np.nan)
    left = np.fmin(last.exit, _discharged(sources, subjects, last))
    if schedule is None or schedule.kind == "visits":
        # The next visit may be as far off as any was. With no end to stop that, it would overstate the days.
        due = last.entry + np.where(np.isfinite(left), gaps.max(), gaps.mean())
    else:
        due = next_slots(sources, schedule, subjects, np.rint(last.entry * HOUR)) / HOUR
    if schedule is not None:  # once it has run out, only the last prediction's horizon is still watched
        due = np.minimum(due, np.maximum(schedule.end, last.entry + horizon))
    return np.fmin(due, left)


def _discharged(sources: Sources, subjects: Ints, last: FollowUp) -> Floats:
    """NaN where no discharge ends the watch. One may be a date alone, so an event within a day is kept."""
    if (every := discharges(sources)) is None:
        return np.full(len(subjects), np.nan)
    hours = every[subjects] / HOUR
    ended_in_event = (last.cause == EVENT) & (last.exit < hours + 24)
    return np.where((hours > last.entry) & ~ended_in_event, hours, np.nan)
