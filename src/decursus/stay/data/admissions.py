"""From a study and its table to stays, counting who is left out and why."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from decursus.arrays import Flags, Floats, Ints
from decursus.columns.flow import Flow, FlowStep
from decursus.columns.kinds import read_predictor
from decursus.columns.leaks.copies import copies_of_excluded
from decursus.columns.leaks.dates import admission_dates
from decursus.columns.leaks.joined import deaths_in_joins
from decursus.columns.names import YEARS_SINCE
from decursus.columns.outcomes import OutcomeValue
from decursus.columns.patients import look_for_patients, naming_patients
from decursus.columns.repeats import StayKeys, without_copies
from decursus.columns.sites import never_inputs, stand_in_reason
from decursus.errors import InputError
from decursus.linked.added_columns import AddedColumns
from decursus.linked.inclusion import Inclusion
from decursus.notices import notice
from decursus.stay.data.calendar import Calendar, DatePart, read_calendar, source_columns, with_date_parts
from decursus.stay.data.export import Export
from decursus.stay.data.export_dates import find_export, start_days
from decursus.stay.data.lengths import days_per_unit
from decursus.stay.data.links import link_admissions, of_the_table, require_conditions_at_admission
from decursus.stay.data.outcomes import StayEndings, read_outcomes
from decursus.stay.data.row_order import Hashes, row_hashes, stay_order
from decursus.stay.data.spelling import Spelling
from decursus.stay.data.stays import Stays, frame_of
from decursus.study.schema import CourseStudy, StayStudy
from decursus.tables.column_cells import TooManyLevels
from decursus.tables.read import read_table
from decursus.tables.rows import Rows
from decursus.tables.text import fold_name


@dataclass(frozen=True)
class ReadAdmissions:
    """The stays that have an outcome, in an order set by their content, and what else is known of each."""

    stays: Stays
    ids: pl.Series
    places: Ints  # each stay's position in the table
    hashes: Hashes  # of each stay's predictors
    admitted: pl.Series | None
    starts: Floats  # the admission dates in days, NaN where not known
    export: Export
    calendar: Calendar
    table: Rows
    flow: list[FlowStep]
    left_out: dict[str, str]  # columns that the study itself rules out
    statuses: list[OutcomeValue]
    study: StayStudy  # with any `patient` that was found
    added: AddedColumns  # which of these a fit uses depends on its training stays

    @cached_property
    def spelling(self) -> Spelling:
        return Spelling(self.table)

    def find(self, name: str) -> str:
        """The table's own spelling of a column's name. A part of a date has only one."""
        return name if name in self.stays.columns or name in self.added else self.table.find(name)

    def levels(self, name: str) -> pl.Series:
        """Any column of the table as categories, spelt as it mostly writes them, for these stays."""
        name = self.table.find(name)
        return self.spelling.of_column(self.table.categories(name).alias(name)).gather(self.places)

    def column(self, name: str) -> pl.Series:
        """Any column of the table, predictor or not, for these stays."""
        name = self.find(name)
        if name in self.stays.columns:
            return self.stays.columns[name]
        return read_predictors(self.table, [name], self.added)[name].gather(self.places)


@naming_patients
def read_admissions(
    study: StayStudy,
    columns: Sequence[str] | None = None,
    date_parts: Sequence[DatePart] = (),
    formats: dict[str, Any] | None = None,
) -> ReadAdmissions:
    """The other arguments are a saved model's; without them the study says which predictors to read."""
    settings, outcome = study.admissions, study.outcome
    roles = {
        settings.id: "It identifies the admission.",
        settings.patient: "It identifies the patient.",
        outcome.length: "It is the length of stay.",
        outcome.discharged: "It is the discharge date.",
        outcome.status: "It tells how the stay ended.",
    }
    reserved = [name for name in roles if name is not None]
    read = source_columns(columns or (), date_parts)
    needs = [*reserved, outcome.admitted, *of_the_table(read, study)]
    whole = read_table(settings, needs, "admissions", formats, time_unit=study.time_unit)
    keys = StayKeys(settings.id, settings.patient, outcome.admitted, [outcome.discharged, outcome.length])
    table = without_copies(whole, keys, settings)
    if settings.patient is None:
        look_for_patients(table, settings.id, settings)
    ids, outcomes = stay_ids(table, settings.id), read_outcomes(table, study)
    links = link_admissions(table, study, is_fitted=columns is not None)
    if columns is None:
        require_conditions_at_admission(links, study, outcomes)
        predictors, left_out = _study_predictors(table, study, reserved)
        left_out |= {table.find(name): roles[name] for name in reserved}
    else:
        predictors, left_out = read_predictors(table, read, links.added), {}

    usable, flow = _usable(whole, outcomes, links.inclusion)
    owners = [ids] if settings.id else []
    if settings.patient:  # a stay whose patient is unknown is one of its own
        owners.insert(0, table.patients(settings.patient).fill_null("\0" + ids.cast(pl.String)))
    codes = [owner.rank("dense").to_numpy().astype(np.int64) - 1 for owner in owners]
    hashes, discharged = row_hashes(predictors.get_columns()), ~(outcomes.died | outcomes.censored)
    places = stay_order(hashes, outcomes.days, discharged, outcomes.died, codes)
    places = places[usable[places]]
    patients = codes[0][places] if codes else np.arange(len(places))
    stays = Stays.of(
        predictors[places], outcomes.days[places], discharged[places], outcomes.died[places], patients
    )
    if not stays.discharged.any():
        raise InputError(
            f"{table.name} has no events: of {table.height:,} admissions none was discharged alive "
            f"({stays.died.sum():,} died, {(~stays.ended).sum():,} censored, {table.height - len(stays):,} "
            "without an outcome). Check `died` and `censored` under [outcome]."
        )
    admitted = None if outcomes.admitted is None else outcomes.admitted.gather(places)
    dates = admission_dates(stays.columns, stays.days, admitted)
    starts = start_days(admitted if dates is None else dates, stays.days, days_per_unit(study))
    export = find_export(stays, starts, dates is not None, settings.export)
    stays = export.corrected(stays, starts)
    export.require_long_enough(stays, "Give a longer period, or add the stays that were still running.")
    calendar = Calendar([*date_parts], {})
    if columns is None:
        keep = kept_columns(table, study)
        calendar = read_calendar(stays, admitted, dates, starts, export, settings.trend, keep)
    stays = replace(stays, columns=with_date_parts(stays.columns, calendar.parts, dates))
    by_stay = stays, ids.gather(places), places, hashes[places], admitted, starts
    return ReadAdmissions(
        *by_stay, export, calendar, table, flow, left_out, outcomes.values, study, links.added
    )


def kept_columns(table: Rows, study: StayStudy) -> set[str]:
    """Those that the study vouches for. To force the years since a date is to keep the date."""
    names = [*study.admissions.keep, *study.selection.force]
    return set(table.matching([*names, *(name.removeprefix(YEARS_SINCE) for name in names)]))


def stay_ids(table: Rows, column: str | None) -> pl.Series:
    """Row numbers from 1 where the study names no id."""
    ids = table.ids(column, unique=True) if column else pl.int_range(1, table.height + 1, eager=True)
    return ids.alias("id")


def read_predictors(
    table: Rows, names: Sequence[str], added: AddedColumns, rows: Ints | None = None
) -> pl.DataFrame:
    """A saved model's columns, under its names for them, each of the kind that the table's formats recall."""
    table, at = (table, slice(None)) if rows is None else (table.take(pl.Series(rows)), rows)
    columns = (added.column(name)[at] if name in added else read_predictor(table, name) for name in names)
    return frame_of(list(map(pl.Series.alias, columns, names)), table.height)


def _study_predictors(
    table: Rows, study: StayStudy, reserved: list[str]
) -> tuple[pl.DataFrame, dict[str, str]]:
    settings, columns = study.admissions, []
    names, categories = set(table.predictors(settings, reserved)), table.matching(settings.categorical)
    left_out = {name: "The study excludes it." for name in table.columns if name not in names}
    kept = kept_columns(table, study)
    excluded = [
        name for name in table.matching(settings.exclude or ()) if name not in table.matching(reserved)
    ]
    copies = copies_of_excluded(table, excluded, sorted(names - kept), timed=False)
    copies |= {name: finding for name, finding in deaths_in_joins(table).items() if name in names - kept}
    barred = _judging_columns(table, study, sorted(names - kept - set(copies)))
    left_out |= {name: f"{why[0].upper()}{why[1:]}." for name, why in barred.items()}
    for name, finding in copies.items():
        left_out[name] = finding.reason
        notice(f"`{name}` is left out, unless listed under `keep`: {finding.clause}.")
    for name in sorted(names - set(copies) - set(barred), key=fold_name):
        try:
            columns.append(read_predictor(table, name, name in categories).alias(name))
        except TooManyLevels:
            if name in table.matching(settings.keep):
                raise
            left_out[name] = (
                "It looks like an identifier or free text: it has too many values for a category."
            )
    return frame_of(columns, table.height), left_out


def _judging_columns(table: Rows, study: StayStudy, candidates: list[str]) -> dict[str, str]:
    """Those that [validation] names, and any of `candidates` that stand in for the one it profiles."""
    variables = study.validation.scores if isinstance(study, CourseStudy) else ()  # which a score may be
    reasons = {
        table.find(name): why
        for name, why in never_inputs(study.validation).items()
        if table.has(name) or name not in variables
    }
    if study.validation.profile is None:
        return reasons
    profiled = table.categories(study.validation.profile).alias(table.find(study.validation.profile))
    categories = table.matching(study.admissions.categorical)
    for name in candidates:
        with suppress(TooManyLevels):  # which leaves it out in any case
            column = read_predictor(table, name, name in categories)
            if name not in reasons and (why := stand_in_reason(column, profiled)):
                reasons[name] = why
                notice(f"`{name}` is left out, unless listed under `keep`: {why}.")
    return reasons


def _usable(whole: Rows, outcomes: StayEndings, inclusion: Inclusion) -> tuple[Flags, list[FlowStep]]:
    kept, flow = np.ones(len(outcomes.days), bool), Flow()
    flow.start("Read from the table", whole.height, "admissions")
    flow.remove("Exact copies of another row of the same stay", whole.height - len(kept))
    inclusion.count_in(flow)
    kept &= inclusion.included
    for reason, rows in outcomes.unusable.items():
        flow.remove_and_tell(reason, rows & kept)
        kept &= ~rows
    return kept, flow.steps
