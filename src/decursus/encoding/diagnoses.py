"""Diagnosis codes, and the ever wider groups that each belongs to."""

import re
from collections.abc import Collection

_DIAGNOSIS = re.compile(r"[A-Z]\d\d\.?[0-9A-Z]{0,4}|[VE]?\d{2,3}(\.\d{1,2})?", re.IGNORECASE)
_PREFIX = re.compile(r"[A-Z\d]\d{0,2}\*")


def are_diagnoses(values: Collection[str]) -> bool:
    """Whether a category's distinct values are codes such as ICD's, or prefixes that stand for rare ones."""
    codes = [value for value in values if _DIAGNOSIS.fullmatch(value) or _PREFIX.fullmatch(value)]
    return len(codes) >= max(8, 0.8 * len(values)) and not all(code.isdigit() for code in codes)


def prefixes(code: str) -> list[str]:
    """The ever wider groups of a diagnosis code: F20.1 is in F20*, F2* and F*, and 38.9 is in 038*."""
    if code.startswith("("):  # such as MISSING, which is no code
        return [code] * 3
    stem = code.partition(".")[0]
    stem = stem.zfill(3) if stem.isdigit() else stem.removesuffix("*")
    return [f"{stem[:length].upper()}*" for length in (3, 2, 1)]
