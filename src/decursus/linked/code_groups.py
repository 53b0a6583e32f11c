"""What each code of a [[codes]] table counts as: its prefix and, for a diagnosis, its comorbidities."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from decursus.arrays import Ints
from decursus.columns.names import DRUGS, PROCEDURES, says
from decursus.linked.charlson import comorbidities_of
from decursus.study.schema import CodeTable
from decursus.tables.formats import ColumnFormat
from decursus.tables.rows import Rows
from decursus.tables.text import first_true
from decursus.tables.value_labels import code_text

_VERSION = r"^(icd|dx|diag\w*|code) ?(version|ver|revision|type)$"
_CODE = re.compile(r"(?=.*\d)[A-Z\d.\-*+†]+")
_ICD9 = re.compile(r"(\d{3}|V\d\d)\.?\d{0,2}|E\d{3}\.?\d?")
_ICD10 = re.compile(r"[A-Z]\d[\dAB](\.?[\dX][\dA-Z]{0,3})?[.\-*+†]*")
_NEARLY_ALL = 0.9


def group_codes(rows: Rows, table: CodeTable) -> tuple[Ints, list[list[str]]]:
    """Each row's place among the distinct cells, or -1 if blank, and the groups that each of those is in."""
    codes = pl.DataFrame({"code": code_text(rows.column(table.code)), "version": _versions(rows, table)})
    distinct = codes.drop_nulls("code").group_by("code", "version").len().with_row_index("place")
    places = codes.join(distinct, on=["code", "version"], how="left", maintain_order="left")["place"]
    cells = [_codes_in(cell.upper()) for cell in distinct["code"]]
    known = rows.formats.setdefault("of codes", ColumnFormat())
    if not known.is_fitted:
        counts = np.repeat(distinct["len"].to_numpy(), list(map(len, cells)))
        has_versions = bool((distinct["version"] > 0).any())
        _learn(known, table, [code for cell in cells for code in cell], counts, has_versions, rows.name)
    groups = [
        list({group for code in cell for group in _groups(code, version, known)})
        for cell, version in zip(cells, distinct["version"], strict=True)
    ]
    return places.cast(pl.Int32).fill_null(-1).to_numpy(), groups


def has_charlson(rows: Rows) -> bool:
    return rows.formats["of codes"].are_diagnoses


def _codes_in(cell: str) -> list[str]:
    """
    >>> _codes_in("428.0, I50.9"), _codes_in("428,0"), _codes_in("VITAMIN B12")
    (['428.0', 'I50.9'], ['428.0'], ['VITAMIN B12'])
    """
    parts = re.split(r"[\s,;|]+", re.sub(r"^(\w{3}),(\d\d?)$", r"\1.\2", cell).strip(",;| "))
    return parts if all(len(part) >= 3 and _CODE.fullmatch(part) for part in parts) else [cell]


def _versions(rows: Rows, table: CodeTable) -> pl.Series:
    """9 or 10, or 0 where nothing says."""
    column = table.version or next((one for one in rows.columns if says(one, _VERSION)), None)
    if column is None:
        return pl.zeros(rows.height, pl.Int8, eager=True)
    text = rows.text(column)
    versions = text.str.extract(r"(?:^|\D)0?(9|10)(?:\D|$)").cast(pl.Int8)
    if table.version and (row := first_true(versions.is_null() & text.is_not_null())) is not None:
        raise rows.fault(column, row, "is not ICD version 9 or 10. Correct it, or remove `version`.")
    return versions.fill_null(0)


def _learn(
    known: ColumnFormat, table: CodeTable, codes: Sequence[str], counts: Ints, has_versions: bool, source: str
) -> None:
    """Whether these are diagnoses, and how much of each code counts."""

    def share(pattern: str) -> float:
        matches = re.compile(pattern).fullmatch
        return float(counts[[bool(matches(code)) for code in codes]].sum() / max(counts.sum(), 1))

    # ICD-9's procedures never have five digits, and CPT's always do.
    digits, five = share(r"[\d.]+"), share(r"\d{3}\.?\d\d")
    are_icd9 = share(r"\d{3}\.\d+") > 0 or 0 < five < digits
    names = f"{table.name} {table.code}"
    may_be_procedures = digits >= 1 - _NEARLY_ALL and not (are_icd9 or says(names, r"diag|\bdx"))
    is_named_otherwise = says(f"{names} {source}", rf"{PROCEDURES}|{DRUGS}|\bdrg")
    are_icd = share(f"{_ICD9.pattern}|{_ICD10.pattern}") >= _NEARLY_ALL
    look_like_diagnoses = are_icd and not (may_be_procedures or is_named_otherwise)
    known.are_diagnoses = look_like_diagnoses if table.charlson is None else table.charlson
    known.has_icd9 = digits > 1 - _NEARLY_ALL or are_icd9
    has_hierarchy = known.are_diagnoses or has_versions or share(r"[A-Z]\d\d[\w.]*") >= _NEARLY_ALL
    known.prefix = table.prefix or (3 if has_hierarchy else None)


def _groups(code: str, version: int, known: ColumnFormat) -> list[str]:
    if not _CODE.fullmatch(code):  # a name, such as a drug's
        return [" ".join(code.lower().replace("_", " ").split())[: known.prefix]]
    if known.are_diagnoses and re.fullmatch(r"\d{1,2}\.\d*", code):  # a spreadsheet dropped its zeros
        code = code.zfill(len(code) + 3 - code.index("."))
    bare = re.sub(r"[^A-Z\d]", "", code) if known.prefix else code
    if not version and known.are_diagnoses:
        # Both versions have codes in V and E. ICD-9's external causes run from E800.
        is_old = bare[0].isdigit() or (known.has_icd9 and re.fullmatch(r"V\d{2,4}|E[89]\d{2,3}", bare))
        version = 9 if is_old else 10
    prefix = f"ICD-9 {bare[: known.prefix]}" if version == 9 else bare[: known.prefix]
    return [prefix, *comorbidities_of(bare, version)] if known.are_diagnoses else [prefix]
