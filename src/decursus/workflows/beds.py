"""`decursus beds`: how many beds will be occupied in the days to come."""

from typing import Any

import polars as pl

from decursus.errors import InputError
from decursus.store.folder import Destination
from decursus.study.now import Now
from decursus.tables.write import write_table
from decursus.tasks.catalogue import task_of
from decursus.tasks.protocol import ForecastsBeds
from decursus.workflows.output import output
from decursus.workflows.present import accept_as_now
from decursus.workflows.run import Run, opened


def beds(
    run: Run | Destination,
    admissions: Any = None,
    *,
    now: Now = None,
    days: int = 14,
    by: str | None = None,
    out: Destination | None = None,
    force: bool = False,
    **data: Any,
) -> pl.DataFrame:
    """Occupied beds at the end of each day from tomorrow.

    `admissions` holds current and recent stays. Any other `data` is as for `predict`.

    >>> import decursus as dc
    >>> from decursus.simulate.ward import acute_hospital
    >>> stays = acute_hospital(weeks=12, daily=10)  # simulated
    >>> table, dates = {"path": stays, "columns": ["ward"]}, {key: key for key in ("admitted", "discharged")}
    >>> run = dc.fit({"task": "stay", "admissions": table, "outcome": dates}, jobs=1)
    >>> dc.beds(run, stays, now="2021-03-01 08:00", days=7).columns
    ['date', 'expected', 'low', 'high', 'of_current']
    """
    run = opened(run)
    task = task_of(run.study)
    if not isinstance(task, ForecastsBeds):
        raise InputError("`beds` needs to know how long patients stay. Give a stay run, not a risk run.")
    new = run.study_for(admissions=admissions, **data)
    with output(out, force, [new]) as draft:
        ward = task.ward(run.predictor, new, now)
        if now is None:
            accept_as_now(ward.census.now)
        table = ward.beds(days, by)
        if draft is not None:
            write_table(table, draft)
    return table
