"""A risk run's study with other data in place of that which it was fitted on."""

import os
from collections.abc import Mapping
from typing import Any

from decursus.cohort.layouts import relocated
from decursus.errors import InputError
from decursus.risk.unused import used_tables
from decursus.study.load import StudySource, checked_as, keys_of, name_of
from decursus.study.new_data import Given, keys_of_other, moved, overlaid, refuse_other_tables
from decursus.study.schema import RiskStudy, Subjects, Table


def with_new_data(saved: RiskStudy, other: StudySource | None, given: Given) -> RiskStudy:
    """The training files are never read by default."""
    refuse_other_tables(given, "risk", ("measurements", "subjects", "data"), "--measurements and --subjects")
    study = saved if other is None else _with_tables_of(saved, other)
    study = study.model_copy(update=_tables(study, given, other is not None))
    return study if other is None else used_tables(study)


def _tables(study: RiskStudy, given: Given, own: bool) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    if study.data is None and "data" in given:
        raise InputError(
            "--data is for a run fitted on a standard layout. Give --measurements or --subjects."
        )
    if study.data is not None and ("data" in given or not own):
        if not isinstance(given.get("data"), str | os.PathLike):
            raise InputError(
                f"This run was fitted on the {study.data.format} layout. Give such a folder with --data, or "
                "other tables with --study."
            )
        changes["data"] = relocated(study.data, given["data"])

    sources = given.get("measurements", [])
    sources = list(sources) if isinstance(sources, list | tuple) else [sources]
    # Over a layout, a section without a source of its own only changes settings.
    places = [at for at, table in enumerate(study.measurements) if study.data is None or _has_source(table)]
    if sources and not study.has_measurements:
        raise InputError("The run reads no measurements. Give its table with --subjects.")
    if sources and len(sources) != len(places):
        raise InputError(
            f"The run reads {len(places)} tables of measurements, and {len(sources)} were given. Give "
            "--measurements once for each, in the study's order."
        )
    tables = list(study.measurements)
    for at, source in zip(places, sources or [None] * len(places), strict=True):
        tables[at] = moved(tables[at], source, "measurements", own)
    changes["measurements"] = tables

    subjects = study.subjects or Subjects()
    if "subjects" in given or (_has_source(subjects) and (own or _is_needed(subjects, study))):
        changes["subjects"] = moved(subjects, given.get("subjects"), "subjects", own)
    elif _has_source(subjects):
        changes["subjects"] = subjects.model_copy(update={"path": None})
    return changes


def _has_source(table: Table) -> bool:
    return table.path is not None or table.url is not None


def _is_needed(subjects: Subjects, study: RiskStudy) -> bool:
    has_baseline = subjects.baseline or subjects.columns or subjects.exclude is not None
    is_linked = subjects.history or subjects.include or subjects.join or study.codes
    tied_to_patients = subjects.patient and any(table.id is None for table in study.measurements)
    needs = (has_baseline, is_linked, subjects.start, subjects.query, tied_to_patients)
    return any(needs) or not study.has_measurements


def _with_tables_of(saved: RiskStudy, source: StudySource) -> RiskStudy:
    other, keys = keys_of_other(saved, source), keys_of(saved)
    if other.get("data") and other["data"] != keys.get("data"):  # a layout has its own
        keys = {key: value for key, value in keys.items() if key not in ("outcome", "time_unit")}
    keys = overlaid(keys, other)
    if isinstance(outcome := keys.get("outcome"), Mapping):
        keys["outcome"] = {**outcome, "within": saved.outcome and saved.outcome.within}
    elif saved.outcome and saved.outcome.within:
        keys.setdefault("outcome", keys_of(saved)["outcome"])
    return checked_as(RiskStudy, keys, name_of(source))
