"""How long each stay in a table lasted and how it ended, as the study's [outcome] says."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

import numpy as np
import polars as pl

from decursus.arrays import Flags, Floats, Ints
from decursus.columns.outcomes import OutcomeValue, stay_causes
from decursus.errors import InputError
from decursus.follow_up import CENSORED, COMPETING, EVENT, UNKNOWN
from decursus.notices import notice, warn
from decursus.study.durations import HOURS_PER
from decursus.study.schema import StayOutcome, StayStudy
from decursus.tables.factorizing import encoded
from decursus.tables.rows import Rows
from decursus.tables.text import shown

_DAY = 86_400e6  # microseconds
_UNKNOWN = (999, 9_999, 99_999)


@dataclass(frozen=True)
class Outcomes:
    """One entry per row of the table."""

    days: Floats
    died: Flags
    censored: Flags
    admitted: pl.Series | None
    unlabelled: dict[str, Flags]  # why some rows have no outcome
    values: list[OutcomeValue]


def read_outcomes(rows: Rows, study: StayStudy) -> Outcomes:
    outcome, unit = study.outcome, days_per_unit(study)
    causes, values = _causes(rows, outcome)
    died, censored, no_status = (causes == cause for cause in (COMPETING, CENSORED, UNKNOWN))
    admitted = rows.times(outcome.admitted) if outcome.admitted else None
    unlabelled = {}
    if outcome.length is not None:
        source, days = outcome.length, _lengths(rows, outcome.length) * unit
        running = np.isnan(days) & censored & (outcome.as_of is not None)
    else:
        assert admitted is not None and outcome.discharged is not None
        source, discharged = outcome.discharged, rows.times(outcome.discharged)
        days = _days_between(rows, admitted, discharged, source, unit)
        unlabelled["No admission date"] = admitted.is_null().to_numpy()
        running = (discharged.is_null() & admitted.is_not_null()).to_numpy() & ~died
        if running.any() and outcome.as_of is None:
            problem = "means that the stay is running. Give the export's date as `as_of` under [outcome]."
            raise rows.fault(source, int(running.argmax()), problem)
        _check_running(running & ~censored & ~no_status, rows, outcome)
    if (negative := days < 0).any():
        problem = (
            f"gives a negative stay ({negative.sum():,} in all). Correct it, or filter it out with `query`."
        )
        raise rows.fault(source, int(negative.argmax()), problem)

    if outcome.as_of is not None:
        followed, slack = _days_until(outcome.as_of, admitted, rows)
        too_late = followed + slack < 0
        if (too_late & running).any():
            problem = "is after `as_of`, which gives a negative stay. Set `as_of` to the export's date."
            raise rows.fault(str(outcome.admitted), int((too_late & running).argmax()), problem)
        unlabelled["Admitted after `as_of`"] = too_late
        # Following only the stays that ended for longer than those that did not would bias every figure.
        if (overrun := (days > followed + slack) & ~too_late).any():
            notice(f"{overrun.sum():,} stays end after `as_of`, and count as still running on that date.")
        running |= overrun
        days = np.where(running, np.maximum(followed, 0), days)
    unlabelled["No length of stay"] = np.isnan(days)
    unlabelled["No status"] = no_status & ~running
    # Rounding makes a stay the same whether it came as hours, days or two dates.
    days = days.round(9)
    return Outcomes(days, died & ~running, censored | running, admitted, unlabelled, values)


def days_per_unit(study: StayStudy) -> float:
    if study.time_unit == "visits":
        raise InputError(
            "A stay is not measured in visits. Set `time_unit` to minutes, hours, days or weeks."
        )
    return HOURS_PER[study.time_unit] / 24


def days_until(moment: date | datetime | float, starts: pl.Series, unit: float = 1.0) -> Floats:
    """From each start to one moment. A moment without a time zone is read in that of the starts."""
    if isinstance(moment, date):
        moment = moment if isinstance(moment, datetime) else datetime.combine(moment, time())
        return (pl.Series([moment]).dt.epoch("us") - starts.dt.epoch("us")).to_numpy() / _DAY
    return (moment - starts.to_numpy()) * unit


def _days_until(as_of: date | datetime, admitted: pl.Series | None, rows: Rows) -> tuple[Floats, float]:
    """Also gives the time after `as_of` that still belongs to it: the rest of the day, for a plain date."""
    if admitted is None or not admitted.dtype.is_temporal():
        raise InputError(
            f"`as_of` needs `admitted` under [outcome] to name a column of dates in {rows.name}."
        )
    rest_of_day = timedelta(days=1, seconds=-1) / timedelta(days=1)
    return days_until(as_of, admitted), 0.0 if isinstance(as_of, datetime) else rest_of_day


def _lengths(rows: Rows, name: str) -> Floats:
    """Registries write 999 for an unknown length. Taken for a stay, it would swell every expected stay."""
    lengths = rows.numbers(name).to_numpy()
    longest = np.nanmax(lengths, initial=0)
    coded = lengths == longest
    if longest in _UNKNOWN and coded.sum() > 1 and not (lengths[~coded] > longest / 3).any():
        problem = (
            f"is in {coded.sum():,} rows, far above every other length, so it seems to mean unknown. "
            f'Give `missing = ["{longest:.0f}"]` under [admissions], or correct those rows.'
        )
        raise rows.fault(name, int(coded.argmax()), problem)
    return lengths


def _days_between(rows: Rows, admitted: pl.Series, discharged: pl.Series, name: str, unit: float) -> Floats:
    if discharged.is_null().all() or admitted.is_null().all():
        return np.full(rows.height, np.nan)
    if admitted.dtype != discharged.dtype:
        problem = "is not the same kind of time as the admission. Give both as dates, or both as numbers; "
        raise rows.fault(
            name, int(discharged.is_not_null().arg_max() or 0), problem + "time zones on both or neither."
        )
    if _share_at_midnight(discharged) == 1 and _share_at_midnight(admitted) < 0.5:
        # Midnight would make every stay about half a day too short, and one within a day negative.
        notice(f"`{name}` has no time of day, so stays are counted in whole days, from date to date.")
        admitted = admitted.dt.truncate("1d")
    elapsed = (discharged.to_physical() - admitted.to_physical()).to_numpy()
    return elapsed / _DAY if admitted.dtype.is_temporal() else elapsed * unit


def _share_at_midnight(times: pl.Series) -> float:
    if not times.dtype.is_temporal():
        return 0.0
    return int((times == times.dt.truncate("1d")).sum()) / times.count()


def _causes(rows: Rows, outcome: StayOutcome) -> tuple[Ints, list[OutcomeValue]]:
    if outcome.status is None:
        return np.full(rows.height, EVENT), []
    if not outcome.died and not outcome.censored:
        warn(f"No value of `{outcome.status}` is under `died` or `censored`, so all count as discharges.")
    (places, values), written = encoded(rows.categories(outcome.status)), rows.spellings(outcome.status)
    source = f"Column {shown(rows.find(outcome.status))} of {rows.name}"
    return stay_causes(outcome, source, [written[value] for value in values], places)


def _check_running(with_status: Flags, rows: Rows, outcome: StayOutcome) -> None:
    if outcome.status is not None and with_status.any():
        warn(
            f"{with_status.sum():,} stays in {rows.name} have no discharge date, although "
            f"`{outcome.status}` is not one of `censored`. They count as still running; if the dates were "
            "lost, filter them out with `query`."
        )
