"""A stay run's study with other admissions in place of those which it was fitted on."""

from decursus.study.load import StudySource, checked_as, keys_of, name_of
from decursus.study.new_data import Given, keys_of_other, moved, overlaid, refuse_other_tables
from decursus.study.schema import StayStudy
from decursus.tables.unused import used_settings


def with_new_data(saved: StayStudy, other: StudySource | None, given: Given) -> StayStudy:
    """The training file is never read by default."""
    refuse_other_tables(given, "stay", ("admissions",), "--admissions")
    study = saved if other is None else _with_table_of(saved, other)
    admissions = moved(study.admissions, given.get("admissions"), "admissions", other is not None)
    if other is not None:
        admissions = used_settings(admissions, "admissions")
    return study.model_copy(update={"admissions": admissions})


def _with_table_of(saved: StayStudy, source: StudySource) -> StayStudy:
    other, keys = keys_of_other(saved, source), keys_of(saved)
    if "outcome" in other:
        keys.pop("time_unit", None)  # its lengths are in its own unit, by default days
    keys = overlaid(keys, other)
    if isinstance(admissions := keys.get("admissions"), dict) and "columns" not in admissions:
        keys["admissions"] = {"exclude": []} | admissions
    return checked_as(type(saved), keys, name_of(source))
