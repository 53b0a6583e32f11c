"""When each subject is predicted."""

from typing import NamedTuple

import numpy as np
import polars as pl

from decursus.arrays import Flags, Floats, Ints
from decursus.cohort.defined.reading import defined_ends
from decursus.cohort.linking import included, link_subjects
from decursus.cohort.present import Now, are_in_at, elapsed_by
from decursus.cohort.reading.clock import HOUR, times_of
from decursus.cohort.reading.records import Records, joined
from decursus.cohort.reading.sources import Sources
from decursus.cohort.scheduling import last_labelled, last_new, next_starts, scheduled
from decursus.columns.flow import Flow
from decursus.errors import InputError
from decursus.notices import notice
from decursus.tables.parsing.dates import NUMBERS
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

    def of(self, subjects: Flags) -> "Points":
        kept = subjects[self.subjects]
        return self if subjects.all() else Points._make(None if one is None else one[kept] for one in self)

    def first(self, subjects: int) -> Floats:
        first = np.full(subjects, np.inf)
        np.minimum.at(first, self.subjects, self.times)
        return first


class PredictedUntil(NamedTuple):
    """How far data without outcomes is predicted."""

    now: Now = None
    at_now: bool = False  # whether everyone who is in is also predicted at that very moment
    usual_gap: float = 0  # hours between records


def find_points(
    sources: Sources, given: pl.DataFrame | None, flow: Flow, present: PredictedUntil | None = None
) -> Points:
    """Without `present`, the outcomes are known, and say how long a schedule goes on."""
    count, starts = len(sources.ids), sources.clock.starts
    flow.start("Read from the files", count, "subjects")
    needs_start = sources.kind != NUMBERS or starts.kind == NUMBERS
    unstarted = np.isnan(starts.values) & needs_start
    sources.defined_ends = defined_ends(sources, labelled=present is None)
    if given is not None:
        points = _given(sources, given)
    elif sources.every_visit:
        points = _visits(sources)
    else:
        points = _scheduled(sources, np.flatnonzero(~unstarted), present)
    if present and present.at_now:
        points = _with_now(sources, points, present.now)
    link_subjects(sources, points.first(count))
    points = points.of(is_included := included(sources))
    if present and present.at_now:
        return points
    if sources.links:
        sources.links.inclusion.count_in(flow)
    unpredicted = (np.bincount(points.subjects, minlength=count) == 0) & is_included
    named_start = unstarted & (sources.settings.start is not None) & is_included
    too_brief = unpredicted & ~unstarted & bool(sources.schedule and sources.schedule.follows_stay)
    for reason, left_out in (
        ("No start time", named_start),
        (f"Not {'at risk' if sources.defined_ends else 'in'} at any time of the schedule", too_brief),
        (
            "No dated measurement" if given is None else "No prediction time",
            unpredicted & ~named_start & ~too_brief,
        ),
    ):
        flow.remove(reason, left_out)
        if left_out.any():
            notice(f"{left_out.sum():,} of {count:,} subjects get no prediction: {reason.lower()}.")
    flow.start("Prediction times", len(points.times), "predictions")
    return points


def _scheduled(sources: Sources, subjects: Ints, present: PredictedUntil | None) -> Points:
    schedule = sources.schedule
    assert schedule is not None
    if schedule.is_once:
        last = np.full(len(sources.ids), np.inf)
    elif present is None:
        last = last_labelled(sources, schedule)
    else:
        last = last_new(sources, schedule, present.now, present.usual_gap)
    if sources.defined_ends and schedule.follows_stay:
        last = np.minimum(last, sources.defined_ends.times - 1)
    return Points(*scheduled(sources, schedule, subjects, last))


def _with_now(sources: Sources, points: Points, now: Now) -> Points:
    """Only those who are in, each with their predictions so far and a last one at now."""
    present = elapsed_by(sources, now)
    if now is None and not sources.clock.starts.dated:
        raise InputError("The data has no dates, so it cannot tell the time. Give --now, in `time_unit`.")
    is_in = are_in_at(sources, present)
    earlier = is_in[points.subjects] & (points.times < present[points.subjects])
    subjects = np.append(points.subjects[earlier], np.flatnonzero(is_in))
    order = np.argsort(subjects, kind="stable")
    return Points(subjects[order], np.append(points.times[earlier], present[is_in])[order])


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
    assert sources.schedule is not None
    visits = visits.where(visits.times <= np.rint(sources.schedule.until * HOUR))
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
        # The last of a visit's rows has its label, if any has.
        visits = visits.where(np.append(~repeated, True))
    return Points(
        visits.owners.astype(np.int64), visits.times, visit_outcomes=visits.codes if labelling else None
    )


def _during_stay(sources: Sources, visits: Records) -> Records:
    """A patient's visit belongs to the stay that began last before it."""
    return visits.where((visits.times >= 0) & ~(visits.times >= next_starts(sources)[visits.owners]))
