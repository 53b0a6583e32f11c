"""A study as a run keeps it: without passwords or frames."""

from datetime import date

import tomli_w

from decursus.results.settings import SharedStudy
from decursus.study.load import data_tables, keys_of
from decursus.study.schema import Study
from decursus.tables.sources.sql import without_password

FRAME = "(a frame given from Python)"


def study_text(study: Study) -> str:
    """TOML that `load_study` reads back."""
    keys = keys_of(study)
    for table in data_tables(keys):
        if not isinstance(table.get("path", ""), str):
            table["path"] = FRAME
        if "url" in table:
            table["url"] = without_password(table["url"])
    return tomli_w.dumps(keys, multiline_strings=True)


def shareable(study: Study) -> SharedStudy:
    """For a report. Paths, queries and conditions stay out, since any may name people."""
    keys = keys_of(study)
    for table in data_tables(keys):
        for key in ("path", "labels", "url", "query", "include"):
            table.pop(key, None)
    for section in keys.values():
        if isinstance(section, dict):
            section.update(
                {key: value.isoformat() for key, value in section.items() if isinstance(value, date)}
            )
    return SharedStudy(**keys)
