"""Risk studies of shapes that nothing was tuned on. All are simulated.

    python benchmarks/risk_shapes.py [steps] [fits]

`steps` sets a training step beside PyHealth's, on one thread. `fits` times the commands.
"""

import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from timing import best_of, one_thread, print_table, run_measured

from decursus.simulate.measurements import hospital

MINUTES = 48 * 60


def with_noise(site, variables, records):
    """Each stay gains so many variables of noise, with so many records each in its first two days."""
    random, count = np.random.default_rng(0), site.stays.height * variables * records
    stays = site.stays[np.arange(count) // (variables * records)]
    noise = stays.select(
        "stay",
        charted=pl.col("admitted") + pl.duration(seconds=pl.Series(random.integers(0, 60 * MINUTES, count))),
        test="noise " + pl.Series(np.arange(count) // records % variables).cast(str),
        result=pl.Series(random.normal(size=count).round(2)),
    )
    return replace(site, measurements=pl.concat([site.measurements, noise]))


def wide():
    return with_noise(hospital(500), 292, 3), {"model": {"max_variables": 300}}


def long():
    return with_noise(hospital(250), 1, 5_000), {}


def every_visit():
    return hospital(500), {"prediction": {"at": "every visit"}}


# For each shape: the predictions in a step, and the rows of PyHealth's grid.
SHAPES = {
    "300 variables": (wide, 64, 48),
    "5,000 records in a series": (long, 8, 5_000),
    "A prediction at every visit": (every_visit, 512, 48),
}


def steps():
    one_thread()
    from concare_step import ours
    from pyhealth_peer import step_and_prediction

    import decursus as dc
    from decursus.learners.network.batching import Batcher
    from decursus.networks.kernels.workspace import computing

    for name, (make, count, grid) in SHAPES.items():
        site, sections = make()
        cohort = dc.Cohort.from_study(site.study(**sections))
        cohort, rows = cohort.take(cohort.labelled[:count]), np.arange(count)
        batcher = Batcher.fitted(cohort, rows, rich=True)
        with computing():
            own = [best_of(work, 10) for work in ours(cohort, batcher, "cpu", rows)]
            given = batcher.batch(cohort, rows), batcher.series.hours[0], cohort.labels
            peer = [best_of(work, 2) for work in step_and_prediction(*given, masks=True, steps=grid)]
        for job, we, they in zip(("step", "prediction"), own, peer, strict=True):
            yield name, job, we * 1e3, they * 1e3, they / we


def fits():
    for name in SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            # Written by a child, since a process's peak memory starts from that of its parent.
            subprocess.run([sys.executable, __file__, "export", name, folder], check=True)
            command, study, run = [sys.executable, "-m", "decursus"], f"{folder}/risk.toml", f"{folder}/run"
            fit = run_measured([*command, "fit", study, "--out", run])
            yield (
                name,
                *fit,
                *run_measured([*command, "predict", run, "--study", study, "--out", f"{run}.csv"]),
            )


def main():
    if sys.argv[1:2] == ["export"]:
        site, sections = SHAPES[sys.argv[2]][0]()
        site.export(Path(sys.argv[3]), **sections)
        return
    if "fits" in sys.argv or len(sys.argv) == 1:
        print_table(["Shape", "`fit` (s)", "Peak GB", "`predict` (s)", "Peak GB"], fits())
    if "steps" in sys.argv or len(sys.argv) == 1:
        print_table(["Shape", "Job", "Ours (ms)", "PyHealth (ms)", "Ratio"], steps())


if __name__ == "__main__":
    main()
