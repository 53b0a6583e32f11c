"""A table of patients is written after all their stays, so whatever it says of a death came later."""

from decursus.columns.leaks.findings import Cause, Finding, Findings
from decursus.columns.leaks.wording import why_worded_late
from decursus.columns.outcomes import reads_as_death
from decursus.tables.rows import Rows

_OF_A_DEATH = Finding(
    Cause.LATE, "It comes from a joined table and tells of a death, which is known only later."
)
_FEW_VALUES = 30


def deaths_in_joins(rows: Rows) -> Findings:
    found = {}
    for name in rows.joined_columns:
        if rows.raw(name).dtype.is_nested():
            continue
        values = rows.raw(name).cast(str).drop_nulls().unique()
        words = [name, *(values if len(values) <= _FEW_VALUES else ())]
        if any(map(reads_as_death, words)) and why_worded_late(values):
            found[name] = _OF_A_DEATH
    return found
