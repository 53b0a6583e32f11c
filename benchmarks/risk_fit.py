"""A whole default fit on PhysioNet 2012, from files to report, beside one epoch of PyHealth's ConCare.

    python benchmarks/risk_fit.py [scale]

PyHealth's epoch is over the same 6,800 training patients, 256 a step, on one thread with its grid prebuilt.
`scale` instead times one network's epoch on simulated hospitals of two sizes.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import tomli_w
import torch
from public_studies import public_study
from pyhealth_peer import step_and_prediction
from timing import best_of, print_table, run_measured

import decursus as dc
from decursus.learners.ensemble import make_model
from decursus.learners.network.batching import Batcher
from decursus.running.jobs import Runner
from decursus.simulate.measurements import hospital
from decursus.study.schema import ModelSettings

TRAINING_PATIENTS = 6_800


def fits():
    study = public_study("physionet2012")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "study.toml").write_text(tomli_w.dumps(study))
        command = [
            sys.executable,
            "-m",
            "decursus",
            "fit",
            f"{folder}/study.toml",
            "--out",
            f"{folder}/run",
            "--force",
        ]
        measured = {cores: run_measured([*command, "--jobs", str(cores)]) for cores in (2, 1)}
    torch.set_num_threads(1)
    cohort, rows = dc.Cohort.from_study(study), np.arange(256)
    batcher = Batcher.fitted(cohort, rows, rich=False)
    step, _ = step_and_prediction(
        batcher.batch(cohort, rows), batcher.series.hours[0], cohort.labels[rows], True
    )
    epoch = best_of(step) * TRAINING_PATIENTS / len(rows)
    for cores, (seconds, memory) in measured.items():
        yield cores, seconds, memory, epoch, seconds / epoch


def epochs():
    for patients in (100, 10_000, 100_000):
        cohort = dc.Cohort.from_study(hospital(patients).study())
        model = make_model(ModelSettings(name="concare-net", members=1, epochs=1))
        yield patients, best_of(lambda: model.fit(cohort, cohort.labelled, 0, Runner(1)), 1)  # noqa: B023


if "scale" in sys.argv:
    print_table(["Simulated patients", "Seconds"], list(epochs())[1:])  # the first only loads the kernels
else:
    print_table(["Cores", "Fit (s)", "Peak GB", "PyHealth epoch (s)", "Fit, in PyHealth epochs"], fits())
