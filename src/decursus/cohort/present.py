"""The moment at which new data is predicted, and who is still in then."""

from dataclasses import replace
from datetime import datetime

import numpy as np

from decursus.arrays import Flags, Floats
from decursus.cohort.discharges import discharge_column, discharges
from decursus.cohort.reading.clock import DAY, moment
from decursus.cohort.reading.sources import Sources
from decursus.columns.outcomes import among
from decursus.columns.presence import ENOUGH_ENDED, Statuses, are_in, have_lost_dates
from decursus.errors import InputError
from decursus.study.now import Now, now_in_zone, read_now
from decursus.tables.factorizing import encoded

_STRAY_DATES = 2  # the latest may be slips of the pen


def elapsed_by(sources: Sources, now: Now) -> Floats:
    """Milliseconds from each subject's start to now. NaN where no `now` is given and the data has no dates.

    Without `now`, it is the latest record or start.
    """
    clock, everyone = sources.clock, np.arange(len(sources.ids))
    if now is None:
        if not (clock.starts.dated and len(everyone)):
            return np.full(len(everyone), np.nan)
        return np.fmax.reduce(clock.starts.values, initial=sources.latest_record) - clock.starts.values
    read = read_now(now)
    when = moment(now_in_zone(read, clock.starts.zone) if isinstance(read, datetime) else read, "--now")
    if clock.starts.dated and sources.dated and not when.dated:
        raise InputError(
            f'The data\'s times are dates, so --now must be one, such as "2024-03-01 08:00", not {now}.'
        )
    return clock.elapsed(replace(when, values=np.repeat(when.values, len(everyone))), everyone)


def known_ends(sources: Sources) -> Floats | None:
    """Milliseconds to the end of each subject's course. NaN if it goes on, and None if no column says."""
    if (read := sources.already_read) is not None:
        return None if read.ends is None else read.ends[sources.table_rows]
    if (time := sources.column("outcome time")) is None:
        return None
    ends = sources.clock.elapsed(time.as_times(), np.arange(len(sources.ids)))
    return _statuses(sources).in_until(ends, DAY)


def are_in_at(sources: Sources, elapsed: Floats) -> Flags:
    """By subject, so long after its start."""
    time = sources.column("outcome time")
    if time is None:
        ends, statuses = known_ends(sources), Statuses.unknown(len(elapsed))
    else:
        ends, statuses = sources.clock.elapsed(time.as_times(), np.arange(len(elapsed))), _statuses(sources)
    left = np.full(len(elapsed), np.nan) if ends is None else ends - elapsed
    is_in = are_in(-elapsed / DAY, left / DAY, statuses)
    return is_in if (discharged := discharges(sources)) is None else is_in & ~(discharged <= elapsed)


def running_until(sources: Sources) -> Floats:
    """Milliseconds to the export for each stay that was still running then, and NaN for the others.

    Only a blank discharge shows that. Any other outcome's blank `time` may as well be unknown.
    """
    outcome, starts, nobody = sources.study.outcome, sources.clock.starts, np.full(len(sources.ids), np.nan)
    status, time = sources.column("outcome"), sources.column("outcome time")
    if outcome is None or outcome.is_defined or status is None or time is None or not starts.dated:
        return nobody
    ends = sources.clock.elapsed(time.as_times(), np.arange(len(nobody)))
    if not ENOUGH_ENDED <= np.isfinite(ends).sum() < len(ends) or time.origin.name != discharge_column(
        sources
    ):
        return nobody
    column, events = status.origin, outcome.event or ["1"]
    said = Statuses.of(column.name, status.values, column.spellings, outcome.censored or (), events)
    undated = np.isnan(ends) & ~said.is_over & (said.goes_on | ~is_censored(sources))
    moments = np.fmax(starts.values, starts.values + ends)
    followed = np.sort(moments[np.isfinite(moments)])[-1 - _STRAY_DATES] - starts.values
    is_running = undated & ~have_lost_dates(undated, followed / DAY, ends / DAY)
    return np.where(is_running, np.maximum(followed, 1), np.nan)


def _statuses(sources: Sources) -> Statuses:
    """They count only if the study has one for running stays."""
    status, outcome = sources.column("outcome"), sources.study.outcome
    if status is None or outcome is None or not outcome.censored:
        return Statuses.unknown(len(sources.ids))
    return Statuses.of(status.origin.name, status.values, status.origin.spellings, outcome.censored, ())


def is_censored(sources: Sources) -> Flags:
    """By subject. Such a one's outcome time is only when it was last seen."""
    status, outcome = sources.column("outcome"), sources.study.outcome
    if status is None or outcome is None or not outcome.censored:
        return np.zeros(len(sources.ids), bool)
    places, values = encoded(status.values)
    written = [status.origin.spellings[value] for value in values]
    return np.append(among(written, outcome.censored), False)[places]
