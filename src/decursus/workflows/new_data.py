"""A run's study with other data in place of that which it was fitted on."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from decursus.cohort.layouts import relocated
from decursus.errors import InputError
from decursus.study.load import DATA_SECTIONS, StudySource, absolute, checked, keys_of, name_of, read_keys
from decursus.study.schema import RiskStudy, StayStudy, Study, Subjects, Table

AnyTable = TypeVar("AnyTable", bound=Table)
_OPTIONS = {"risk": ("measurements", "subjects", "data"), "stay": ("admissions",)}


def study_for(saved: Study, study: StudySource | None, given: Mapping[str, Any]) -> Study:
    """`given` maps a section to a path or a frame. The training files are never read by default."""
    given = {section: source for section, source in given.items() if source is not None}
    for section in given.keys() - set(_OPTIONS[saved.task]):
        wanted = "--admissions" if saved.task == "stay" else "--measurements and --subjects"
        raise InputError(f"This is a {saved.task} run, which takes {wanted}, not --{section}.")
    own = study is not None
    result = saved if study is None else _with_tables_of(saved, study)
    if isinstance(result, StayStudy):
        admissions = _moved(result.admissions, given.get("admissions"), "admissions", own)
        return result.model_copy(update={"admissions": admissions})
    return result.model_copy(update=_risk_tables(result, given, own))


def _risk_tables(study: RiskStudy, given: Mapping[str, Any], own: bool) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    if study.data is None and "data" in given:
        raise InputError("--data is for a run fitted on a standard layout. Give --measurements.")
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
    if sources and len(sources) != len(places):
        raise InputError(
            f"The run reads {len(places)} tables of measurements, and {len(sources)} were given. Give "
            "--measurements once for each, in the study's order."
        )
    tables = list(study.measurements)
    for at, source in zip(places, sources or [None] * len(places), strict=True):
        tables[at] = _moved(tables[at], source, "measurements", own)
    changes["measurements"] = tables

    subjects = study.subjects or Subjects()
    if "subjects" in given or (_has_source(subjects) and (own or _is_needed(subjects, study))):
        changes["subjects"] = _moved(subjects, given.get("subjects"), "subjects", own)
    elif _has_source(subjects):
        changes["subjects"] = subjects.model_copy(update={"path": None})
    return changes


def _has_source(table: Table) -> bool:
    return table.path is not None or table.url is not None


def _is_needed(subjects: Subjects, study: RiskStudy) -> bool:
    has_baseline = subjects.baseline or subjects.columns or subjects.exclude is not None
    tied_to_patients = subjects.patient and any(table.id is None for table in study.measurements)
    return bool(has_baseline or subjects.start or subjects.query or tied_to_patients)


def _moved(table: AnyTable, source: Any, section: str, own: bool) -> AnyTable:
    """`own` says that the table is from a study that the user has just named, and not from the run."""
    if not own and (table.query is not None or table.url is not None):
        raise InputError(
            f"The run read its {section} through a `query`, and a query is never run from a saved model. "
            "Give a study that names the new data with --study."
        )
    if source is None:
        if not own:
            raise InputError(f"Give the new data with --{section}, or a study that names it with --study.")
        return table
    path = absolute(source, Path.cwd()) if isinstance(source, str | os.PathLike) else source
    return table.model_copy(update={"path": path, "url": None})


def _with_tables_of(saved: Study, source: StudySource) -> Study:
    """The other study says where the data is and what it is called; the run, what is predicted and when."""
    other, name, keys = read_keys(source), name_of(source), keys_of(saved)
    if other.get("task", saved.task) != saved.task:
        raise InputError(f'{name} has `task = "{other["task"]}"`, but this is a {saved.task} run.')
    if not any(other.get(section) for section in DATA_SECTIONS):
        raise InputError(f"{name} names no data. Add the sections that say where it is.")
    if other.get("data") and other["data"] != keys.get("data"):
        keys = {key: value for key, value in keys.items() if key not in ("outcome", "time_unit")}
    if saved.task == "stay" and "outcome" in other:
        keys.pop("time_unit", None)  # its lengths are in its own unit, by default days
    fixed = {key: keys[key] for key in ("prediction", "model", "selection") if key in keys}
    keys = (
        {key: value for key, value in keys.items() if key not in (*DATA_SECTIONS, "simulated")}
        | other
        | fixed
    )
    if isinstance(admissions := keys.get("admissions"), dict) and "columns" not in admissions:
        keys["admissions"] = {"exclude": []} | admissions
    if isinstance(saved, RiskStudy) and isinstance(outcome := keys.get("outcome"), Mapping):
        keys["outcome"] = {**outcome, "within": saved.outcome and saved.outcome.within}
    elif isinstance(saved, RiskStudy) and saved.outcome and saved.outcome.within:
        keys.setdefault("outcome", keys_of(saved)["outcome"])
    return checked(keys, name)
