"""From a TOML file or a dict to a checked study whose paths are absolute."""

import glob
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import ValidationError

from decursus.errors import InputError, did_you_mean
from decursus.limits import MAX_STUDY_BYTES
from decursus.study.lists import as_list
from decursus.study.messages import explained
from decursus.study.omop import OnlyData, is_omop, with_omop_defaults
from decursus.study.schema import CourseStudy, OmopView, RiskStudy, Section, StayStudy, Study, Table

StudySource = str | os.PathLike[str] | Mapping[str, Any] | Study
AnyStudy = TypeVar("AnyStudy", bound=Study)
TASKS: dict[str, type[Study]] = {"risk": RiskStudy, "stay": StayStudy}
DATA_SECTIONS = ("data", "measurements", "subjects", "admissions", "codes")


def load_study(source: StudySource) -> Study:
    """Paths in a file are relative to that file; those in a dict, to the working folder."""
    if isinstance(source, RiskStudy | StayStudy):
        return source
    return checked(read_keys(source), name_of(source))


def name_of(source: StudySource) -> str:
    return Path(source).name if isinstance(source, str | os.PathLike) else "The study"


def read_keys(source: StudySource) -> dict[str, Any]:
    """The keys as they were written, unchecked, but with paths made absolute."""
    if isinstance(source, RiskStudy | StayStudy):
        return keys_of(source)
    if isinstance(source, Mapping):
        keys, folder = dict(source), Path.cwd()
    elif isinstance(source, str | os.PathLike):
        keys, folder = _read_toml(Path(source)), Path(source).absolute().parent
    else:
        raise InputError(f"A study is the path of a TOML file, or a dict, not a {type(source).__name__}.")
    keys = {key: _located(value, folder) if key in DATA_SECTIONS else value for key, value in keys.items()}
    _number_joins(keys)
    return keys


def _number_joins(keys: dict[str, Any]) -> None:
    """`--join` follows the order as written, and a saved study has its sections in another."""
    tables = [one for key in keys if key in DATA_SECTIONS for one in _dicts(keys[key])]
    joins = [join for table in tables for join in _dicts(table.get("join"))]
    for order, join in enumerate(joins if len(joins) > 1 else [], 1):
        join.setdefault("order", order)


def _dicts(value: Any) -> list[dict[str, Any]]:
    return [one for one in as_list(value) if isinstance(one, dict)]


def keys_of(study: Study) -> dict[str, Any]:
    """A study as dicts and lists, with its defaults. Unlike pydantic's dump, it leaves frames alone."""
    # Over a standard layout, a default that was written out would override the layout's own setting.
    has_layout = getattr(study, "data", None) is not None

    def plain(part: Any) -> Any:
        if isinstance(part, list):
            return [plain(item) for item in part]
        if not isinstance(part, Section):
            return part
        wanted = part.model_fields_set if has_layout and isinstance(part, Table) else type(part).model_fields
        given = {key: value for key, value in part if value is not None and not isinstance(value, OmopView)}
        return {key: plain(value) for key, value in given.items() if key in wanted}

    return plain(study)


def data_tables(keys: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for section in DATA_SECTIONS:
        for table in as_list(keys.get(section)):
            yield from (table, *table.get("join", ()))


def checked(keys: dict[str, Any], name: str) -> Study:
    task = keys.get("task")
    if not isinstance(task, str) or task not in TASKS:
        found = "" if task is None else f", not `{task}`.{did_you_mean(str(task), TASKS)}"
        raise InputError(f'{name} must open with `task = "risk"` or `task = "stay"`{found or "."}')
    if task == "stay" and keys.keys() & (CourseStudy.model_fields.keys() - StayStudy.model_fields.keys()):
        return checked_as(CourseStudy, keys, name)
    return checked_as(TASKS[task], keys, name)


def checked_as(kind: type[AnyStudy], keys: dict[str, Any], name: str) -> AnyStudy:
    try:
        keys = with_omop_defaults(kind, keys) if is_omop(keys) else keys
        return cast(AnyStudy, kind.model_validate(keys))
    except ValidationError as error:
        schema = OnlyData if error.title == OnlyData.__name__ else kind
        raise InputError(explained(error, schema, name)) from None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_STUDY_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read the study {path}: {error.strerror}.") from None
    if len(content) > MAX_STUDY_BYTES:
        raise InputError(f"{path.name} is too large for a study file. Draft one with `decursus init`.")
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8 text. Save the study as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path.name} is not valid TOML: {error}. Text goes in quotes, "
            "and a path with backslashes in single quotes."
        ) from None


def _located(table: Any, folder: Path) -> Any:
    if isinstance(table, list | tuple):
        return [_located(item, folder) for item in table]
    if not isinstance(table, Mapping):
        return table
    table = dict(table)
    for key in ("path", "labels"):
        if isinstance(table.get(key), str | os.PathLike):
            table[key] = absolute(table[key], folder)
    if "join" in table:
        table["join"] = _located(table["join"], folder)
    url = table.get("url")
    if isinstance(url, str) and (found := re.fullmatch(r"(sqlite[+\w]*:///)(?!:memory:|file:)(.+)", url)):
        table["url"] = f"{found[1]}{folder / found[2]}"
    return table


def absolute(path: str | os.PathLike[str], folder: Path) -> str:
    """A glob stays a glob, but brackets in the name of `folder` match only themselves."""
    written = os.path.expanduser(path)  # noqa: PTH111 (Path's own raises on an unknown user)
    if "\0" in written:
        raise InputError("A path in the study holds a null character.")
    plain = os.path.lexists(folder / written) or glob.escape(written) == written
    return str((folder if plain else Path(glob.escape(str(folder)))) / written)
