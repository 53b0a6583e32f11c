"""A stay study's `history`, [[codes]] and `include`."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from decursus.columns.leaks.findings import Cause
from decursus.columns.leaks.stay import screen_columns
from decursus.linked.added_columns import is_added
from decursus.linked.links import Links
from decursus.linked.timeline import StayColumns
from decursus.stay.data.outcomes import StayEndings
from decursus.study.schema import StayStudy
from decursus.tables.rows import Rows


def link_admissions(table: Rows, study: StayStudy, is_fitted: bool) -> Links:
    settings, outcome = study.admissions, study.outcome
    columns = StayColumns(
        "admissions",
        settings.id,
        settings.patient,
        admitted=outcome.admitted,
        start=outcome.admitted,
        discharged=outcome.discharged,
        length=outcome.length,
        time_unit=study.time_unit,
    )
    return Links(table, columns, settings, study.codes, is_fitted, accepted=study.accept_shift)


def of_the_table(names: Sequence[str], study: StayStudy) -> list[str]:
    return [name for name in names if not is_added(name, study.admissions, study.codes)]


def require_conditions_at_admission(links: Links, study: StayStudy, outcomes: StayEndings) -> None:
    """Refuses an `include` condition on a column that leaks.

    The column is judged on every stay, since it may no longer vary among those that the condition keeps.
    """
    rows = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(outcomes.days)))
    days, died = outcomes.days[rows], outcomes.died[rows]
    admitted = None if outcomes.admitted is None else outcomes.admitted.gather(rows)

    def why_late(column: pl.Series) -> str | None:
        sample = column.gather(rows).to_frame()
        found = screen_columns(sample, days, ~died & ~outcomes.censored[rows], died, admitted).findings
        finding = found.get(column.name)
        return finding.clause if finding and finding.cause in Cause.known_later() else None

    outcome = study.outcome
    ending = [name for name in (outcome.length, outcome.discharged, outcome.status) if name]
    links.inclusion.require_known_in_time(ending, [outcome.admitted], why_late)
