"""A file of SPSS, Stata or SAS. Its cells stay codes, and its labels go beside them in codebooks."""

import re
from collections import Counter
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from decursus.errors import InputError
from decursus.study.schema import Table
from decursus.tables.sources.cells import Cells, check_width, named_cells
from decursus.tables.sources.codebook import Codebook
from decursus.tables.sources.files import check_size, reading
from decursus.tables.text import as_text, blanked, fold, fold_name, within_ranges

_SECOND, _DAY = 10**3, 86_400 * 10**3  # in milliseconds
_LARGEST = 1e300  # stands for SPSS's LOWEST and HIGHEST, since JSON has no infinity


class Package(NamedTuple):
    """A date is stored as a plain number, and only its display format shows that it is one."""

    name: str
    reader: str  # in pyreadstat
    epoch: datetime
    dates: dict[str, int]  # a pattern for formats, and the milliseconds that a 1 stands for
    durations: str | None  # a pattern for the formats of seconds that are not counted from the epoch


_SPSS = Package(
    "SPSS",
    "read_sav",
    datetime(1582, 10, 14),
    {r"[AEJS]?DATE|QYR|MOYR|WKYR|YMDHMS": _SECOND},
    r"[DM]?TIME",
)
_STATA = Package("Stata", "read_dta", datetime(1960, 1, 1), {r"%-?t?d": _DAY, r"%-?t[cC]": 1}, None)
_SAS = Package(
    "SAS",
    "read_sas7bdat",
    datetime(1960, 1, 1),
    {
        r"DATETIME|DATEAMPM|MDYAMPM|NLDATM|EURDFDT|DT[A-Z]|(E|B|IS)8601(D[TNXZ]|LX)": _SECOND,
        r"(NL|WORD|WEEK|EURDF)?DAT[EX]|EURDFD[DE]|(E|B|IS)8601DA": _DAY,
        r"DDMMYY|MMDDYY|YYM|YYQ|MMYY|MONYY|JULIAN": _DAY,
    },
    r"TIME|TOD|HHMM|MMSS|NLTIM|(E|B|IS)8601TM",
)
PACKAGES = {
    ".sav": _SPSS,
    ".zsav": _SPSS,
    ".dta": _STATA,
    ".sas7bdat": _SAS,
    ".xpt": _SAS._replace(reader="read_xport"),
}


def read_statistical(path: Path, table: Table) -> Cells:
    import pyreadstat

    package = PACKAGES[path.suffix.lower()]
    read = getattr(pyreadstat, package.reader)
    options = {"encoding": table.encoding, "output_format": "polars", "disable_datetime_conversion": True}
    if package is _SPSS:  # which otherwise does not tell the codes that it blanks
        options["user_missing"] = True
    with reading(path):
        try:
            _, about = read(path, metadataonly=True, **options)
            check_width(path.name, about.number_columns)
            check_size(path.name, 8 * about.number_columns * (about.number_rows or 0))
            frame, about = read(path, **options)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
            raise InputError(
                f"{path.name} is not a readable {package.name} file ({error}). Save it again or, if its "
                "text is in an old encoding, give that as `encoding`."
            ) from None
    codebooks = {name: _codebook(about, name) for name in frame.columns}
    columns = [_cells(column, codebooks[column.name], about, package) for column in frame]
    for at, column in enumerate(columns):
        if (numbers := _numbers_in_labels(column, codebook := codebooks[column.name])) is not None:
            columns[at], codebooks[column.name] = numbers, Codebook(codebook.label)
    return replace(
        named_cells(path.name, columns), codebooks={fold_name(name): one for name, one in codebooks.items()}
    )


def _codebook(about: Any, column: str) -> Codebook:
    declared = [(one["lo"], one["hi"]) for one in about.missing_ranges.get(column, ())]
    labels = {
        fold(str(code)): " ".join(label.split())
        for code, label in about.variable_value_labels.get(column, {}).items()
        if label and label.strip()
    }
    uses = Counter(map(fold, labels.values()))
    return Codebook(
        " ".join((about.column_names_to_labels.get(column) or "").split()) or None,
        # Codes that share a label stay distinct.
        {code: label if uses[fold(label)] == 1 else f"{label} ({code})" for code, label in labels.items()},
        [(max(low, -_LARGEST), min(high, _LARGEST)) for low, high in declared if not isinstance(low, str)],
        [low.strip() for low, _ in declared if isinstance(low, str)],
    )


def _cells(column: pl.Series, codebook: Codebook, about: Any, package: Package) -> pl.Series:
    if not column.dtype.is_numeric():
        text = column.cast(pl.String)
        return blanked(text, text.str.strip_chars().is_in(["", *codebook.missing_words]))
    numbers = blanked(column, within_ranges(column, codebook.missing_ranges)).fill_nan(None)
    display = about.original_variable_types.get(column.name) or ""
    for pattern, step in package.dates.items():
        if re.match(pattern, display):
            epoch = (package.epoch - datetime(1970, 1, 1)).total_seconds() * _SECOND
            since_1970 = (numbers.cast(pl.Float64) * step + epoch).round() * 1_000
            return since_1970.cast(pl.Int64, strict=False).cast(pl.Datetime("us"))
    if package.durations and re.match(package.durations, display):
        return (numbers * 10**6).round().cast(pl.Int64, strict=False).cast(pl.Duration("us"))
    if about.readstat_variable_types[column.name] == "float":  # Stata's 1.1 is stored as 1.10000002
        return numbers.cast(pl.Float32).cast(pl.String).cast(pl.Float64)
    return numbers


def _numbers_in_labels(column: pl.Series, codebook: Codebook) -> pl.Series | None:
    """Stata's `encode` and R's factors store the doses 5, 10 and 40 as 1, 2 and 3, with those labels."""
    labels = codebook.value_labels
    if not labels or not column.dtype.is_numeric():
        return None
    if not pl.Series(list(labels.values())).str.contains(r"^-?(0|[1-9]\d{0,14})(\.\d+)?$").all():
        return None
    numbers = as_text(column).replace_strict(labels, default=None).cast(pl.Float64)
    return numbers if numbers.count() == column.count() else None
