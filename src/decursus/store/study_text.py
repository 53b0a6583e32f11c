"""A study as a run keeps it: without passwords or frames."""

from collections.abc import Iterator
from datetime import date
from typing import Any

import tomli_w

from decursus.study.load import DATA_SECTIONS, keys_of
from decursus.study.schema import Study
from decursus.tables.sources.sql import without_password

FRAME = "(a frame given from Python)"


def study_text(study: Study) -> str:
    """TOML that `load_study` reads back."""
    keys = keys_of(study)
    for table in _tables(keys):
        if not isinstance(table.get("path", ""), str):
            table["path"] = FRAME
        if "url" in table:
            table["url"] = without_password(table["url"])
    return tomli_w.dumps(keys, multiline_strings=True)


def shareable(study: Study) -> dict[str, Any]:
    """Plain values for a report. Paths and queries stay out, since either may name people."""
    keys = keys_of(study)
    for table in _tables(keys):
        for key in ("path", "labels", "url", "query"):
            table.pop(key, None)
    for section in keys.values():
        if isinstance(section, dict):
            section.update(
                {key: value.isoformat() for key, value in section.items() if isinstance(value, date)}
            )
    return keys


def _tables(keys: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for section in DATA_SECTIONS:
        found = keys.get(section, [])
        yield from found if isinstance(found, list) else [found]
