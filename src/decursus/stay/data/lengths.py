"""How long each stay in a table lasted, from its length or from its two dates."""

from datetime import date, datetime, time

import numpy as np
import polars as pl

from decursus.arrays import Floats
from decursus.columns.names import time_unit_in
from decursus.columns.precision import lack_time
from decursus.encoding.cells import as_numbers
from decursus.errors import InputError
from decursus.notices import notice
from decursus.study.durations import HOURS_PER
from decursus.study.schema import StayStudy
from decursus.tables.lengths import Lengths, learn_unknown_lengths
from decursus.tables.parsing.dates import DAY_MICROSECONDS, INSTANTS, has_times_of_day, kind_of_times
from decursus.tables.rows import Rows
from decursus.tables.text import shown

_HOUR = 1 / 24
_LONGEST_MEDIAN = 200  # days; a longer one is likelier to be in minutes or hours


def days_per_unit(study: StayStudy) -> float:
    if study.time_unit == "visits":
        raise InputError(
            "A stay is not measured in visits. Set `time_unit` to minutes, hours, days or weeks."
        )
    return HOURS_PER[study.time_unit] / 24


def outcome_lengths(rows: Rows, name: str, study: StayStudy) -> Lengths:
    """For a fit or a validation, where the whole column may tell of its codes and its unit."""
    if not _has_own_unit(rows, name):
        learn_unknown_lengths(column := rows.column(name))
        written = column.plain_numbers(lenient=False)[0].to_numpy()
        _require_unit(rows, name, np.where(np.isin(written, column.known.none_codes), np.nan, written), study)
    return rows.lengths(name, days_per_unit(study))


def stay_days(rows: Rows, admitted: pl.Series, discharged: pl.Series, study: StayStudy) -> Floats:
    """From date to date where either lacks its time of day, which would put the stay half a day out."""
    days = days_between(rows, admitted, discharged, study)
    if not (admitted.dtype.is_temporal() and discharged.dtype.is_temporal()):
        if not _has_own_unit(rows, name := str(study.outcome.discharged)):
            _require_unit(rows, name, days / days_per_unit(study), study)
        return days
    by_date = (lack_time(admitted) | lack_time(discharged)) & ~np.isnan(days)
    if (days[by_date] % 1).any() and (has_times_of_day(admitted) or has_times_of_day(discharged)):
        notice(
            f"{by_date.sum():,} stays have no time of day in `{study.outcome.admitted}` or "
            f"`{study.outcome.discharged}`, so are counted in whole days, from date to date."
        )
    return np.where(by_date, np.floor(as_numbers(discharged)) - np.floor(as_numbers(admitted)), days)


def days_between(rows: Rows, admitted: pl.Series, discharged: pl.Series, study: StayStudy) -> Floats:
    name = str(study.outcome.discharged)
    if discharged.is_null().all() or admitted.is_null().all():
        return np.full(rows.height, np.nan)
    if kind_of_times(admitted) != kind_of_times(discharged):
        problem = "is not the same kind of time as the admission. Give both as dates, or both as numbers; "
        raise rows.fault(
            name, int(discharged.is_not_null().arg_max() or 0), problem + "time zones on both or neither."
        )
    if not admitted.dtype.is_temporal():
        return (discharged - admitted).to_numpy() * days_per_unit(study)

    came, left = as_numbers(admitted), as_numbers(discharged)  # on the hospital's own clock
    days = (discharged.dt.epoch("us") - admitted.dt.epoch("us")).to_numpy() / DAY_MICROSECONDS
    # Clocks go back by an hour between 23:00 and 04:00, depending on the country.
    clocks_went_back = (days < 0) & (days > -_HOUR) & ((came + _HOUR) % 1 < 5 * _HOUR) & (left % 1 > 0)
    if clocks_went_back.any():
        notice(
            f"{clocks_went_back.sum():,} stays seem to end just before they begin, at night. The clocks are "
            "taken to have gone back, so each is given an hour more."
        )
    return days + _HOUR * clocks_went_back


def days_until(moment: date | datetime | float, starts: pl.Series, unit: float = 1.0) -> Floats:
    """From each start to one moment. A moment without a time zone is read in that of the starts."""
    if not isinstance(moment, date):
        return (moment - starts.to_numpy()) * unit
    moment = moment if isinstance(moment, datetime) else datetime.combine(moment, time())
    if moment.tzinfo is None and kind_of_times(starts) == INSTANTS:
        starts = starts.dt.replace_time_zone(None)
    return (pl.Series([moment]).dt.epoch("us") - starts.dt.epoch("us")).to_numpy() / DAY_MICROSECONDS


def _has_own_unit(rows: Rows, name: str) -> bool:
    return isinstance(rows.raw(name).dtype, pl.Duration)


def _require_unit(rows: Rows, name: str, lengths: Floats, study: StayStudy) -> None:
    """Days are the default, but not for numbers that are named or sized like something else."""
    if "time_unit" in study.model_fields_set or np.isnan(lengths).all():
        return
    named, median = time_unit_in(name), np.nanmedian(lengths)
    if named in ("minutes", "hours", "weeks", "years"):
        sign = f"the column's name says {named}"
    elif named is None and median > _LONGEST_MEDIAN:
        sign = f"the median stay would be {median:,.0f} days"
    else:
        return
    problem = f"gives a stay that would be read in days, but {sign}. Set `time_unit` at the top of the study"
    units = ", ".join(shown(unit) for unit in ("minutes", "hours", "days", "weeks"))
    raise rows.fault(name, int(np.isnan(lengths).argmin()), f"{problem}, to one of {units}.")
