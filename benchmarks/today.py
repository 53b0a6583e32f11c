"""CPU time of `today` with its page, beside `predict`, for 1,000 ICU stays and the default model.

    python benchmarks/today.py

It also checks the quick choice of reasons against asking the whole model about every input.
"""

import logging
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from public_studies import public_study
from timing import best_of, print_table

import decursus as dc
from decursus.risk.explain.reasons import every_reason

TRAINING, PATIENTS, HOURS, AT_RISK = 2_500, 1_000, 48, 100


def exports(folder):
    """PhysioNet 2012 as a hospital would export it: files to fit on, and files of other patients."""
    cohort = dc.Cohort.from_study(public_study("physionet2012"))
    subjects, variables = np.divmod(cohort.series_of_records(), len(cohort.variables))
    records = {
        "hour": cohort.times,
        "test": pl.Series(cohort.variables).gather(variables),
        "value": cohort.values,
    }
    baseline = dict(zip(cohort.baseline_names, cohort.baseline.T, strict=True))
    tables = {
        "measurements": pl.DataFrame({"id": subjects} | records),
        "subjects": pl.DataFrame({"id": cohort.point_subjects, "died": cohort.labels.astype(int)} | baseline),
    }
    for part, rows in (("old", pl.col("id") < TRAINING), ("new", pl.col("id") >= len(cohort) - PATIENTS)):
        for name, table in tables.items():
            table.filter(rows).fill_nan(None).write_csv(folder / f"{part}-{name}.csv")
        yield {name: str(folder / f"{part}-{name}.csv") for name in tables}


def measured(folder):
    old, new = exports(folder)
    columns = {"id": "id", "time": "hour", "variable": "test", "value": "value"}
    study = {
        "task": "risk",
        "time_unit": "hours",
        "measurements": {"path": old["measurements"]} | columns,
        "subjects": {"path": old["subjects"], "exclude": []},
        "outcome": {"column": "died"},
        "prediction": {"at": f"{HOURS} hours"},
        "validation": {"test": 0},
    }
    run, options = dc.fit(study, jobs=1), {"now": HOURS, "force": True} | new
    predict, today = (
        best_of(work, 3, time.process_time)
        for work in (
            lambda: run.predict(**options, out=folder / "risks.csv"),
            lambda: dc.today(run, **options, out=folder / "today.html"),
        )
    )
    highest = dc.today(run, **options).table.head(AT_RISK)
    data = run.predictor.data(run.study_for(**new), now=HOURS, at_now=True)
    rows = np.flatnonzero(np.isin(data.cohort.ids[data.cohort.point_subjects], highest["id"].to_list()))
    every = every_reason(run.predictor.model, data, rows)
    largest = dict(every.sort("effect").unique("id", keep="last")["id", "name"].rows())
    found = np.mean([largest[id] in (reasons or "") for id, reasons in highest["id", "reasons"].rows()])
    return predict, today, today / predict, found


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.getLogger("decursus").setLevel(logging.WARNING)
    with tempfile.TemporaryDirectory() as temporary:
        header = ["predict, s", "today, s", "Ratio", f"Largest effect among the reasons, top {AT_RISK}"]
        print_table(header, [measured(Path(temporary))])
