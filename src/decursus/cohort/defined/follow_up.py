"""Each subject's follow-up under a defined outcome. Times are hours from the subject's start."""

from dataclasses import replace
from datetime import datetime, time

import numpy as np

from decursus.arrays import Floats
from decursus.cohort.defined.ends import DefinedEnds
from decursus.cohort.reading.clock import DAY, HOUR, moment
from decursus.cohort.reading.sources import Sources
from decursus.cohort.scheduling import last_records
from decursus.columns.outcomes import OutcomeValue
from decursus.errors import InputError
from decursus.follow_up import CENSORED, COMPETING, EVENT, UNKNOWN, FollowUp
from decursus.notices import notice
from decursus.study.now import in_zone
from decursus.study.schema import RiskOutcome


def defined_follow_up(sources: Sources, ends: DefinedEnds, read: FollowUp | None) -> FollowUp:
    """Whichever comes first: the defined end, or the end that is `read` from the outcome's `column`."""
    outcome, zero = sources.study.outcome, np.zeros(len(sources.ids))
    assert outcome is not None
    export = _until_export(sources, outcome, ends)
    other = read or _without_a_column(sources, outcome)
    if (running := np.isnan(other.exit) & (other.cause == CENSORED)).any():
        if export is None:
            notice(f"{running.sum():,} subjects have no end of follow-up, so it ends at their last record.")
        seen_until = last_records(sources) / HOUR if export is None else export
        other = replace(other, exit=np.where(running, seen_until, other.exit))
    times = ends.times / HOUR
    is_first = np.isfinite(times) & ~(other.exit < times) & (other.cause != UNKNOWN)
    is_first &= ~((other.exit == times) & (other.cause == EVENT))
    whole = FollowUp(
        zero, np.where(is_first, times, other.exit), np.where(is_first, ends.causes, other.cause)
    )
    if export is not None:
        return whole.known_by(export)
    if outcome.readmitted:
        notice(
            "No `as_of` is given under [outcome], so follow-up counts as complete. Unless the dates are "
            "shifted, give the export's date: the last stays have had less time for a readmission."
        )
    return whole


def defined_values(outcome: RiskOutcome, ends: DefinedEnds) -> list[OutcomeValue]:
    """For `check`: the subjects with each end, at any time."""
    at_risk = ~ends.is_over(np.arange(len(ends.times)), np.zeros(len(ends.times)))
    ended = np.isfinite(ends.times) & (at_risk | bool(outcome.variable))
    event = f"{outcome.variable}: {outcome.when}" if outcome.variable else "readmitted"
    rows = [
        (
            f"{event}{' or died' if outcome.or_death else ''}, at any time",
            "event",
            ended & (ends.causes == EVENT),
        ),
        ("died first", "no event", ended & (ends.causes == COMPETING)),
        ("neither" if outcome.died_on else "never", "no event", at_risk & ~ended),
    ]
    return [OutcomeValue(value, meaning, int(own.sum())) for value, meaning, own in rows if own.any()]


def _without_a_column(sources: Sources, outcome: RiskOutcome) -> FollowUp:
    """At the outcome's `time` the event can no longer happen. Whoever has none is still followed."""
    count = len(sources.ids)
    exits = np.full(count, np.inf if outcome.readmitted else np.nan)
    if (ended := sources.column("outcome time")) is not None:
        exits = sources.clock.elapsed(ended.as_times(), np.arange(count)) / HOUR
    return FollowUp(np.zeros(count), exits, np.where(np.isnan(exits), CENSORED, COMPETING))


def _until_export(sources: Sources, outcome: RiskOutcome, ends: DefinedEnds) -> Floats | None:
    """A date alone stands for the moment of the last end that is recorded on that day."""
    as_of, starts = outcome.as_of, sources.clock.starts
    if as_of is None:
        return None
    if not starts.dated:
        raise InputError("`as_of` under [outcome] needs `start` under [subjects] to name a column of dates.")
    when = as_of if isinstance(as_of, datetime) else datetime.combine(as_of, time())
    when = in_zone(when, starts.zone) if starts.zone else when.replace(tzinfo=None)
    left = moment(when, "`as_of`").values - starts.values
    if not isinstance(as_of, datetime):
        later = ends.times - left
        left += later[later < DAY].max(initial=0)
    return left / HOUR
