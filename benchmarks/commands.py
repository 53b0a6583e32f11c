"""Each command from start to end, beside `python -c "import torch"`, with default settings on simulated data.

    python benchmarks/commands.py [risk] [stay] [course]

Risk is fitted on 1,000 patients and applied to 100 others. Stays are 6,000 admissions, and courses (stays
with measurements) are 1,000. A command runs once to warm the caches, and a short one counts its best of five.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from timing import print_table, run_measured

# Written by a child, since a process's peak memory starts from that of its parent.
EXPORT = """
import datetime, pathlib, sys, tomli_w
from decursus.simulate import admissions, courses, measurements
folder = pathlib.Path(sys.argv[1])
for task in ("stay", "course"):
    (folder / task).mkdir()
measurements.hospital(1000).export(folder / "risk")
measurements.hospital(100, seed=1, first_patient=1000).export(folder / "risk" / "new")
admissions.export(folder / "stay")
study = courses.courses(1000, days=120).study()
for section in ("admissions", "measurements"):
    study[section]["path"].write_csv(folder / "course" / f"{section}.csv", datetime_format="%Y-%m-%d %H:%M")
    study[section]["path"] = f"{section}.csv"
(folder / "course" / "course.toml").write_text(tomli_w.dumps(study))
print(courses.FIRST_DAY + datetime.timedelta(110), admissions.EXPORTED, sep="\\n")
"""
TORCH = [sys.executable, "-c", "import torch"]
DECURSUS = [sys.executable, "-m", "decursus"]
COMPARED = {"risk": "trees,logistic", "stay": "tuned,cox", "course": "trees,logistic"}


def commands(task, folder, now):
    """Each one's arguments, made once those before it have run."""
    study, run, table = folder / f"{task}.toml", folder / "run", folder / "out.csv"
    new = folder / "new" / "risk.toml" if task == "risk" else study
    applied, at = [run, "--study", new, "--force", "--out"], ["--now", now] if now else []
    kind = "risk" if task == "risk" else "stay"
    yield "init", *sorted(folder.glob("*.csv")), "--task", kind, "--out", folder / "draft.toml", "--force"
    yield "check", study
    yield "fit", study, "--out", run, "--force"
    yield "predict", *applied, table
    patient = table.read_text("utf-8-sig").splitlines()[1].split(",")[0]
    yield "explain", *applied, folder / "patient.html", "--id", patient
    yield "today", *applied, folder / "today.html", *at
    if task != "risk":
        yield "beds", *applied, table, *at
    yield "validate", run, study, "--out", folder / "validated", "--force"
    yield "compare", study, "--out", folder / "compared", "--force", "--models", COMPARED[task]


def timed(command, repeats):
    """Each run is followed by an import of torch, so that both meet the same machine."""
    run_measured(command)
    own, torch = zip(*((run_measured(command), run_measured(TORCH)) for _ in range(repeats)), strict=True)
    return *min(own), min(own)[0] / min(torch)[0]


def rows(folder, tasks):
    exported = subprocess.check_output([sys.executable, "-c", EXPORT, folder], text=True)
    nows = dict(zip(("course", "stay"), exported.splitlines(), strict=True))
    yield "`import torch`", *timed(TORCH, 5)
    yield "`--help`", *timed([*DECURSUS, "--help"], 5)
    for task in tasks:
        for name, *arguments in commands(task, folder / task, nows.get(task)):
            repeats = 1 if name in ("fit", "compare") else 5
            yield f"`{name}`, {task}", *timed([*DECURSUS, name, *arguments], repeats)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        header = ["Command", "Seconds", "Peak GB", "Of `import torch`"]
        print_table(header, rows(Path(temporary), sys.argv[1:] or COMPARED))
