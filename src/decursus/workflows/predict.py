"""`decursus predict`: a run's model on new data."""

from pathlib import Path

import polars as pl

from decursus.errors import InputError
from decursus.store.folder import Destination, whole_file
from decursus.study.load import data_tables, keys_of
from decursus.study.schema import Study
from decursus.tables.write import check_output
from decursus.tasks.catalogue import task_of
from decursus.tasks.protocol import Now


def predict(predictor: object, study: Study, now: Now, out: Destination | None, force: bool) -> pl.DataFrame:
    task = task_of(study)
    if out is None:
        return task.predict(predictor, study, now, None)
    check_output(Path(out))
    for table in data_tables(keys_of(study)):
        if isinstance(path := table.get("path"), str) and Path(path).resolve() == Path(out).resolve():
            raise InputError(f"{out} is the data to be scored. Give --out another name.")
    with whole_file(out, force) as draft:
        return task.predict(predictor, study, now, draft)
