"""`decursus predict`: a run's model on new data."""

import polars as pl

from decursus.store.folder import Destination
from decursus.study.now import Now
from decursus.study.schema import Study
from decursus.tasks.catalogue import task_of
from decursus.workflows.output import output


def predict(predictor: object, study: Study, now: Now, out: Destination | None, force: bool) -> pl.DataFrame:
    with output(out, force, [study]) as draft:
        return task_of(study).predict(predictor, study, now, draft)
