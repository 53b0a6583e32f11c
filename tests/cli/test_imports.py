"""Applying a run loads none of the libraries that only fitting needs. Each would double the wait."""

import subprocess
import sys
from datetime import timedelta

import pytest

import decursus as dc
from decursus.simulate import courses
from decursus.simulate.measurements import hospital

pytestmark = pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")

SMALL = {"model": {"hidden": 8, "members": 1, "epochs": 1}, "validation": {"test": 0}}
FOR_FITTING = {
    "torch",
    "lightgbm",
    "sklearn",
    "pandas",
    "duckdb",
    "scipy.stats",
    "scipy.optimize",
    "scipy.linalg",
}
COMMANDS = """
import sys
from decursus.cli import main
for line in sys.argv[1:]:
    try:
        main(line.split())
    except SystemExit as stopped:
        assert stopped.code == 0, line
print(*sys.modules)
"""


def loaded_by(lines, folder):
    """The second time, since numba imports more to compile a kernel than to load it."""
    for _ in range(2):
        done = subprocess.run(
            [sys.executable, "-c", COMMANDS, *lines], cwd=folder, text=True, capture_output=True
        )
        assert done.returncode == 0, done.stderr
        if "Compiling" not in done.stderr:
            break
    return set(done.stdout.splitlines()[-1].split())


def applying(new, patient):
    given = f"run {new} --force --out"
    return [
        f"predict {given} out.csv",
        f"explain {given} page.html --id {patient}",
        f"today {given} today.html",
    ]


def test_the_default_risk_model(tmp_path):
    patients = hospital(150)
    run = dc.fit(patients.export(tmp_path, **SMALL), tmp_path / "run", jobs=1)
    assert run.study.model.name == "concare"
    patient = run.predict(patients.measurements, patients.stays)["id"][0]
    loaded = loaded_by(applying("--study risk.toml", patient), tmp_path)
    assert "decursus.learners.network.learner" in loaded and FOR_FITTING & loaded == set()


@pytest.mark.parametrize("with_measurements", [True, False])
def test_the_default_stay_models(tmp_path, with_measurements):
    stays = courses.courses(200, days=70)
    study, new = stays.study(**SMALL), "--admissions admissions.csv"
    stays.admissions.write_csv(tmp_path / "admissions.csv")
    if with_measurements:
        stays.measurements.write_csv(tmp_path / "measurements.csv")
        new += " --measurements measurements.csv"
    else:
        study = {key: study[key] for key in study.keys() - {"measurements", "prediction", "model"}}
    dc.fit(study, tmp_path / "run", jobs=1)
    now = f"--now {courses.FIRST_DAY + timedelta(65):%Y-%m-%dT%H:%M}"
    predict, explain, today = applying(new, patient=0)
    loaded = loaded_by([predict, explain, f"{today} {now}", f"beds run {new} {now} --out -"], tmp_path)
    assert "decursus.stay.beds.forecast" in loaded and FOR_FITTING & loaded == set()
