"""Variables that often have only a date, in a table whose other records have a time of day.

A union of tables writes such a date as midnight, which is up to a day before the result was known.
"""

import numpy as np
import polars as pl

from decursus.arrays import Flags, Floats, Ints
from decursus.cohort.reading.clock import DAY
from decursus.cohort.reading.codes import Codes
from decursus.cohort.reading.records import Records, Spool
from decursus.tables.factorizing import on_all_cores

_FEWEST, _LEAST_SHARE = 20, 0.02  # of a variable's records, at midnight
_TIMES_AS_COMMON = 3  # as any other minute. On an hourly chart, midnight is a time like the rest.
_MINUTE = 60_000
_MINUTES = DAY // _MINUTE


def find_lone_dates(records: Spool, codes: Codes, zone: str | None) -> dict[str, bool]:
    """The keys of the variables for which midnight stands for no time, and whether they ever have one."""
    keys, variable_of = np.unique([code.key for code in codes.numbers], return_inverse=True)
    by_code = np.zeros((2, len(codes)), np.int64)
    for piece in records.pieces:
        np.add.at(by_code[0], piece.codes, 1)
        np.add.at(by_code[1], piece.codes[_at_midnight(piece.times, zone)], 1)
    totals, midnights = (np.bincount(variable_of, counts) for counts in by_code)
    suspects = np.flatnonzero(midnights >= np.maximum(_FEWEST, _LEAST_SHARE * totals))
    by_minute = np.zeros((len(suspects), _MINUTES), np.int64)
    for piece in records.pieces if len(suspects) else ():
        own = piece.where(np.isin(variable_of, suspects)[piece.codes])
        minutes = (_on_the_clock(own.times, zone) % DAY // _MINUTE).astype(np.int64)
        np.add.at(by_minute, (np.searchsorted(suspects, variable_of[own.codes]), minutes), 1)
    found = suspects[midnights[suspects] > _TIMES_AS_COMMON * by_minute[:, 1:].max(1)]
    return {str(keys[at]): bool(midnights[at] < totals[at]) for at in found}


def at_end_of_day(records: Records, codes: Ints, zone: str | None) -> Records:
    """With each midnight of these codes moved to the last moment of its day."""
    if not len(codes):
        return records
    is_lone = np.isin(records.codes, codes) & _at_midnight(records.times, zone)
    return records._replace(times=records.times + is_lone * (DAY - 1))


def _at_midnight(times: Floats, zone: str | None) -> Flags:
    return on_all_cores(pl.Series(_on_the_clock(times, zone)), lambda time: time % DAY == 0).to_numpy()


def _on_the_clock(times: Floats, zone: str | None) -> Floats:
    if zone is None:
        return times
    instants = pl.Series(times).cast(pl.Int64).cast(pl.Datetime("ms", zone))
    return instants.dt.replace_time_zone(None).cast(pl.Int64).to_numpy()
