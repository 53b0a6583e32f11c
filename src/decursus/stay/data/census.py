"""Who is in hospital at a moment, from a table of admissions. Nothing dated after that moment is used."""

from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import polars as pl

from decursus.arrays import Flags, Floats
from decursus.columns.presence import Statuses, are_in
from decursus.encoding.cells import as_numbers
from decursus.errors import InputError
from decursus.notices import notice
from decursus.stay.data.lengths import days_per_unit, days_until
from decursus.study.now import Moment, Now, now_in_zone, read_now
from decursus.study.schema import StayOutcome, StayStudy
from decursus.tables.rows import Rows
from decursus.tables.text import fold_name, shown

_DIGITS = 9


@dataclass(frozen=True)
class Census:
    """One entry for each row of the table. Times are in days from now, so the past is negative."""

    now: Moment
    came: Floats  # NaN for a stay that has not begun, or that has no date
    left: Floats  # infinite for a stay that goes on; NaN if it has not begun, or ended on an unknown day
    clock: float  # now, in days on the hospital's clock: whole at midnight
    by_date: bool  # whether stays are counted from date to date, with no time of day

    @property
    def has_begun(self) -> Flags:
        return ~np.isnan(self.came)

    @property
    def is_in(self) -> Flags:
        return self.left == np.inf

    @property
    def days_so_far(self) -> Floats:
        if self.by_date:
            return np.floor(self.clock) - self.days_of(self.came)
        return 0.0 - self.came

    def only(self, rows: Flags) -> "Census":
        """As if the table did not hold the other stays."""
        return replace(self, came=np.where(rows, self.came, np.nan), left=np.where(rows, self.left, np.nan))

    def days_of(self, times: Floats) -> Floats:
        """The calendar day on which each of these times falls."""
        return np.floor((self.clock + times).round(_DIGITS - 2))


def take_census(table: Rows, study: StayStudy, now: Now, whole_days: bool = False) -> Census:
    """Without `now`, it is the latest admission. `whole_days` says that the model counts no hours."""
    outcome, unit = study.outcome, days_per_unit(study)
    admitted, moment = _admissions(table, outcome, None if now is None else read_now(now))
    came = -days_until(moment, admitted, unit).round(_DIGITS)
    left = _ends(table, study, moment, came)
    statuses = Statuses.of_admissions(table, outcome)
    is_in = are_in(came, left, statuses)
    is_in &= ~_lost_dates(
        table, outcome, came, is_in & np.isnan(left) & ~statuses.goes_on & ~statuses.went_on
    )
    left = np.where(is_in, np.inf, left)
    if (undated := np.isnan(came)).any():
        notice(f"{undated.sum():,} stays have no admission date, and are left out.")
    came, left = np.where(came <= 0, [came, left], np.nan)
    if not isinstance(moment, datetime):
        return Census(moment, came, left, moment * unit, whole_days and not moment * unit % 1)
    by_date = whole_days and (outcome.length is None or not np.nansum(as_numbers(admitted)[came <= 0] % 1))
    return Census(moment, came, left, float(as_numbers(pl.Series([moment]))[0]), by_date)


def _admissions(table: Rows, outcome: StayOutcome, moment: Moment | None) -> tuple[pl.Series, Moment]:
    """When each stay began, and now as the same kind of time."""
    if outcome.admitted is None:
        if not isinstance(moment, float):
            raise InputError(
                "The run does not know when stays began. Give --now as a number, the time since admission in "
                "`time_unit`, or give a --study that names `admitted` under [outcome]."
            )
        return pl.zeros(table.height, eager=True), moment
    admitted, column = table.times(outcome.admitted), shown(outcome.admitted)
    if not admitted.count():
        raise InputError(f"{column} of {table.name} is blank in every row, so nobody is known to be in.")
    if not isinstance(admitted.dtype, pl.Datetime):
        if not isinstance(moment, float):
            raise InputError(f"{column} holds plain numbers, so give --now as a number in `time_unit`.")
        return admitted, moment
    if isinstance(moment, float):
        raise InputError(f'{column} holds dates, so --now must be one, such as "2024-03-01 08:00".')
    if moment is None:
        return admitted, admitted.sort(nulls_last=False)[-1]
    if moment.tzinfo and admitted.dtype.time_zone is None:
        raise InputError(f"--now has an offset from UTC, but {column} has none. Write them alike.")
    return admitted, now_in_zone(moment, admitted.dtype.time_zone)


def _ends(table: Rows, study: StayStudy, moment: Moment, came: Floats) -> Floats:
    """NaN for a blank. A file of current patients need not have the column at all."""
    name, unit = study.outcome.discharged or study.outcome.length, days_per_unit(study)
    blank = np.full(table.height, np.nan)
    if name is None or not table.has(name):
        notice(f"{table.name} has no column `{name}`, so no stay is taken to have ended.")
        return blank
    if study.outcome.length is not None:
        days, open_ended = table.lengths(name, unit)
        return np.where(open_ended | (days < 0), np.nan, came + days).round(_DIGITS)
    ended = table.times(name)
    if not ended.count():
        return blank
    if ended.dtype.is_temporal() != isinstance(moment, datetime):
        problem = "is not the same kind of time as the admission. Give both as dates, or both as numbers."
        raise table.fault(name, int(ended.is_not_null().arg_max() or 0), problem)
    if isinstance(moment, datetime) and not getattr(ended.dtype, "time_zone", None):
        moment = moment.replace(tzinfo=None)
    return -days_until(moment, ended, unit).round(_DIGITS)


def _lost_dates(table: Rows, outcome: StayOutcome, came: Floats, undated: Flags) -> Flags:
    """Where training showed that discharge dates get lost, nobody is in for ever on a blank alone."""
    known = table.formats.get(fold_name(outcome.discharged or ""))
    days = known.lost_after if known and table.has(str(outcome.discharged)) else None
    if (lost := undated & (-came > (days or np.inf))).any():
        notice(f"{lost.sum():,} stays began over {days:g} days ago, so their blank end is taken to be lost.")
    return lost
