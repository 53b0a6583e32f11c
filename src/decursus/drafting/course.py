"""Drafting a stay study from a table of admissions and tables of measurements."""

from contextlib import nullcontext

from decursus.drafting.draft import Draft
from decursus.drafting.measurements import draft_measurements, find_roles
from decursus.drafting.profiling import ProfiledTable
from decursus.drafting.relations import related
from decursus.drafting.risk import find_subjects
from decursus.drafting.stay import draft_stay
from decursus.errors import InputError


def draft_course(draft: Draft, tables: list[ProfiledTable]) -> None:
    tables = related(draft, tables, find_subjects)
    if len(tables) == 1:
        draft_stay(draft, tables[0])
        return
    admissions, found = find_subjects(tables), []
    if admissions is not None:
        patient = admissions.patient(admissions.row_id)
        found = [find_roles(table, admissions.row_id, patient) for table in tables if table is not admissions]
    timed = [roles for roles in found if roles.time and roles.id and not roles.id.is_unique]
    if admissions is None or not (timed or draft.of_folder):
        raise InputError(
            "A study of stays reads one table of admissions, and any others must be measurements, with "
            'an id and a time in each row. Give files with the same columns as one glob, such as "*.csv".'
        )
    in_numbers = next((one.time for one in timed if one.time and not one.time.is_date), None)
    draft_stay(draft, admissions, None if draft.of_folder else in_numbers)
    for roles in (roles for roles in found if roles not in timed):
        draft.comment(f"Not used: {roles.table.path.name}, since it seems to hold no measurements.")
    if not timed:
        return
    use = "As it stands, a stay is predicted at admission. To predict it again as results come in, add these:"
    with draft.switched_off(use) if draft.of_folder else nullcontext():
        for roles in timed:
            draft.section("[measurements]" if len(timed) == 1 else "[[measurements]]")
            draft_measurements(draft, roles, None, None)
        draft.section("[prediction]")
        draft.propose("at", "every 24 hours", 'CONFIRM: or "every 6 hours", or a time of day such as "08:00"')
