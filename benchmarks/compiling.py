"""Processor seconds that numba spends compiling in each task's first fit, with an empty cache.

To compare with another version, name its `src` folder: `python benchmarks/compiling.py ../release/src`.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import one_thread, print_table

# Each fit has a process of its own, since the tasks share some kernels.
FIT = """
import collections, json, pathlib, sys, time
from numba.core import event
import decursus as dc
from decursus.simulate import admissions, measurements

seconds, began = collections.Counter(), []

class Timer(event.Listener):
    "Times numba's lock, which it holds for all that it does. A kernel's time includes its helpers'."

    def on_start(self, started):
        began.append(time.thread_time())

    def on_end(self, ended):
        spent = time.thread_time() - began.pop()
        if not began:
            seconds[Last.module] += spent

class Last(event.Listener):
    module = "numba"

    def on_start(self, started):
        pass

    def on_end(self, ended):
        Last.module = ended.data["dispatcher"].py_func.__module__.removeprefix("decursus.")

event.register("numba:compiler_lock", Timer())
event.register("numba:compile", Last())
if sys.argv[1] == "risk":
    study = measurements.hospital(200).study(model={"members": 1, "epochs": 1}, validation={"test": 0.3})
else:
    study = admissions.export(pathlib.Path(sys.argv[2]))
dc.fit(study, jobs=1)
print(json.dumps(seconds.most_common()))
"""


def compiling(task, source):
    with tempfile.TemporaryDirectory() as folder:
        settings = os.environ | {"NUMBA_CACHE_DIR": folder, "PYTHONPATH": str(source)}
        return dict(
            json.loads(subprocess.check_output([sys.executable, "-c", FIT, task, folder], env=settings))
        )


def row(task):
    seconds = compiling(task, Path(__file__).parents[1] / "src")
    total = sum(seconds.values())
    others = [sum(compiling(task, source).values()) for source in sys.argv[1:2]]
    slowest = ", ".join(f"{name} {spent:.1f}" for name, spent in list(seconds.items())[:5])
    return task, total, *(figure for other in others for figure in (other, total / other)), slowest


one_thread()
beside = ["The other, s", "Ratio"] if sys.argv[1:] else []
print_table(["Fit", "Compiling, s", *beside, "Slowest modules"], map(row, ("risk", "stay")))
