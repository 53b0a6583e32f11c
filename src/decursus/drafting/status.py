"""Finding the column that says how a stay or a follow-up ended."""

from decursus.columns.leaks.wording import ENDING
from decursus.columns.outcomes import reads_as_still_in
from decursus.drafting.profiling import ProfiledColumn, first_saying

_NO_OUTCOME = r"marital|smok|insur|employ|predict|time|\b(risk|cause|family|history|days?)\b"


def find_status(columns: list[ProfiledColumn], needs_still_in: bool) -> ProfiledColumn | None:
    """Blanks may hide deaths, so a complete column is preferred, unless only another says who is still in."""

    def rank(column: ProfiledColumn) -> tuple[bool, ...]:
        lacks_still_in = needs_still_in and not column.levels(reads_as_still_in)
        # In a flag that is only called `death`, deaths after discharge may count too.
        is_vague = column.is_flag and not column.says("hosp")
        return lacks_still_in, column.text.has_nulls(), is_vague, column.is_flag

    few = possible_outcomes(columns)
    if with_deaths := [column for column in few if column.deaths()]:
        return min(with_deaths, key=rank)
    with_still_in = (one for one in few if one.says("status") and one.levels(reads_as_still_in))
    return first_saying(few, ENDING, r"^status$") or next(with_still_in, None)


def possible_outcomes(columns: list[ProfiledColumn]) -> list[ProfiledColumn]:
    return [column for column in columns if column.could_be_outcome and not column.says(_NO_OUTCOME)]
