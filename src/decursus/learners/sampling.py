"""Ways to pick a cohort's rows and records that keep work and memory bounded."""

from collections.abc import Iterator

import numpy as np

from decursus.arrays import Array, Ints
from decursus.cohort.cohort import Cohort


def records_of(cohort: Cohort, subjects: Ints) -> Ints:
    """How many records each of these subjects has."""
    width = len(cohort.variables)
    return cohort.offsets[(subjects + 1) * width] - cohort.offsets[subjects * width]


def sample_of(cohort: Cohort, rows: Ints, records: int = 1_000_000) -> Ints:
    """The rows of evenly spaced subjects who have about this many records between them."""
    subjects = np.unique(cohort.point_subjects[rows])
    step = 1 + int(records_of(cohort, subjects).sum()) // records
    return rows[np.isin(cohort.point_subjects[rows], subjects[::step])]


def visible_only(cohort: Cohort) -> Cohort:
    """Without the records that no point sees."""
    last = np.full(len(cohort.ids), -np.inf)
    np.maximum.at(last, cohort.point_subjects, cohort.point_times)
    return cohort.withhold(cohort.times > np.repeat(last, records_of(cohort, np.arange(len(last)))))


def pieces(cohort: Cohort, rows: Ints, series: int, records: int = 400_000) -> Iterator[Ints]:
    """The rows in order, in pieces of about this many series (rows by variables) or records at most."""
    subjects, first = cohort.point_subjects[rows], np.ones(len(rows), bool)
    first[1:] = subjects[1:] != subjects[:-1]
    load = np.cumsum((len(cohort.variables) + 1) / series + first * records_of(cohort, subjects) / records)
    if len(rows) and load[-1] < 1:
        return iter([rows])
    return (piece for piece in np.split(rows, np.flatnonzero(np.diff(load.astype(int))) + 1) if len(piece))


def read_only(array: Array) -> Array:
    """A view with the type of a memory-mapped array, so that a kernel is compiled once for both."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
