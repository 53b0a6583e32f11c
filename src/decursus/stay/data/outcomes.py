"""When and how each stay in a table ended, as the study's [outcome] says."""

from dataclasses import dataclass
from datetime import date, datetime

import numpy as np
import polars as pl

from decursus.arrays import Flags, Floats, Ints
from decursus.columns.outcomes import OutcomeValue, says_that_stay_ended, stay_causes
from decursus.columns.presence import have_lost_dates, longest_usual
from decursus.encoding.rounding import rounded_up
from decursus.errors import InputError
from decursus.follow_up import CENSORED, COMPETING, EVENT, UNKNOWN
from decursus.notices import notice
from decursus.stay.data.export_dates import start_days
from decursus.stay.data.lengths import (
    days_per_unit,
    days_until,
    outcome_lengths,
    stay_days,
)
from decursus.study.schema import StayOutcome, StayStudy
from decursus.tables.factorizing import encoded
from decursus.tables.rows import Rows
from decursus.tables.text import shown

_BUSY_WEEK = 35  # stays that end in it; a day without any is then no chance


@dataclass(frozen=True)
class StayEndings:
    """One entry per row of the table."""

    days: Floats
    died: Flags
    censored: Flags
    admitted: pl.Series | None
    unusable: dict[str, Flags]  # why some rows have no outcome
    values: list[OutcomeValue]


def read_outcomes(rows: Rows, study: StayStudy) -> StayEndings:
    outcome, nobody = study.outcome, np.zeros(rows.height, bool)
    admitted, lost = rows.times(outcome.admitted) if outcome.admitted else None, nobody
    if outcome.length is not None:
        source, (days, open_ended) = outcome.length, outcome_lengths(rows, outcome.length, study)
        no_end, unusable = np.isnan(days), {}
    else:
        assert admitted is not None and outcome.discharged is not None
        source, discharged, open_ended = outcome.discharged, rows.times(outcome.discharged), nobody
        days, no_end = stay_days(rows, admitted, discharged, study), discharged.is_null().to_numpy()
        unusable = {"No admission date": admitted.is_null().to_numpy()}
    if (negative := days < 0).any():
        problem = (
            f"gives a negative stay ({negative.sum():,} in all). Correct it, or filter it out with `query`."
        )
        raise rows.fault(source, int(negative.argmax()), problem)

    causes, said_to_end, values = _statuses(rows, outcome, no_end)
    censored = causes == CENSORED
    if outcome.length is not None:
        running = no_end & censored & (outcome.as_of is not None)
    else:
        running = no_end & ~said_to_end & ~unusable["No admission date"]
        unusable["Ended, but with no discharge date"] = no_end & said_to_end
        if running.any() and outcome.as_of is None:
            # Where most of the blanks cannot be running stays, the export holds none.
            starts = start_days(admitted, days, days_per_unit(study))
            lost = have_lost_dates(running, np.nanmax(starts) - starts, days)
            if (running & censored).any() or lost.sum() <= running.sum() / 2:
                problem = (
                    "means that the stay is running. Give the export's date as `as_of` under [outcome]. If "
                    "such dates were lost instead, filter those rows out with `query`."
                )
                raise rows.fault(source, int(running.argmax()), problem)
            unusable["No discharge date"] = running

    if outcome.as_of is not None:
        followed = _days_followed(outcome.as_of, admitted, days, rows)
        too_late = followed < -1e-9
        if (too_late & running).any():
            problem = "is after `as_of`, which gives a negative stay. Set `as_of` to the export's date."
            raise rows.fault(str(outcome.admitted), int((too_late & running).argmax()), problem)
        unusable["Admitted after `as_of`"] = too_late
        lost = have_lost_dates(running & ~censored, followed, days)
        unusable["No discharge date, and admitted too long ago to be still in"] = lost
        # Following only the stays that ended for longer than those that did not would bias every figure.
        if (overrun := (days > followed + 1e-9) & ~too_late).any():
            notice(f"{overrun.sum():,} stays end after `as_of`, and count as still running on that date.")
        running |= overrun
        days = np.where(running, np.maximum(followed, 0), days)
    if lost.any():
        rows.column(source).known.lost_after = rounded_up(2 * longest_usual(days[~running]), 10)
    unusable["No length of stay"] = np.isnan(days)
    censored |= running | open_ended
    # Rounding makes a stay the same whether it came as hours, days or two dates.
    return StayEndings(days.round(9), (causes == COMPETING) & ~censored, censored, admitted, unusable, values)


def _statuses(rows: Rows, outcome: StayOutcome, no_end: Flags) -> tuple[Ints, Flags, list[OutcomeValue]]:
    """Each row's cause, whether its status says that it has ended, and the table of values."""
    if outcome.status is None:
        return np.full(rows.height, UNKNOWN), np.zeros(rows.height, bool), []
    (places, folded), spellings = encoded(rows.categories(outcome.status)), rows.spellings(outcome.status)
    written = [spellings[value] for value in folded]
    source = f"Column {shown(rows.find(outcome.status))} of {rows.name}"
    causes, values = stay_causes(outcome, source, written, places, no_end)
    telling = np.array([*(says_that_stay_ended(outcome.status, value) for value in written), False])[places]
    return causes, (causes == COMPETING) | ((causes == EVENT) & telling), values


def _days_followed(as_of: date | datetime, admitted: pl.Series | None, days: Floats, rows: Rows) -> Floats:
    """From each admission to the export. The table's last records show the time of day of a plain date."""
    if admitted is None or not admitted.dtype.is_temporal():
        raise InputError(
            f"`as_of` needs `admitted` under [outcome] to name a column of dates in {rows.name}."
        )
    followed = days_until(as_of, admitted)
    if isinstance(as_of, datetime):
        return followed
    whole_days = not np.nansum(days % 1)
    followed = np.ceil(followed) if whole_days else followed
    recorded = np.concatenate([-followed, days - followed])  # in days after `as_of` began
    if len(that_day := recorded[(recorded >= 0) & (recorded < 1)]):
        return followed + that_day.max()
    # An export that was made early in the day cannot tell who went on to leave that day.
    made_early = whole_days and ((days < followed) & (days >= followed - 7)).sum() >= _BUSY_WEEK
    return followed - made_early
