import os
import resource
import signal
import subprocess
import sys
import time

import polars as pl
import pytest
from small_studies import files, ward

import decursus as dc
from decursus.cli import main

LABS, STAYS = ward()


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line):
        with pytest.raises(SystemExit) as stopped:
            main(line.split())
        return stopped.value.code, *capsys.readouterr()

    return run


def in_new_process(code, folder, **options):
    return subprocess.run([sys.executable, "-c", code], cwd=folder, text=True, capture_output=True, **options)


def test_results_go_to_stdout_and_notices_to_stderr_as_plain_text(command, tmp_path):
    odd = "[/bold]\x1b[2J:smile:"
    files(tmp_path, LABS, STAYS.with_columns(pl.lit(1).alias(odd)), subjects={"baseline": ["age", odd]})
    code, out, err = command("check study.toml")
    assert code == 0 and "[/bold] [2J:smile:" in out and "Notice: `[/bold] [2J:smile:` is left out" in err
    assert ["died", "event", "30"] in [line.split() for line in out.splitlines()]
    assert "Notice" not in out and "\x1b" not in out + err


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"measurements": {"path": "lab.csv"}}, "lab.csv"),
        ({"measurements": {"time": "hours"}}, "Did you mean `hour`"),
        ({"validation": {"fold": 5}}, "Did you mean `folds`"),
        ({"model": {"name": "concare", "hidden": 10, "heads": 4}}, "must divide"),
    ],
)
def test_faulty_input_exits_2_and_leaves_nothing(command, tmp_path, changes, message):
    files(tmp_path, LABS, STAYS, **changes)
    before = set(tmp_path.iterdir())
    code, out, err = command("fit study.toml --out runs/first")
    assert (code, out) == (2, "") and message in err and len(err.splitlines()) <= 3
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize(
    "line", ["", "fit study.toml", "check a --jobs 0", "predict nowhere --out a.csv", "frobnicate"]
)
def test_a_wrong_command_line_exits_2(command, line):
    assert command(line)[0] == 2


def test_help_and_check_import_only_what_they_need(tmp_path):
    files(tmp_path, LABS, STAYS)
    code = """
import sys
from contextlib import suppress
from decursus.cli import main
with suppress(SystemExit): main(["--help"])
assert not {"numpy", "polars", "pydantic", "rich"} & sys.modules.keys()
with suppress(SystemExit): main(["--jobs", "1", "check", "study.toml"])
assert not {"torch", "numba", "sklearn", "altair", "lightgbm"} & sys.modules.keys()
assert sys.modules["polars"].thread_pool_size() == 1
"""
    done = in_new_process(code, tmp_path)
    assert done.returncode == 0 and "Heart Rate" in done.stdout, done.stderr


def test_every_local_command_works_without_opening_a_socket(tmp_path):
    small = {"name": "concare", "hidden": 8, "members": 1, "epochs": 1}
    files(
        tmp_path,
        LABS,
        STAYS,
        measurements={"query": "select * from data"},
        model=small,
        validation={"test": 0.3},
    )
    code = """
import os, sys
from decursus.cli import main
def watch(event, _):
    if event.startswith("socket.") and event != "socket.gethostname":
        os._exit(7)
sys.addaudithook(watch)
for line in [
    "init labs.csv stays.csv --task risk --out draft.toml",
    "check study.toml",
    "fit study.toml --out run",
    "predict run --study study.toml --out risks.csv",
    "explain run --study study.toml --id s001 --out page.html",
    "validate run study.toml --out elsewhere --recalibrate recalibrated",
]:
    try:
        main(line.split())
    except SystemExit as stopped:
        assert stopped.code == 0, line
"""
    done = in_new_process(code, tmp_path)
    assert done.returncode == 0, done.stderr
    assert all(
        (tmp_path / name).exists() for name in ("page.html", "elsewhere/report.html", "recalibrated/model")
    )


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_full_disk_exits_2_and_spares_the_earlier_run(tmp_path):
    run = dc.fit(files(tmp_path, LABS, STAYS), tmp_path / "run").folder
    before = snapshot(run)
    done = in_new_process(
        "from decursus.cli import main; main('fit study.toml --out run --force'.split())",
        tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000)),
    )
    assert done.returncode == 2 and "Cannot write" in done.stderr and "Traceback" not in done.stderr
    assert snapshot(run) == before


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_fit_spares_the_earlier_run(tmp_path, stop):
    run = dc.fit(files(tmp_path, LABS, STAYS), tmp_path / "run").folder
    before = snapshot(run)
    files(tmp_path, LABS, STAYS, validation={"test": None, "folds": 20}, model={"members": 100})
    line = [sys.executable, "-m", "decursus", "fit", "study.toml", "--out", "run", "--force"]
    # A shell's background jobs inherit an ignored SIGINT.
    restored = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(line, cwd=tmp_path, stderr=subprocess.PIPE, text=True, **restored) as fit:
        while fit.poll() is None and not any(tmp_path.glob("run.partial/jobs/**/*.safetensors")):
            time.sleep(0.05)
        os.kill(fit.pid, stop)
        said = fit.communicate()[1]
    assert fit.returncode == (130 if stop == signal.SIGINT else -stop) and "Traceback" not in said
    assert snapshot(run) == before


def test_demo_writes_both_studies_and_spares_the_users_files(command, tmp_path, monkeypatch):
    from decursus.simulate.measurements import hospital
    from decursus.workflows import demo

    fitted = []
    monkeypatch.setattr(demo, "hospital", lambda _: hospital(100))
    monkeypatch.setattr(demo, "fit", lambda study, out, **_: fitted.append((dc.check(study), out.name)))
    monkeypatch.setattr(demo, "today", lambda *_, **__: None)
    (tmp_path / "here").mkdir()
    (tmp_path / "here/stays.csv").write_text("mine")
    assert command("demo here")[0] == 2 and len(list((tmp_path / "here").iterdir())) == 1
    code, out, _ = command("demo")
    assert code == 0 and "demo/stay/report.html" in out and out.endswith("demo/today.html\n")
    assert [name for _, name in fitted] == ["risk", "stay", "ward"]
