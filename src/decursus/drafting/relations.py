"""How several tables fit together: which holds the stays, and what each of the others is to it."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from decursus.columns.names import (
    ADMITTED,
    BIRTH,
    DIAGNOSES,
    DISCHARGED,
    DRUGS,
    ID,
    PROCEDURES,
    STAY,
    names_patient,
    says,
)
from decursus.drafting.draft import Draft
from decursus.drafting.measurements import find_roles, shared_id
from decursus.drafting.profiling import FoundCodes, FoundJoin, ProfiledColumn, ProfiledTable, first_saying
from decursus.tables.joining import are_few, places_of
from decursus.tables.text import fold_name

_CODED = f"{DIAGNOSES}|{PROCEDURES}|{DRUGS}"
_OF_A_CODE = r"version|\b(seq\w*|type|priority|rank|order|position|dose|route|unit|date|time)\b"
_LABEL = r"\b(label|name|title|description)$"

FindStays = Callable[[list[ProfiledTable]], ProfiledTable | None]


def related(draft: Draft, tables: list[ProfiledTable], find_stays: FindStays) -> list[ProfiledTable]:
    """The stays, with their joins and codes, and then what may be measurements, with their dictionaries.

    `find_stays` is asked where no table has the dates of a stay.
    """
    stays = _likeliest_stays(tables) or find_stays(tables)
    if stays is None or stays.row_id is None:
        return tables
    others, timed, keyless = [table for table in tables if table is not stays], [], []
    patient = stays.patient(stays.row_id)
    for table in others:
        if key := _join_key(stays, table, patient):
            stays = _joined(stays, table, *key)
        elif not (shared_id(table, stays.row_id) or shared_id(table, patient)):
            keyless.append(table)
        elif codes := _codes(table, stays, patient):
            stays = replace(stays, codes=[*stays.codes, codes])
        elif _holds_periods(table):
            _pass_over(draft, table, "its rows seem to be parts of a stay, with no results")
        else:
            timed.append(table)
    for table in keyless:
        labelled = [_with_dictionary(one, table) for one in timed]
        if labelled != timed:
            timed = labelled
        elif table.row_id or any(_shared_key(codes.table, table) for codes in stays.codes):
            _pass_over(draft, table, "nothing ties it to the stays or labels their measurements")
        else:
            timed.append(table)  # perhaps measurements, whose id is for the user to name
    return [stays, *timed]


def _likeliest_stays(tables: list[ProfiledTable]) -> ProfiledTable | None:
    """Of several, the one that most others refer to: transfers and infusions have two dates too."""

    def rank(table: ProfiledTable) -> tuple[int, bool, int]:
        name = table.row_id.name if table.row_id else ""
        return sum(other.rows.has(name) for other in tables), _has_two_dates(table), table.rows.height

    if not (dated := [table for table in tables if table.row_id and _has_two_dates(table)]):
        return None
    return max((one for one in tables if one in dated or (one.row_id and one.row_id.says(STAY))), key=rank)


def _has_two_dates(table: ProfiledTable) -> bool:
    dates = [column for column in table.columns if column.is_date]
    began = first_saying(dates, ADMITTED)
    return began is not None and any(one.says(DISCHARGED) for one in dates if one is not began)


def _holds_periods(table: ProfiledTable) -> bool:
    amounts = [column for column in table.columns if column.is_number and not column.is_named_as_id]
    return _has_two_dates(table) and not any(column.says("value|result|amount|rate") for column in amounts)


def _join_key(
    stays: ProfiledTable, table: ProfiledTable, patient: ProfiledColumn | None
) -> tuple[ProfiledColumn, ProfiledColumn] | None:
    """A column of the stays, and the one that has each of its values at most once in `table`."""
    if _is_named(table, _CODED) or (table.row_id and find_roles(table, None, None).value):
        return None
    if stays.row_id and table.rows.has(stays.row_id.name) and _holds_periods(table):
        return None  # that a stay has a spell in intensive care is known only later
    keys = [stays.row_id, patient, *(one for one in stays.columns if one.says(f"{ID}|code$"))]
    for own in filter(None, keys):
        for theirs in (column for column in table.columns if column.could_be_id and column.is_unique):
            is_alike = fold_name(theirs.name) == fold_name(own.name) and fold_name(own.name) != "id"
            if (is_alike or (own is patient and names_patient(theirs.name))) and _match(own, theirs):
                return own, theirs
    return None


def _match(own: ProfiledColumn, theirs: ProfiledColumn) -> bool:
    matched = int(theirs.text.is_in(own.text.implode()).sum())
    return not (are_few(matched, own.distinct) and are_few(matched, theirs.distinct))


def _joined(
    stays: ProfiledTable, table: ProfiledTable, own: ProfiledColumn, theirs: ProfiledColumn
) -> ProfiledTable:
    places = places_of(own.text, theirs.text)
    new = [one for one in table.others(theirs) if not stays.rows.has(one.name)]
    columns = [replace(one, values=one.values.gather(places), text=one.text.gather(places)) for one in new]
    return replace(
        stays,
        rows=stays.rows.joined(table.rows, places, [column.name for column in new]),
        columns=[*stays.columns, *columns],
        joins=[*stays.joins, FoundJoin(table, own.name, theirs.name)],
    )


def _codes(table: ProfiledTable, stays: ProfiledTable, patient: ProfiledColumn | None) -> FoundCodes | None:
    stay, of_patient = shared_id(table, stays.row_id), shared_id(table, patient)
    rest = [one for one in table.others(stay, of_patient) if one.could_be_id and not one.says(_OF_A_CODE)]
    rest = [one for one in rest if not (one.is_named_as_id and one.is_unique)]
    named = [one for one in rest if one.says(_CODED) and not one.is_named_as_id]
    dates = [one for one in table.columns if one.is_date and not one.says(BIRTH)]
    offsets = [one for one in table.columns if one.is_number and one.says("offset")]
    time = first_saying(dates or offsets, rf"{ADMITTED}|start", "")
    code = first_saying(named, "code", "")
    if code is None and (_is_named(table, _CODED) or time is None):
        code = first_saying(rest, r"code\b")
    if (
        code is None
        or (stay is None and time is None)
        or (find_roles(table, stays.row_id, patient).value and not _is_named(table, _CODED))
    ):
        return None
    words = f"{table.path.name} {code.name}"
    kind = "drug" if says(words, DRUGS) else "procedure" if says(words, PROCEDURES) else "diagnosis"
    return FoundCodes(table, kind if says(words, _CODED) else code.name, stay, of_patient, code, time)


def _is_named(table: ProfiledTable, pattern: str) -> bool:
    return says(table.path.name, pattern)


def _shared_key(table: ProfiledTable, other: ProfiledTable) -> list[tuple[ProfiledColumn, ProfiledColumn]]:
    own = {fold_name(one.name): one for one in table.columns if one.could_be_id and not one.is_unique}
    return [(own[key], one) for one in other.columns if (key := fold_name(one.name)) in own]


def _with_dictionary(table: ProfiledTable, dictionary: ProfiledTable) -> ProfiledTable:
    texts = [column for column in dictionary.columns if column.values.dtype == pl.String]
    for own, theirs in _shared_key(table, dictionary):
        label = first_saying((one for one in texts if one is not theirs), _LABEL, "")
        if theirs.is_unique and label and not table.joins and _match(own, theirs):
            return replace(table, joins=[FoundJoin(dictionary, own.name, theirs.name, label.name)])
    return table


def _pass_over(draft: Draft, table: ProfiledTable, why: str) -> None:
    draft.comment(f"Not used: {table.path.name}, since {why}.")
