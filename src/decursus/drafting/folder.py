"""The tables in a folder that is in no standard layout."""

import re
from pathlib import Path

from decursus.cohort.layouts import LAYOUTS
from decursus.errors import InputError
from decursus.tables.sources.catalogue import TABLE_SUFFIXES

_MOST_TABLES = 60
_NOTES = r"(?i)[.~]|(readme|licen[cs]e|changelog|sha\d*sums|md5sums)\b"


def tables_in(folder: Path) -> list[Path]:
    """Those directly in it or, as in MIMIC's own download, one folder down."""
    found = _tables(folder, "*") or _tables(folder, "*/*")
    if not 0 < len(found) <= _MOST_TABLES:
        raise InputError(
            f"{folder} is in none of the standard layouts ({', '.join(LAYOUTS)}), and holds {len(found):,} "
            'tables. Name its files instead, and those with the same columns as one glob, such as "*.csv".'
        )
    return found


def _tables(folder: Path, pattern: str) -> list[Path]:
    files = (one for one in sorted(folder.glob(pattern)) if one.is_file() and not re.match(_NOTES, one.name))
    return [one for one in files if TABLE_SUFFIXES & {suffix.lower() for suffix in one.suffixes[-2:]}]
