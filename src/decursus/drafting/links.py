"""The part of a draft that links other tables to the stays."""

from decursus.drafting.draft import Draft
from decursus.drafting.profiling import FoundCodes, FoundJoin, ProfiledColumn, ProfiledTable, first_saying
from decursus.tables.text import listed


def draft_links(
    draft: Draft,
    section: str,
    stays: ProfiledTable,
    patient: ProfiledColumn | None,
    start: ProfiledColumn | None,
) -> None:
    """This ends the stays' own section. `start` is that of each stay."""
    is_linked, is_ordered = bool(stays.joins or stays.codes), patient is not None and start is not None
    if patient and start and patient.distinct < patient.text.count():
        use = "how many earlier stays, and the last one. New data must then hold them too."
        (draft.propose if is_linked else draft.offer)("history", True, use)
    if is_linked:
        age = first_saying((column for column in stays.columns if column.is_number), r"\bage\b")
        name = age.name if age else "age"
        condition = f"{name} >= 18" if name.isidentifier() else f'"{name}" >= 18'
        draft.offer("include", {"adults": condition}, "SQL conditions on who is studied")
    for join in stays.joins:
        draft_join(draft, section, join, f"one row for each `{join.theirs}`")
    names: set[str] = set()
    for codes in stays.codes:
        _draft_codes(
            draft, codes, is_ordered, codes.name if codes.name not in names else codes.table.path.name
        )
        names.add(codes.name)


def draft_join(draft: Draft, section: str, join: FoundJoin, reason: str) -> None:
    draft.section(f"[[{section}.join]]", reason)
    join.table.introduce(draft)
    draft.propose("on", join.own if join.own == join.theirs else {join.own: join.theirs})


def _draft_codes(draft: Draft, codes: FoundCodes, is_ordered: bool, name: str) -> None:
    draft.section("[[codes]]", "several rows a stay")
    codes.table.introduce(draft)
    draft.propose("name", name)
    if codes.stay:
        draft.propose("id", codes.stay.name)
    elif codes.patient:
        draft.propose("patient", codes.patient.name)
    draft.propose("code", codes.code.name, f"holds {listed(codes.code.levels(), 3)}")
    if codes.time and (codes.name == "drug" or not codes.stay or not is_ordered):
        draft.propose("time", codes.time.name, "CONFIRM: a code counts from this time")
    elif is_ordered:
        draft.propose("known", "at discharge", 'CONFIRM: so only earlier stays\' count. Or "at admission".')
        if codes.time:
            draft.offer("time", codes.time.name, "in place of `known`, if each code was entered at that time")
    else:
        draft.leave_open("known", "at admission", "only if they truly are; otherwise remove this section")
