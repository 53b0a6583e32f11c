"""Drafting a stay study from a table of admissions and tables of measurements."""

from decursus.drafting.draft import Draft
from decursus.drafting.measurements import draft_measurements, find_roles
from decursus.drafting.profiling import ProfiledTable
from decursus.drafting.risk import find_subjects
from decursus.drafting.stay import draft_stay
from decursus.errors import InputError


def draft_course(draft: Draft, tables: list[ProfiledTable]) -> None:
    admissions, found = find_subjects(tables), []
    if admissions is not None:
        patient = admissions.patient(admissions.row_id)
        found = [find_roles(table, admissions.row_id, patient) for table in tables if table is not admissions]
    timed = [roles for roles in found if roles.time and roles.id and not roles.id.is_unique]
    if admissions is None or not timed:
        raise InputError(
            "A study of stays reads one table of admissions, and any others must be measurements, with "
            'an id and a time in each row. Give files with the same columns as one glob, such as "*.csv".'
        )
    draft_stay(
        draft, admissions, next((one.time for one in timed if one.time and not one.time.is_date), None)
    )
    for roles in found:
        if roles in timed:
            draft.section("[measurements]" if len(timed) == 1 else "[[measurements]]")
            draft_measurements(draft, roles, None, None)
        else:
            draft.comment(f"Not used: {roles.table.path.name}, since it seems to hold no measurements.")
    draft.section("[prediction]")
    draft.propose("at", "every 24 hours", 'CONFIRM: or "every 6 hours", or a time of day such as "08:00"')
