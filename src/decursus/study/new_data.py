"""What both tasks need to put new data in a saved study."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, TypeVar

from decursus.errors import InputError
from decursus.study.load import DATA_SECTIONS, StudySource, absolute, name_of, read_keys
from decursus.study.schema import Keys, Study, Table
from decursus.study.second_study import tell_of_settled

AnyTable = TypeVar("AnyTable", bound=Table)
# A path or a frame, by the section whose data it replaces.
Given = Mapping[str, Any]


def refuse_other_tables(given: Given, task: str, taken: Collection[str], wanted: str) -> None:
    for section in given.keys() - set(taken):
        raise InputError(f"This is a {task} run, which takes {wanted}, not --{section}.")


def keys_of_other(saved: Study, source: StudySource) -> Keys:
    """The keys of a study that names new data for a run."""
    other, name = read_keys(source), name_of(source)
    if other.get("task", saved.task) != saved.task:
        raise InputError(f'{name} has `task = "{other["task"]}"`, but this is a {saved.task} run.')
    if not any(other.get(section) for section in DATA_SECTIONS):
        raise InputError(f"{name} names no data. Add the sections that say where it is.")
    tell_of_settled(saved, source)
    return other


def overlaid(saved: Keys, other: Keys) -> Keys:
    """The other study says where the data is and what it is called; the run, what is predicted and when."""
    defaults = {key: value for key, value in saved.items() if key not in (*DATA_SECTIONS, "simulated")}
    if isinstance(outcome := other.get("outcome"), Mapping) and "name" in saved.get("outcome", {}):
        other = other | {"outcome": {"name": saved["outcome"]["name"], **outcome}}
    if isinstance(labels := other.get("labels"), Mapping):
        other = other | {"labels": {**saved.get("labels", {}), **labels}}
    return (
        defaults | other | {key: saved[key] for key in ("prediction", "model", "selection") if key in saved}
    )


def saved_query(read: str) -> InputError:
    return InputError(
        f"The run read its {read} through a `query`, and a query is never run from a saved model. "
        "Give a study that names the new data with --study."
    )


def moved(table: AnyTable, source: Any, section: str, own: bool) -> AnyTable:
    """`own` says that the table is from a study that the user has just named, and not from the run."""
    if not own and (table.query is not None or table.url is not None):
        raise saved_query(section)
    if source is None:
        if not own:
            raise InputError(f"Give the new data with --{section}, or a study that names it with --study.")
        return table
    path = absolute(source, Path.cwd()) if isinstance(source, str | os.PathLike) else source
    return table.model_copy(update={"path": path, "url": None})
