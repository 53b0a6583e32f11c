"""A risk study's `history`, [[codes]] and `include`."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from decursus.arrays import Flags, Floats
from decursus.cohort.discharges import only_dates_named, starts_at_discharge
from decursus.cohort.reading.clock import HOUR, times_of
from decursus.cohort.reading.roles import outcome_names, patient_column, subject_column
from decursus.cohort.reading.sources import Sources, SubjectValues
from decursus.cohort.reading.subject_columns import SubjectColumn
from decursus.columns.leaks.association import numbers_if_any
from decursus.columns.leaks.findings import Cause
from decursus.columns.leaks.risk import RULES_OUT, Truth, baseline_leak, date_leak
from decursus.columns.names import ENDS_STAY, STARTS_STAY, says
from decursus.errors import InputError
from decursus.linked.links import Links
from decursus.linked.timeline import StayColumns
from decursus.notices import notice
from decursus.tables.factorizing import encoded
from decursus.tables.rows import Rows
from decursus.tables.text import fold_name, shown

_SAMPLE = 10_000  # subjects that a condition's column is judged on


def link_subjects(sources: Sources, first_predictions: Floats) -> None:
    """Sets `sources.links`, if the study links anything to its subjects."""
    study, settings, rows = sources.study, sources.settings, sources.subject_rows
    if not (settings.history or settings.include or study.codes):
        return
    if rows is None:
        raise InputError(
            "`history`, `include` and [[codes]] need a table of subjects: a `path` under [subjects]."
        )
    first = np.where(np.isfinite(first_predictions), first_predictions, 0)
    lead = first[np.argsort(sources.table_rows)]
    columns = _stay_columns(sources, rows)
    sources.links = Links(rows, columns, settings, study.codes, sources.is_fitted, lead, study.accept_shift)
    if settings.include and not sources.is_fitted:
        _require_conditions_in_time(sources, sources.links, first)


def included(sources: Sources) -> Flags:
    """By subject."""
    if sources.links is None:
        return np.ones(len(sources.ids), bool)
    return sources.links.inclusion.included[sources.table_rows]


def require_included(sources: Sources, id: str) -> None:
    if sources.links is not None:
        sources.links.inclusion.require(sources.table_rows[sources.index[id]], id)


def added_to_choose_from(sources: Sources, training: Flags) -> list[SubjectValues]:
    if sources.links is None or sources.already_read:
        return []
    return added_columns(sources, sources.links.added.chosen(sources.table_rows[training]))


def added_columns(sources: Sources, names: Iterable[str]) -> list[SubjectValues]:
    """Those of these baseline columns that come from the history or the codes."""
    if sources.links is None or sources.already_read:
        return []
    added, table = sources.links.added, sources.links.timeline.rows.name
    return [
        SubjectValues(
            SubjectColumn("baseline", name, table, categorical=False, kept=False),
            added.column(name).gather(sources.table_rows),
            None,
        )
        for name in names
        if name in added
    ]


def with_ruled_out(predictions: pl.DataFrame, sources: Sources) -> pl.DataFrame:
    """With an empty row, in its place, for each subject that `include` rules out."""
    if sources.links is None:
        return predictions
    sources.links.inclusion.tell()
    ids = pl.Series("id", sources.ids, pl.String)
    everyone = pl.concat([predictions, ids.filter(~included(sources)).to_frame()], how="diagonal")
    return ids.to_frame().join(everyone, on="id", maintain_order="left_right").select(predictions.columns)


def _stay_columns(sources: Sources, rows: Rows) -> StayColumns:
    study, settings = sources.study, sources.settings
    patient = patient_column(study) or settings.patient
    start, admitted, discharged = (
        None if name is None else rows.find(name)
        for name in (settings.start, settings.admitted, settings.discharged)
    )
    readmitted = study.outcome.readmitted if study.outcome else None
    places_stays = bool(start and (settings.history or study.codes))
    if start and discharged is None and not says(start, ENDS_STAY) and (places_stays or readmitted):
        discharged = _found(sources, rows, "discharged")
    if starts_at_discharge(study, discharged):
        discharged = start
    if places_stays and admitted is None:
        if readmitted:
            admitted = rows.find(readmitted)
        elif discharged == start:
            admitted = _found(sources, rows, "admitted")
    return StayColumns(
        "subjects",
        subject_column(study),
        patient,
        admitted or start,
        start,
        discharged,
        time_unit=sources.clock.unit,
    )


def _found(sources: Sources, rows: Rows, key: str) -> str | None:
    """The one column of dates that is named as the admission or the discharge. A model remembers which."""
    if sources.is_fitted:
        return next((rows.find(name) for name, known in rows.formats.items() if known.marks == key), None)
    name = only_dates_named(rows, ENDS_STAY if key == "discharged" else STARTS_STAY)
    if name is None or not sources.clock.starts.dated:
        return None
    rows.column(name).known.marks = key
    notice(f"{shown(name)} is taken for `{key}` under [subjects], to place each patient's earlier stays.")
    return name


def _require_conditions_in_time(sources: Sources, links: Links, first_predictions: Floats) -> None:
    """Judged on every subject: among those that a condition keeps, its column may no longer vary."""
    columns, everyone = links.timeline.columns, np.arange(len(sources.ids))
    truth = _rough_truth(sources)

    def why_late(column: pl.Series) -> str | None:
        column = column.gather(sources.table_rows)
        if column.dtype.is_temporal():
            elapsed = sources.clock.elapsed(times_of(column, f"Column {shown(column.name)}"), everyone)
            finding = date_leak(elapsed, first_predictions)
        elif truth is not None:
            sample = column.gather(truth.subjects)
            numbers = numbers_if_any(sample) if sample.dtype.is_numeric() else None
            if numbers is None:
                numbers = np.where(sample.is_null().to_numpy(), np.nan, encoded(sample.cast(pl.String))[0])
            finding = baseline_leak(sample, numbers, truth)
        else:
            finding = None
        # Nobody who died in hospital comes back, and by the discharge that is known.
        if finding is None or (finding is RULES_OUT and columns.starts_at_discharge):
            return None
        return finding.clause if finding.cause in Cause.known_later() else None

    known = [columns.start, columns.admitted]
    outcome = outcome_names(sources.study) - {fold_name(name) for name in known if name}
    links.inclusion.require_known_in_time(outcome, known, why_late, columns.starts_at_discharge)


def _rough_truth(sources: Sources) -> Truth | None:
    """Not everyone is labelled, so any outcome but the commonest stands for the event."""
    outcome, time = sources.column("outcome"), sources.column("outcome time")
    if outcome is None or not outcome.values.count():
        return None
    subjects = np.flatnonzero(outcome.values.is_not_null().to_numpy())
    subjects = subjects[:: len(subjects) // _SAMPLE + 1]
    values = outcome.values.gather(subjects)
    ended = unknown = np.full(len(subjects), np.nan)
    if time is not None:
        ended = sources.clock.elapsed(time.as_times(), np.arange(len(sources.ids)))[subjects] / HOUR
    events = (values != values.mode().min()).to_numpy()
    return Truth(subjects, events, np.ones(len(subjects)), ended, unknown, unknown)
