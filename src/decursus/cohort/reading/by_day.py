"""Records that have only a date. Each may be later than a prediction on that day, so counts from its end.

That goes for a whole table of dates, and for some variables of a table with times: a union of tables writes
their dates as midnight.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from decursus.arrays import Flags, Floats
from decursus.cohort.reading.clock import DAY
from decursus.cohort.reading.codes import Codes
from decursus.cohort.reading.measurements import MeasurementTable
from decursus.cohort.reading.records import Records, Spool
from decursus.columns.precision import (
    FEWEST_MIDNIGHTS,
    LEAST_MIDNIGHT_SHARE,
    MINUTES,
    TIMED,
    is_midnight_no_time,
)
from decursus.notices import notice
from decursus.tables.factorizing import on_all_cores
from decursus.tables.formats import ColumnFormat

_MINUTE = DAY // MINUTES


def learn_days(table: MeasurementTable, codes: Codes, unit: str | None, during_day: bool) -> None:
    """`during_day` says that some predictions are made at another time than midnight."""
    table.format.precision = table.times_of_day.precision
    if table.is_by_day(unit):
        keys = [code.key for code in codes.numbers]
        for piece in table.records.pieces:
            codes.by_day.update(keys[code] for code in np.flatnonzero(np.bincount(piece.codes)))
        table.format.only_days = during_day and table.format.precision is not None


def learn_lone_dates(table: MeasurementTable, codes: Codes) -> None:
    """Marks the variables for which midnight stands for no time, in a table that has times."""
    if table.format.precision is None or table.format.precision.by_day:
        return
    for key, has_times in _find_lone_dates(table.records, codes, table.zone).items():
        table.format.cells.setdefault(key, ColumnFormat(is_variable=True)).only_days = True
        if not has_times:
            codes.by_day.add(key)


def require_times(table: MeasurementTable, during_day: bool) -> None:
    """For new data. Where training had no dates, a day alone cannot be placed against a prediction."""
    table.times_of_day.require(table.format.precision or (TIMED if during_day else None))


def delayed(table: MeasurementTable, codes: Codes) -> Iterator[Records]:
    """Drains the table's records, with lone dates at their day's end. Its own `delay` is yet to be added."""
    if table.delay:
        notice(f"The times in {table.name} are read by day, and each counts as the end of its day.")
    if keys := table.with_lone_dates:
        notice(
            f"{len(keys):,} of the variables in {table.name} often have no time of day, so their records at "
            "midnight count as the end of that day."
        )
    lone = [number for code, number in codes.numbers.items() if code.key in keys]
    for piece in table.records.drain():
        if lone:
            is_lone = np.isin(piece.codes, lone) & _at_midnight(piece.times, table.zone)
            piece = piece._replace(times=piece.times + is_lone * (DAY - 1))
        yield piece


def _find_lone_dates(records: Spool, codes: Codes, zone: str | None) -> dict[str, bool]:
    """The keys of the variables for which midnight stands for no time, and whether they ever have one."""
    keys, variable_of = np.unique([code.key for code in codes.numbers], return_inverse=True)
    by_code = np.zeros((2, len(codes)), np.int64)
    for piece in records.pieces:
        np.add.at(by_code[0], piece.codes, 1)
        np.add.at(by_code[1], piece.codes[_at_midnight(piece.times, zone)], 1)
    totals, midnights = (np.bincount(variable_of, counts) for counts in by_code)
    suspects = np.flatnonzero(midnights >= np.maximum(FEWEST_MIDNIGHTS, LEAST_MIDNIGHT_SHARE * totals))
    by_minute = np.zeros((len(suspects), MINUTES), np.int64)
    for piece in records.pieces if len(suspects) else ():
        own = piece.where(np.isin(variable_of, suspects)[piece.codes])
        minutes = (_on_the_clock(own.times, zone) % DAY // _MINUTE).astype(np.int64)
        np.add.at(by_minute, (np.searchsorted(suspects, variable_of[own.codes]), minutes), 1)
    found = [at for at, counts in zip(suspects, by_minute, strict=True) if is_midnight_no_time(counts)]
    return {str(keys[at]): bool(midnights[at] < totals[at]) for at in found}


def _at_midnight(times: Floats, zone: str | None) -> Flags:
    return on_all_cores(pl.Series(_on_the_clock(times, zone)), lambda time: time % DAY == 0).to_numpy()


def _on_the_clock(times: Floats, zone: str | None) -> Floats:
    if zone is None:
        return times
    instants = pl.Series(times).cast(pl.Int64).cast(pl.Datetime("ms", zone))
    return instants.dt.replace_time_zone(None).cast(pl.Int64).to_numpy()
