"""What a run says of the patients who are in at one moment. `today` joins a risk run's and a stay run's."""

from dataclasses import dataclass, field

import polars as pl

from decursus.results.reasons import no_reasons
from decursus.study.now import Moment


@dataclass(frozen=True)
class Present:
    now: Moment
    table: pl.DataFrame  # id, days_so_far and the task's own columns, for each patient who is in
    gone: pl.Series  # the ids of the others in the same data
    reasons: pl.DataFrame = field(default_factory=no_reasons)  # the main ones
    # Points of each patient's course: id, name, days (from now; the past is negative) and value.
    course: pl.DataFrame = field(default_factory=pl.DataFrame)


# The lines of a course that are no measurement. A variable's name has no space in front.
RISK_LINE, STILL_IN_LINE = " risk", " still in"
