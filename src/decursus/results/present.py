"""What a run says of the patients who are in at one moment. `today` joins a risk run's and a stay run's."""

from dataclasses import dataclass

import polars as pl

from decursus.study.now import Moment
from decursus.tables.rows import Rows

# The lines of a course that are no measurement. A variable's name has no space in front.
RISK_LINE, STILL_IN_LINE = " risk", " still in"
COURSE = {"id": pl.String, "name": pl.String, "days": pl.Float64, "value": pl.Float64}
_NO_GROUP = "(blank)"


@dataclass(frozen=True)
class Present:
    now: Moment
    table: pl.DataFrame  # id, days_so_far and the task's own columns, for each patient who is in
    gone: pl.Series  # the ids of the others in the same data
    reasons: pl.DataFrame  # the main ones, as in `results.reasons`
    course: pl.DataFrame  # the points of each patient's charts, as `COURSE`; days count from now
    beds: pl.DataFrame | None = None  # for everyone, where `group` is null, and for each group
    why_no_beds: str | None = None


def groups_of(table: Rows, column: str) -> pl.Series:
    """For `--by`. Spellings of one value make one group, under the commonest."""
    groups = table.categories(column).replace(table.spellings(column))
    return groups.fill_null(_NO_GROUP).alias("group")
