"""When each subject is predicted."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from decursus.arrays import Floats, Ints
from decursus.cohort.reading.clock import NUMBERS, span, times_of
from decursus.cohort.reading.records import Records, joined
from decursus.cohort.reading.sources import Sources
from decursus.columns.flow import Flow
from decursus.errors import InputError
from decursus.notices import notice
from decursus.tables.text import listed, shown


class Points(NamedTuple):
    subjects: Ints  # ordered by subject and time
    times: Floats  # milliseconds from the subject's start
    given_labels: Floats | None = None  # by a standard layout
    visit_outcomes: Ints | None = None  # places in the outcomes of the table that labels each visit, or -1

    def last(self, subjects: int, rows: Ints | slice = slice(None)) -> Floats:
        """For each subject, the time of the last of these rows: nothing later is ever seen."""
        last = np.full(subjects, -np.inf)
        np.maximum.at(last, self.subjects[rows], self.times[rows])
        return last

    def first(self, subjects: int) -> Floats:
        first = np.full(subjects, np.inf)
        np.minimum.at(first, self.subjects, self.times)
        return first


def find_points(sources: Sources, given: pl.DataFrame | None, flow: Flow) -> Points:
    count, starts = len(sources.ids), sources.clock.starts
    flow.start("Read from the files", count, "subjects")
    needs_start = sources.kind != NUMBERS or starts.kind == NUMBERS
    unstarted = np.isnan(starts.values) & needs_start
    if given is not None:
        points = _given(sources, given)
    elif sources.every_visit:
        points = _visits(sources)
    else:
        assert sources.study.prediction is not None
        subjects = np.flatnonzero(~unstarted)
        points = Points(subjects, np.full(len(subjects), span(sources.study.prediction.at)))
    unpredicted = np.bincount(points.subjects, minlength=count) == 0
    named_start = unstarted & (sources.settings.start is not None)
    for reason, left_out in (
        ("No start time", named_start),
        ("No dated measurement" if given is None else "No prediction time", unpredicted & ~named_start),
    ):
        flow.remove(reason, left_out)
        if left_out.any():
            notice(f"{left_out.sum():,} of {count:,} subjects get no prediction: {reason.lower()}.")
    flow.start("Prediction times", len(points.times), "predictions")
    return points


def _given(sources: Sources, given: pl.DataFrame) -> Points:
    subjects = np.array([sources.index[one] for one in given["id"]], np.int64)
    times = sources.clock.elapsed(times_of(given["time"], "The labels' time"), subjects)
    labels = given["label"].cast(pl.Float32).to_numpy()
    order = np.lexsort((labels, times, subjects))
    order = order[~np.isnan(times[order])]
    return Points(subjects[order], times[order], given_labels=labels[order])


def _visits(sources: Sources) -> Points:
    visits = joined(
        _during_stay(sources, sources.placed(table, piece))
        if table.by_patient
        else sources.placed(table, piece)
        for table in sources.tables
        for piece in table.visits.drain()
    )
    visits = visits.where(~np.isnan(visits.times))
    visits = visits.take(np.lexsort((visits.codes, visits.times, visits.owners)))
    repeated = (np.diff(visits.owners) == 0) & (np.diff(visits.times) == 0)
    labelling = next((table for table in sources.tables if table.visit_outcome), None)
    clashes = np.flatnonzero(repeated & (visits.codes[:-1] >= 0) & (np.diff(visits.codes) != 0))
    if len(clashes):
        assert labelling is not None and labelling.visit_outcome is not None
        clash = visits.take(slice(clashes[0], clashes[0] + 2))
        raise InputError(
            f"{labelling.visit_outcome.source} labels each visit, but that of "
            f"{shown(sources.ids[clash.owners[0]])} at "
            f"{sources.clock.written(clash.times, clash.owners, sources.kind)[0]} has both "
            f"{listed([list(labelling.outcomes)[code] for code in clash.codes])}. Keep one."
        )
    if visits.size:
        visits = visits.where(
            np.append(~repeated, True)
        )  # the last of a visit's rows has its label, if any has
    return Points(
        visits.owners.astype(np.int64), visits.times, visit_outcomes=visits.codes if labelling else None
    )


def _during_stay(sources: Sources, visits: Records) -> Records:
    """A patient's visit belongs to the stay that began last before it."""
    everyone = np.arange(len(sources.ids))
    starts = sources.clock.starts
    order = np.lexsort((starts.values, sources.patients))
    following = np.full(len(order), np.nan)
    same_patient = np.diff(sources.patients[order]) == 0
    following[order[:-1][same_patient]] = starts.values[order[1:][same_patient]]
    until = sources.clock.elapsed(replace(starts, values=following), everyone)
    return visits.where((visits.times >= 0) & ~(visits.times >= until[visits.owners]))
