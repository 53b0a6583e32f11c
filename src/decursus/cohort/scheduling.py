"""The times of a schedule, for as long as each stay lasts. Times are milliseconds from a subject's start."""

from dataclasses import replace

import numpy as np
import polars as pl

from decursus.arrays import Floats, Ints
from decursus.cohort.discharges import discharges
from decursus.cohort.present import Now, elapsed_by, is_censored, known_ends, running_until
from decursus.cohort.reading.clock import DAY, HOUR
from decursus.cohort.reading.sources import Sources
from decursus.errors import InputError
from decursus.limits import MAX_PREDICTIONS
from decursus.notices import notice
from decursus.study.schedule import Schedule

_MOST_UNDATED = 0.05  # the share of stays that may lack an end while the others' ends are still used


def last_labelled(sources: Sources, schedule: Schedule) -> Floats:
    """The latest time at which each subject with an outcome is predicted."""
    last = _last_followed(sources, schedule)
    if not schedule.recurs or (discharged := discharges(sources)) is None:
        return last
    if (earlier := discharged <= last).any():
        notice(f"The schedule stops at the discharge, though {earlier.sum():,} were followed beyond it.")
    return np.fmin(last, discharged - 1)


def _last_followed(sources: Sources, schedule: Schedule) -> Floats:
    """The latest time at which each is known to be still followed.

    If only those with the event had a known end, only they would be predicted after their records stop, and
    that silence would give the outcome away. So then everyone stops at their last record.
    """
    if sources.already_read and (ends := known_ends(sources)) is not None:
        return ends - 1
    time = sources.column("outcome time")
    if time is None and not schedule.recurs:
        return np.full(len(sources.ids), np.inf)
    recorded = last_records(sources) - 1
    if time is None:
        notice("Nothing says when stays ended, so each is predicted only until its last record.")
        return recorded
    exits = (
        np.fmin(sources.clock.elapsed(time.as_times(), np.arange(len(recorded))), running_until(sources)) - 1
    )
    status = sources.column("outcome")
    is_over = ~np.isnan(exits) if status is None else status.values.is_not_null().to_numpy()
    is_over = is_over & ~is_censored(sources)
    if np.isnan(exits[is_over]).sum() > _MOST_UNDATED * is_over.sum():
        if not schedule.recurs:
            return np.fmin(exits, np.inf)
        notice("Many stays have no outcome time, so every stay is predicted only until its last record.")
        return np.fmin(exits, recorded)
    return np.where(np.isnan(exits), recorded, exits)


def last_new(sources: Sources, schedule: Schedule, now: Now, usual_gap: float) -> Floats:
    """The same in new data, where a stay with no end goes on until now.

    A file stops a little before it was made, so without `now` the schedule goes on for `usual_gap` hours.
    Set times that are not yet due stay, to be left empty.
    """
    ends = known_ends(sources)
    if schedule.recurs and (discharged := discharges(sources)) is not None:
        ends = discharged if ends is None else np.fmin(ends, discharged)
    last = np.full(len(sources.ids), np.inf) if ends is None else np.fmin(ends - 1, np.inf)
    if not schedule.recurs:
        return last
    present = elapsed_by(sources, now)
    if now is not None:
        return np.fmin(last, present)
    step = DAY if schedule.kind == "daily" else schedule.hours[0] * HOUR
    if sources.clock.starts.dated:
        present = present + usual_gap * HOUR
        # Without ends, a file of past years would have everyone predicted up to its last day.
        return np.fmin(present, last_records(sources) + step - 1 if ends is None else last)
    return np.where(np.isinf(last), last_records(sources) + min(usual_gap * HOUR, step - 1), last)


def last_records(sources: Sources) -> Floats:
    """Zero without any. A patient's records reach all their stays, but count here only until the next."""
    last, following = np.zeros(len(sources.ids)), next_starts(sources)
    for piece in sources.records.pieces:
        own = piece.where(~(piece.times >= following[piece.owners]))
        np.maximum.at(last, own.owners, own.times)
    return last


def next_starts(sources: Sources) -> Floats:
    """When the same patient's next stay began. NaN for their last, and if records are tied to stays."""
    starts, following = sources.clock.starts, np.full(len(sources.ids), np.nan)
    if not any(table.by_patient for table in sources.tables):
        return following
    order = np.lexsort((starts.values, sources.patients))
    same_patient = np.diff(sources.patients[order]) == 0
    following[order[:-1][same_patient]] = starts.values[order[1:][same_patient]]
    return sources.clock.elapsed(replace(starts, values=following), np.arange(len(following)))


def scheduled(sources: Sources, schedule: Schedule, subjects: Ints, last: Floats) -> tuple[Ints, Floats]:
    """The subject and time of each prediction, in that order. None is after its subject's `last`."""
    last = np.minimum(last, np.rint(schedule.until * HOUR))
    hours = np.rint(np.array(schedule.hours) * HOUR)
    if schedule.kind == "steps":
        subjects, counted = _repeated(subjects, last[subjects] // hours[0])
        return subjects, (counted + 1) * hours[0]
    if schedule.kind == "daily":
        subjects, times = _daily(sources, hours, subjects, last)
    else:
        subjects, counted = _repeated(subjects, np.full(len(subjects), len(hours)))
        times = hours[counted]
    return subjects[times <= last[subjects]], times[times <= last[subjects]]


def next_slots(sources: Sources, schedule: Schedule, subjects: Ints, times: Floats) -> Floats:
    """The time after each of these, were the schedule never to end. Set times repeat their last gap."""
    hours = np.rint(np.array(schedule.hours) * HOUR)
    if schedule.kind == "steps":
        return times + hours[0]
    if schedule.kind == "set times":
        return np.append(hours, 2 * hours[-1] - hours[-2])[np.searchsorted(hours, times, "right")]
    # Days on the calendar are not days since the start, and the clocks may have changed.
    slots = np.array(
        [
            _on_the_clock(sources, subjects, (times // DAY + later) * DAY + time_of_day)
            for later in range(4)
            for time_of_day in hours
        ]
    )
    return np.where(slots > times, slots, np.inf).min(axis=0)


def _daily(sources: Sources, times_of_day: Floats, subjects: Ints, last: Floats) -> tuple[Ints, Floats]:
    if not sources.clock.starts.dated:
        raise InputError(
            "A time of day under [prediction] needs the date on which each stay began. Name it, or predict "
            '"every 24 hours".'
        )
    days = np.where(last[subjects] < 0, 0, last[subjects] // DAY + 2)
    subjects, counted = _repeated(subjects, days * len(times_of_day))
    day, place = np.divmod(counted, len(times_of_day))
    times = _on_the_clock(sources, subjects, day * DAY + times_of_day[place])
    # With only its date, a stay may have begun at any time of its first day.
    precision = sources.formats.start_precision
    is_begun = day > 0 if precision and precision.by_day else times >= 0
    return subjects[is_begun], times[is_begun]


def _on_the_clock(sources: Sources, subjects: Ints, after_midnight: Floats) -> Floats:
    """When the local clock is this far past the midnight before each subject's start."""
    starts = sources.clock.starts
    began = pl.Series(starts.values[subjects].astype(np.int64)).cast(pl.Datetime("ms", starts.zone))
    midnight = began.dt.replace_time_zone(None).dt.truncate("1d").cast(pl.Int64).to_numpy()
    return _instants(midnight + after_midnight, starts.zone) - starts.values[subjects]


def _instants(on_the_clock: Floats, zone: str | None) -> Floats:
    """When the clocks change, a time that comes twice is the first, and a skipped one is an hour later."""

    def zoned(local: Floats) -> pl.Series:
        times = pl.Series(local.astype(np.int64)).cast(pl.Datetime("ms"))
        return times.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null").cast(pl.Int64)

    return zoned(on_the_clock).fill_null(zoned(on_the_clock + HOUR)).to_numpy()


def _repeated(subjects: Ints, counts: Floats) -> tuple[Ints, Ints]:
    """Each subject so many times, and the count from 0 within each."""
    counts = np.fmax(counts, 0)
    if counts.sum() > MAX_PREDICTIONS:
        raise InputError(
            f"The schedule gives about {counts.sum():,.0f} predictions, and the most is {MAX_PREDICTIONS:,}. "
            "Under [prediction], take a longer step in `at`, or set `until`. In new data, check --now and "
            "include the column that says when stays ended."
        )
    each = counts.astype(np.int64)
    return np.repeat(subjects, each), np.arange(each.sum()) - np.repeat(each.cumsum() - each, each)
