"""Cells to identifiers, which are text: `007` is not `7`."""

import polars as pl

from decursus.notices import notice
from decursus.tables.factorizing import FEW, on_all_cores, per_distinct
from decursus.tables.formats import ColumnFormat
from decursus.tables.text import CellFault, as_text, first_true, shown, trimmed

_NO_ID = ("", "?", "NA", "N/A", "NULL", "NaN", "nan", "null", "#N/A", r"\N")
_ROUNDED = r"^\d[.,]\d{1,5}E\+\d\d$"


def read_ids(cells: pl.Series, *, may_be_merged: bool, may_be_blank: bool, known: ColumnFormat) -> pl.Series:
    if cells.dtype.is_float():
        exact_below = 2**24 if cells.dtype == pl.Float32 else 2**53
        if (row := first_true(cells.fill_nan(None).abs() >= exact_below)) is not None:
            raise CellFault(row, "is too long for a floating-point number to hold. Give the ids as text.")
    ids = trimmed(as_text(cells), _NO_ID)
    ids = _as_issued(ids) if cells.dtype == pl.String else ids
    if not ids.has_nulls():
        return ids
    written = ids.drop_nulls()
    looks_merged = known.merged_ids or ids.null_count() > len(written)
    if not (may_be_merged and looks_merged and ids[0] is not None and written.is_unique().all()):
        if may_be_blank:
            notice(f"{ids.null_count():,} rows have no {shown(ids.name)}. None is taken to share another's.")
            return ids
        raise CellFault(
            first_true(ids.is_null()), "is no id. Give every row its id, or delete a row of units or notes."
        )
    known.merged_ids = True
    notice(
        f"Most rows have no {shown(ids.name)}, as with merged cells, so each id applies to the rows below it."
    )
    return ids.forward_fill()


def _as_issued(ids: pl.Series) -> pl.Series:
    """Undoes, or else refuses, what a program did to ids that it took for numbers."""
    if len(ids) < FEW and not any("." in one or "," in one for one in ids.to_list() if one):
        return ids
    if not (marked := on_all_cores(ids, lambda cell: cell.str.contains("[.,]"))).any():
        return ids
    if (row := first_true(ids.str.contains(_ROUNDED))) is not None:
        raise CellFault(row, "is an id that a spreadsheet has rounded. Export the ids again, as text.")
    # pandas writes `12.0` in any file that has a blank, so one of several files may have these.
    if ids.filter(marked).str.ends_with(".0").all():
        return per_distinct(ids, lambda distinct: distinct.str.replace(r"^(\d+)\.0$", "$1"))
    return ids
