"""The reading settings that a table's source has no use for."""

from os import PathLike
from pathlib import Path
from typing import TypeVar

from decursus.study.schema import CodeTable, Predictors, Table
from decursus.study.unused import without
from decursus.tables.sources.catalogue import own_settings
from decursus.tables.sources.files import find_files

AnyTable = TypeVar("AnyTable", bound=Table)
_ONLY_FOR = {"sheet": "workbooks", "encoding": "text files", "separator": "text files"}


def used_settings(table: AnyTable, heading: str) -> AnyTable:
    files = find_files(Path(table.path)) if isinstance(table.path, str | PathLike) else []
    used = {key for file in files for key in own_settings(file)}
    for key, kind in _ONLY_FOR.items():
        if key not in used:
            table = without(table, [key], heading, f"it is only for {kind}")
    if isinstance(table, Predictors) and table.join:
        joins = [used_settings(join, f"{heading}.join") for join in table.join]
        return table.model_copy(update={"join": joins})
    return table


def used_codes(tables: list[CodeTable]) -> list[CodeTable]:
    why = "without `time`, codes are tied to stays"
    tied = (table if table.time else without(table, ["patient"], "codes", why) for table in tables)
    return [used_settings(table, "codes") for table in tied]
