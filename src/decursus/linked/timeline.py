"""When each stay of a table began and ended, and whose it is."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from decursus.arrays import Floats, Ints
from decursus.errors import InputError
from decursus.notices import silenced
from decursus.study.durations import HOURS_PER
from decursus.tables.parsing.dates import NUMBERS, TimeKind, kind_of_times
from decursus.tables.rows import Rows
from decursus.tables.text import shown

DAY = 86_400_000
JUST_AFTER = 0.5  # times are whole milliseconds, so this only breaks a tie


@dataclass(frozen=True)
class StayColumns:
    """The columns that place a table's stays, by name."""

    section: str  # of the study, for messages
    id: str | None
    patient: str | None
    admitted: str | None
    start: str | None  # time zero: the admission, the discharge, or some moment between them
    discharged: str | None = None
    length: str | None = None
    time_unit: str | None = None

    @property
    def starts_at_discharge(self) -> bool:
        return self.start is not None and self.start == self.discharged


class Timeline:
    """One entry a row. Times are milliseconds, and NaN if blank. A column is read only once it is needed."""

    def __init__(self, rows: Rows, columns: StayColumns) -> None:
        self.rows, self.columns = rows, columns

    @cached_property
    def patient_keys(self) -> pl.Series | None:
        with silenced():
            return None if self.columns.patient is None else self.rows.patients(self.columns.patient)

    @cached_property
    def patients(self) -> Ints:
        """Numbers. A stay whose patient is not known is one of its own."""
        own = np.arange(self.rows.height) + self.rows.height + 1
        if self.patient_keys is None:
            return own
        ranks = self.patient_keys.rank("dense").fill_null(0).to_numpy()
        return np.where(ranks > 0, ranks, own)

    @cached_property
    def kind(self) -> TimeKind | None:
        """That of its times, if it has any."""
        return None if self.columns.start is None else kind_of_times(self.rows.times(self.columns.start))

    @cached_property
    def start(self) -> Floats:
        return self._read(self.columns.start)

    @cached_property
    def admitted(self) -> Floats:
        return self._read(self.columns.admitted or self.columns.start)

    @cached_property
    def discharged(self) -> Floats | None:
        columns = self.columns
        if columns.length is not None:
            days, open_ended = self.rows.lengths(columns.length, HOURS_PER[columns.time_unit or "days"] / 24)
            return np.where(open_ended | (days < 0), np.nan, self.admitted + np.rint(days * DAY))
        return None if columns.discharged is None else self._read(columns.discharged)

    @cached_property
    def over(self) -> Floats:
        """A stay is earlier to those admitted at or after this: never to itself, nor while it runs."""
        just_after = self.admitted + JUST_AFTER
        return just_after if self.discharged is None else np.maximum(just_after, self.discharged)

    def in_milliseconds(self, times: pl.Series, source: str) -> Floats:
        if times.dtype.is_temporal():
            return times.dt.epoch("ms").cast(pl.Float64).to_numpy()
        if times.count() and self.columns.time_unit is None:
            raise InputError(f"{source} holds plain numbers. Say what they count with `time_unit`.")
        return np.rint(
            times.cast(pl.Float64).to_numpy() * HOURS_PER[self.columns.time_unit or "days"] * DAY / 24
        )

    def counted_from(self, times: pl.Series, source: str) -> Floats | None:
        """By row, what these times count from, or None if they are on the stays' own clock."""
        kind = kind_of_times(times)
        if kind in (None, self.kind):
            return None
        if kind == NUMBERS:
            return self.start
        raise InputError(
            f"{source} holds {kind}, but the stays' starts in {self.rows.name} are "
            f"{self.kind or 'not named'}. Name them, and write both alike."
        )

    def _read(self, column: str | None) -> Floats:
        if column is None:
            return np.zeros(self.rows.height)
        times, source = self.rows.times(column), f"Column {shown(column)} of {self.rows.name}"
        zero = None if column == self.columns.start else self.counted_from(times, source)
        return self.in_milliseconds(times, source) + (0 if zero is None else zero)


def latest_before(
    patients: Ints, times: Floats, of_patients: Ints, moments: Floats, ties: Floats | None = None
) -> tuple[Ints, Ints]:
    """How many of its patient's `times` are at or before each moment, and the last one's place or -1."""
    known = np.flatnonzero(~np.isnan(times))
    known = known[np.lexsort((*([] if ties is None else [ties[known]]), times[known], patients[known]))]
    # One sorted key for the patient and the time's rank.
    distinct = np.unique(times[known])
    keys = patients[known] * (len(distinct) + 1) + np.searchsorted(distinct, times[known], "right")
    first = of_patients * (len(distinct) + 1)
    ranks = np.where(np.isnan(moments), 0, np.searchsorted(distinct, moments, "right"))
    after = np.searchsorted(keys, first + ranks, "right")
    counts = after - np.searchsorted(keys, first, "right")
    return counts, np.where(counts > 0, np.append(known, -1)[after - 1], -1)
