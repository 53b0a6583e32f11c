"""The draft of a study whose data is in the OMOP Common Data Model."""

from pathlib import Path

import polars as pl

from decursus.drafting.draft import Draft
from decursus.notices import silenced
from decursus.study.omop import DIED, ICD_CODE, KNOWN_AT_ADMISSION
from decursus.study.schema import Omop
from decursus.tables.omop.cdm import Cdm
from decursus.tables.omop.conditions import read_conditions
from decursus.tables.omop.visits import read_visits, visit_spans
from decursus.tables.sources.files import ARCHIVES

_MOSTLY = 0.9
_MOST_KINDS = 10


def holds_cdm(path: Path) -> bool:
    may_hold = path.is_dir() or (path.is_file() and path.name.lower().endswith(ARCHIVES))
    return may_hold and Cdm(Omop(path=str(path))).has("visit_occurrence")


def draft_omop(draft: Draft, path: Path, task: str) -> None:
    cdm = Cdm(Omop(path=str(path)))
    if task == "risk" and not cdm.has("measurement"):
        draft.propose("measurements", [], "there is no table measurement")
    draft.section("[data]")
    draft.propose("format", "omop", "it has the CDM's table visit_occurrence")
    draft.path(path)
    has_stays = _draft_visits(draft, cdm)

    draft.section("[subjects]" if task == "risk" else "[admissions]")
    inputs = KNOWN_AT_ADMISSION if task == "risk" else [*KNOWN_AT_ADMISSION, "admitted"]
    draft.propose("baseline" if task == "risk" else "columns", inputs, "also: race, ethnicity, care_site_id")
    draft.offer("history", True, "to add each person's earlier stays")
    if has_stays and cdm.has("condition_occurrence"):
        codes = read_conditions(cdm)[ICD_CODE]
        if codes.count() >= _MOSTLY * len(codes) > 0:
            draft.section("[[codes]]", "conditions, each from the end of its visit unless made on admission")
            draft.propose("code", ICD_CODE, "most have an ICD code, which gives a Charlson index")
    if task == "risk":
        draft.section("[outcome]")
        with silenced():
            deaths = (read_visits(cdm)["status"] == DIED).sum() if has_stays else 0
        draft.propose_outcome(
            "column", "status", f"death in hospital, in which {deaths:,} of these visits end"
        )
        draft.offer("column", "vital_status", "or death at any time, with `within`")
        draft.offer(
            "readmitted", "admitted", "in place of `column` and [prediction], with `within` and `as_of`"
        )
        if cdm.has("measurement"):
            draft.section("[prediction]")
            draft.propose("at", "24 hours", "CONFIRM: after admission")
    elif cdm.has("measurement"):
        draft.comment("To predict again each day from the measurements, add the line: [measurements]")


def _draft_visits(draft: Draft, cdm: Cdm) -> bool:
    """Returns whether any visit is an inpatient's."""
    visits = visit_spans(cdm, None)
    kinds = visits.group_by(id="visit_type").agg(pl.len(), pl.col("is_chosen").any()).drop_nulls("id")
    kinds = kinds.join(cdm.concepts(kinds["id"].to_list()), on="id", how="left").sort(
        "len", "id", descending=True
    )
    listing = (
        f"{id} ({name or 'unnamed'}): {count:,}"
        for id, name, count in kinds["id", "name", "len"].head(_MOST_KINDS).rows()
    )
    draft.comment(f"Visits of each concept. {'; '.join(listing)}.")
    if chosen := kinds.filter("is_chosen")["id"].to_list():
        draft.propose("visits", "inpatient", "CONFIRM: each such visit is one stay. Concepts' ids also do.")
    else:
        draft.leave_open(
            "visits", kinds["id"].head(1).to_list(), "none is an inpatient's; which are the stays?"
        )
    return bool(chosen)
