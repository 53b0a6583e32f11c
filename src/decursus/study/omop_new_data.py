"""An OMOP run's study with another CDM in place of that which it was fitted on."""

import os
from pathlib import Path

from decursus.errors import InputError
from decursus.study.load import StudySource, absolute, checked_as, data_tables, keys_of, name_of, read_keys
from decursus.study.new_data import Given, keys_of_other, overlaid, saved_query
from decursus.study.omop import is_omop
from decursus.study.schema import Keys, Study

_PLACE = ("path", "url", "cdm_schema", "vocabulary_schema")


def reads_another_cdm(saved: Study, other: StudySource | None) -> bool:
    return is_omop(keys_of(saved)) and (other is None or is_omop(read_keys(other)))


def with_new_cdm(saved: Study, other: StudySource | None, given: Given) -> Study:
    """The run's own path, `url` and queries are never used."""
    path = given.get("data")
    if given.keys() - {"data"} or not (isinstance(path, str | os.PathLike) or (other and path is None)):
        raise InputError(
            "This run was fitted on OMOP data. Give such a folder or archive with --data, or a study that "
            "names a database or other tables with --study."
        )
    keys = keys_of(saved)
    keys["data"] = _unplaced(keys["data"])
    if other is not None:
        keys = _with_sections_of(keys, keys_of_other(saved, other))
    elif any("query" in table for table in data_tables(keys)):
        raise saved_query("data")
    if path is not None:
        keys["data"] = _unplaced(keys["data"]) | {"path": absolute(path, Path.cwd())}
    return checked_as(type(saved), keys, "The run's study" if other is None else name_of(other))


def _unplaced(data: Keys) -> Keys:
    return {key: value for key, value in data.items() if key not in _PLACE}


def _with_sections_of(saved: Keys, other: Keys) -> Keys:
    """The other study need only say where the CDM is."""
    saved["codes"] = [table for table in saved["codes"] if not table.keys() & set(_PLACE)]
    for table in list(data_tables(saved)):
        table.pop("query", None)
        table.pop("join", None)
    keys = saved | overlaid(saved, other) | {"simulated": other.get("simulated", False)}
    for heading in ("data", "subjects", "admissions", "outcome"):
        if heading in saved and isinstance(other.get(heading), dict):
            settled = {"within": saved[heading].get("within")} if heading == "outcome" else {}
            keys[heading] = saved[heading] | other[heading] | settled
    return keys
