"""What a study of OMOP data means by the sections and keys that it leaves out."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from decursus.errors import InputError
from decursus.study.lists import as_list
from decursus.study.schedule import AT_THE_START
from decursus.study.schema import CourseStudy, Keys, Omop, OmopView, RiskStudy, Section, Table

DIED, LEFT_ALIVE, STILL_IN, ALIVE = "died", "discharged alive", "still in", "alive"
CONCEPT_CODE, ICD_CODE = "condition_concept_id", "icd_code"
KNOWN_AT_ADMISSION = ["age", "sex", "visit_type", "admitted_from"]

_IDS = {"id": "visit_occurrence_id", "patient": "person_id"}
_ENDINGS = {"event": [DIED], "no_event": [LEFT_ALIVE], "censored": [STILL_IN]}
_FOLLOW_UP = {"event": [DIED], "censored": [ALIVE], "time": "followed_until"}
_STAY = {"admitted": "admitted", "discharged": "last_seen", "status": "status"}


class OnlyData(Section):
    """So that a fault is reported as one under [data]."""

    data: Omop


def is_omop(keys: Mapping[str, Any]) -> bool:
    return isinstance(data := keys.get("data"), Mapping) and data.get("format") == "omop"


def is_view(table: Table) -> bool:
    return isinstance(table.path, OmopView)


def with_omop_defaults(kind: type[Section], keys: Keys) -> Keys:
    """Whatever the study says wins. `measurements = []` and `codes = []` do without those."""
    layout = OnlyData(data=keys["data"]).data
    visits = {"path": OmopView(layout, "the OMOP visits"), **_IDS}
    outcome = _section(keys, "outcome")
    if issubclass(kind, RiskStudy):
        sections = _risk_sections(keys, visits, outcome)
    else:
        own = _section(keys, "admissions")
        exclude, columns = own.pop("exclude", []), [*KNOWN_AT_ADMISSION, "admitted"]
        status = (
            {"died": [DIED], "censored": [STILL_IN]} if outcome.get("status", "status") == "status" else {}
        )
        sections = {
            "admissions": visits | {"columns": _without(columns, exclude)} | own,
            "outcome": _STAY | status | outcome,
        }
    if issubclass(kind, RiskStudy | CourseStudy):
        sections["measurements"] = [_measurements(layout, own) for own in _sections(keys, "measurements")]
    sections["codes"] = [_codes(layout, own) for own in _sections(keys, "codes")]
    return keys | sections | {"data": layout}


def _risk_sections(keys: Keys, visits: Keys, outcome: Keys) -> Keys:
    own = _section(keys, "subjects")
    baseline = _without(KNOWN_AT_ADMISSION, own.pop("exclude", []))
    subjects = visits | {"start": "admitted", "admitted": "admitted", "discharged": "discharged"}
    subjects |= {} if "columns" in own else {"baseline": baseline}
    if "readmitted" in outcome:
        return {
            "subjects": subjects | {"start": "discharged"} | own,
            "outcome": {"died_on": "died_on"} | outcome,
        }
    if outcome.get("column") == "vital_status":
        outcome = _FOLLOW_UP | outcome
    elif outcome.get("column", None if "variable" in outcome else "status") == "status":
        is_death = outcome.get("event", [DIED]) == [DIED] and "variable" not in outcome
        usual = {"name": "death in hospital", **_ENDINGS} if is_death else {}
        outcome = usual | {"column": "status"} | outcome
    sections = {"subjects": subjects | own, "outcome": {"time": "last_seen"} | outcome}
    at = "24 hours" if _sections(keys, "measurements") else AT_THE_START
    return sections | {"prediction": keys.get("prediction") or {"at": at}}


def _measurements(layout: Omop, own: Keys) -> Keys:
    _refuse_source(own, "measurements")
    columns = {name: name for name in ("time", "variable", "value", "unit")}
    owner = {} if "patient" in own else {"id": _IDS["id"]}
    return {"path": OmopView(layout, "the OMOP measurements"), **owner, **columns} | own


def _codes(layout: Omop, own: Keys) -> Keys:
    if "path" in own or "url" in own:
        return own
    is_icd = own.get("code") == ICD_CODE
    usual = {"name": "diagnosis" if is_icd else "condition", "code": CONCEPT_CODE, "charlson": is_icd}
    return {"path": OmopView(layout, "the OMOP conditions"), **_IDS, **usual, "time": "known_from"} | own


def _section(keys: Keys, heading: str) -> Keys:
    if not isinstance(own := keys.get(heading) or {}, Mapping):
        raise InputError(f"Write [{heading}] once, as a section with keys.")
    _refuse_source(own, heading)
    return dict(own)


def _sections(keys: Keys, heading: str) -> list[Keys]:
    tables = as_list(keys.get(heading, {}))
    if not all(isinstance(table, Mapping) for table in tables):
        raise InputError(f"Write [[{heading}]] as a section with keys.")
    return [dict(table) for table in tables]


def _refuse_source(table: Mapping[str, Any], heading: str) -> None:
    if "path" in table or "url" in table:
        raise InputError(f"With OMOP, [{heading}] is read from [data]. Remove its own `path` or `url`.")


def _without(columns: list[str], exclude: Any) -> list[str]:
    """The other columns of a visit are known only later, so `exclude` starts from these."""
    patterns = [str(one).lower() for one in as_list(exclude)]
    for pattern in patterns:
        if not any(fnmatchcase(column, pattern) for column in columns):
            raise InputError(f"`{pattern}` under `exclude` is none of the inputs: {', '.join(columns)}.")
    return [column for column in columns if not any(fnmatchcase(column, one) for one in patterns)]
