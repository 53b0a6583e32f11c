"""A Dask scheduler and its workers, as processes on loopback."""

import json
import socket
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from importlib.util import find_spec

import pytest

import decursus as dc
from decursus.notices import collecting, warn
from decursus.running import dask_connection as cluster
from decursus.running import jobs
from decursus.running.jobs import Runner
from decursus.simulate.admissions import planted_stays
from decursus.simulate.clinic import clinic
from decursus.simulate.measurements import hospital
from decursus.simulate.separate_tables import separate_tables

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
NETWORK = {"hidden": 8, "heads": 2, "members": 1, "epochs": 2, "device": "cpu"}


class Dask:
    def __init__(self, folder):
        self.folder, self.processes = folder, []

    def start(self, *arguments):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        self.processes.append(subprocess.Popen(command, cwd=self.folder, stderr=subprocess.DEVNULL))

    def start_scheduler(self):
        self.start("scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
        written, deadline = self.folder / "scheduler.json", time.monotonic() + 120
        while not (written.exists() and written.read_text().endswith("}")):
            assert time.monotonic() < deadline, "the scheduler did not start"
            time.sleep(0.1)
        self.address = json.loads(written.read_text())["address"]

    def workers(self, count):
        """Starts or kills workers until there are so many."""
        from distributed import Client

        while len(alive := [each for each in self.processes[1:] if each.poll() is None]) != count:
            if len(alive) > count:
                alive[0].kill()
                alive[0].wait()
            else:
                self.start("worker", self.address, "--nthreads", "1", "--no-nanny", "--local-directory", ".")
        with Client(self.address, set_as_default=False) as client:
            if count:
                client.wait_for_workers(count, 120)


@pytest.fixture(scope="module")
def dask(need, tmp_path_factory):
    need(find_spec("distributed"), "Dask")
    dask = Dask(tmp_path_factory.mktemp("dask"))
    try:
        dask.start_scheduler()
        yield dask
    finally:
        for process in dask.processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def risk_study():
    return hospital(300).study(model=NETWORK, validation={"folds": 2})


def without_times(comparison):
    return {
        name: {key: value for key, value in model.items() if not key.endswith("seconds")}
        for name, model in comparison.models.items()
    }


def censored_at_several_horizons():
    judged = {"leave_out": "site", "scores": ["marker"]}
    return clinic(300, competing=True).study(["2 years", "5 years"], model=NETWORK, validation=judged)


def points_score_from_one_row():
    study = hospital(300).study(model={"name": "score"}, validation={"folds": 2, "profile": "site"})
    return {key: value for key, value in study.items() if key not in ("measurements", "prediction")}


def stays():
    admissions = {"path": planted_stays(600, true=3, null=3, effect=0.5), "exclude": ["left"]}
    return {"task": "stay", "admissions": admissions, "outcome": {"length": "days"}}


def linked(stays_key):
    tables = separate_tables(200)
    stays = {"path": tables.admissions, "id": "hadm_id", "patient": "subject_id", "history": True}
    stays |= {"include": {"adults": "anchor_age >= 18"}}
    labs = {"path": tables.labevents, "id": "hadm_id", "time": "charttime"}
    labs |= {"variable": "label", "value": "valuenum", "join": [{"path": tables.d_labitems, "on": "itemid"}]}
    codes = {"path": tables.diagnoses_icd, "id": "hadm_id", "code": "icd_code", "known": "at discharge"}
    return {
        stays_key: stays | {"join": [{"path": tables.patients, "on": "subject_id"}]},
        "codes": [codes],
        "measurements": labs,
        "validation": {"folds": 2},
    }


def days_left_from_separate_tables():
    study = linked("admissions") | {"task": "stay", "model": {"name": "logistic", "members": 1}}
    study["admissions"]["columns"] = ["anchor_age"]
    return study | {"outcome": {"admitted": "admittime", "discharged": "dischtime"}}


def alerts_for_a_defined_outcome():
    study = linked("subjects") | {"task": "risk", "model": {"name": "trees", "members": 2}}
    study["subjects"] |= {"start": "admittime", "baseline": ["anchor_age"]}
    doubling = {
        "variable": "Creatinine",
        "when": "value >= 2 * first",
        "time": "dischtime",
        "within": "2 days",
    }
    schedule = {"prediction": {"at": "every 12 hours"}, "alerts": {"threshold": 0.1}}
    return study | schedule | {"outcome": doubling, "validation": {"test": 0.3}}


@pytest.mark.parametrize(
    "study",
    [
        censored_at_several_horizons,
        points_score_from_one_row,
        stays,
        days_left_from_separate_tables,
        alerts_for_a_defined_outcome,
    ],
)
def test_a_fit_has_the_figures_of_a_local_one(dask, study):
    dask.workers(2)
    assert dc.fit(study(), cluster=dask.address).results == dc.fit(study(), jobs=1).results


def test_a_warning_on_a_worker_is_collected(dask):
    dask.workers(2)
    with Runner(cluster=dask.address) as runner, collecting() as said, pytest.warns(dc.DataWarning):
        runner.map(warn, [("one",), ("two",)], "")
    assert said.warnings == ["one", "two"]


def test_a_comparison_outlives_a_killed_worker(dask, risk_study, tmp_path, monkeypatch):
    local = dc.compare(risk_study, models="concare,mca-rnn,logistic", jobs=1)
    kept, write = [], jobs._write

    def write_then_kill(path, *result):
        write(path, *result)
        kept.append(path)
        if len(kept) == 1:
            dask.workers(1)

    dask.workers(2)
    monkeypatch.setattr(jobs, "_write", write_then_kill)
    remote = dc.compare(risk_study, tmp_path / "out", models="concare,mca-rnn,logistic", cluster=dask.address)
    assert without_times(remote) == without_times(local)
    assert len(kept) == 4 + 6  # each trial and fit, on this side's disk


def test_data_is_sent_once_and_again_if_every_copy_is_lost(dask):
    sendings = []

    @dataclass(frozen=True)
    class Data:
        def __reduce__(self):
            sendings.append(1)
            return int, (100,)

    def add(base, number, seconds):
        time.sleep(seconds)
        return base + number

    dask.workers(1)
    data, replacing = Data(), threading.Timer(0.5, lambda: (dask.workers(0), dask.workers(1)))
    with Runner(cluster=dask.address) as runner:
        for _ in range(2):
            assert runner.map(add, [(1, 0), (2, 0)], "", [data]) == [101, 102]
        assert len(sendings) == 1
        replacing.start()
        assert runner.map(add, [(1, 1), (2, 1)], "", [data]) == [101, 102]
    replacing.join()
    assert len(sendings) == 2


def test_a_fault_in_a_job_reaches_the_caller(dask):
    def refuse():
        raise dc.InputError("too few events")

    dask.workers(1)
    with pytest.raises(dc.InputError, match="too few events"), Runner(cluster=dask.address) as runner:
        runner.map(refuse, [()], "")


def test_an_address_without_a_scheduler_is_named(dask, monkeypatch):
    monkeypatch.setattr(cluster, "_SECONDS_TO_CONNECT", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(dc.InputError, match="No Dask scheduler answers"):
            Runner(cluster=f"tcp://127.0.0.1:{silent.getsockname()[1]}")
