"""The columns that `init` proposes as known only later. A user reads these, so a hint is enough."""

import polars as pl

from decursus.columns.leaks.copies import copies_of_excluded
from decursus.columns.leaks.outcome import mostly_tells
from decursus.columns.leaks.wording import why_worded_late
from decursus.drafting.profiling import ProfiledColumn, ProfiledTable


def worded_late(columns: list[ProfiledColumn]) -> dict[str, str]:
    return {column.name: reason for column in columns if (reason := why_worded_late(column.values))}


def tell_outcome(columns: list[ProfiledColumn], outcome: ProfiledColumn, events: list[str]) -> dict[str, str]:
    happened = outcome.text.is_in(pl.Series(events, dtype=pl.String).implode()).fill_null(False).to_numpy()
    reason = f"it mostly tells `{outcome.name}`"
    return {column.name: reason for column in columns if mostly_tells(column.values, happened)}


def with_copies(table: ProfiledTable, columns: list[ProfiledColumn], late: dict[str, str]) -> dict[str, str]:
    """In the table's order."""
    others = [column.name for column in columns if column.name not in late]
    copies = copies_of_excluded(table.rows, list(late), others, timed=False)
    reasons = late | {name: finding.clause for name, finding in copies.items()}
    return {column.name: reasons[column.name] for column in columns if column.name in reasons}
