"""From a study's tables, once they are read, to the ends that its outcome defines."""

from dataclasses import replace

import numpy as np

from decursus.arrays import Flags, Floats
from decursus.cohort.defined.crossing import first_crossings
from decursus.cohort.defined.deaths import is_of_the_stay, marked_dead
from decursus.cohort.defined.ends import DefinedEnds
from decursus.cohort.defined.readmission import next_admissions, readmissions
from decursus.cohort.reading.clock import DAY, Clock, Times, times_of
from decursus.cohort.reading.sources import Sources, SubjectValues
from decursus.cohort.reading.subject_columns import Role
from decursus.columns.precision import as_trained
from decursus.errors import InputError, did_you_mean
from decursus.follow_up import EVENT
from decursus.study.schema import RiskOutcome
from decursus.tables.headings import is_named
from decursus.tables.text import fold_name, listed, shown


def defined_ends(sources: Sources, labelled: bool) -> DefinedEnds | None:
    """None if the outcome is only read. Data without labels may lack the columns or the variable."""
    outcome = sources.study.outcome
    if outcome is None or not outcome.is_defined:
        return None
    return (_crossings if outcome.variable else _readmissions)(sources, outcome, labelled)


def _crossings(sources: Sources, outcome: RiskOutcome, labelled: bool) -> DefinedEnds:
    assert outcome.variable and outcome.when
    key, count, names = fold_name(outcome.variable), len(sources.ids), list(sources.codes.names.values())
    if key not in sources.codes.names and (
        meant := [one for one in names if is_named(one, [outcome.variable])]
    ):
        if len(meant) > 1:
            raise InputError(
                f"`variable` under [outcome] could mean {listed(sorted(meant))}. Name one of them."
            )
        key = fold_name(meant[0])
    if labelled and key not in sources.codes.names:
        hint = did_you_mean(outcome.variable, names) or f" They are {listed(sorted(names))}."
        raise InputError(
            f"`variable` under [outcome] names {shown(outcome.variable)}, which is not among the variables "
            f"that the study reads from its measurements.{hint}"
        )
    tables = [table for table in sources.tables if key in map(fold_name, table.names)]
    for table in tables:
        table.require_readable([key])
    # A patient's records reach all their stays, and what happened in an earlier one is no event of this.
    since = 0 if any(table.by_patient for table in tables) else -np.inf
    times = first_crossings(sources.records, sources.codes, key, outcome.when, since, count)
    if (time := sources.column("outcome time")) is not None:
        ends = sources.clock.elapsed(time.as_times(), np.arange(count))
        # Where either has only its day, a record on the last day was taken before the end.
        slack = (
            DAY - 1
            if time.is_by_day or any(table.delay or key in table.with_lone_dates for table in tables)
            else 0
        )
        times = np.where(times - slack > ends, np.inf, np.where(np.isinf(times), times, np.fmin(times, ends)))
    return DefinedEnds(times, np.full(count, EVENT), {})


def _readmissions(sources: Sources, outcome: RiskOutcome, labelled: bool) -> DefinedEnds:
    clock, count = sources.clock, len(sources.ids)
    if labelled and sources.column("patient") is None:
        raise InputError(
            "`readmitted` needs `patient` under [subjects]: the column that says whose stay it is."
        )
    shared = Clock(clock.unit, replace(clock.starts, values=np.zeros(count)))

    def on_one_clock(times: Times) -> Floats:
        return shared.elapsed(times, np.arange(count))

    def as_exact_as_the_start(role: Role) -> Floats:
        if (column := sources.column(role)) is None or not column.values.count():
            return np.full(count, np.nan)
        times = times_of(as_trained(column.values, sources.formats.start_precision), column.origin.source)
        if times.dated != clock.starts.dated:
            raise InputError(f"{times.source} and `start` must both hold dates, or both plain numbers.")
        return on_one_clock(times)

    starts, admitted = on_one_clock(clock.starts), as_exact_as_the_start("admitted")
    died_in_stay = _died_in_stay(sources, np.isfinite(next_admissions(sources.patients, starts, admitted)[0]))
    died = as_exact_as_the_start("died on")
    return readmissions(sources.patients, starts, admitted, died, died_in_stay, outcome.or_death)


def _died_in_stay(sources: Sources, came_back: Flags) -> Flags:
    """Which columns say so is decided at `fit`."""
    columns: list[SubjectValues] = sources.columns("death mark")
    marks = {one.origin.name: marked_dead(one.origin.name, one.values) for one in columns}
    if sources.formats.death_marks is None:
        marks = {name: dead for name, dead in marks.items() if is_of_the_stay(dead, came_back)}
        sources.formats.death_marks = list(marks)
    return np.any([np.zeros(len(came_back), bool), *marks.values()], 0)
