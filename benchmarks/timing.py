"""What every benchmark shares. Call `one_thread()` before importing numpy or anything built on it."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

PEERS = Path(__file__).resolve().parents[1] / ".peers"


def one_thread() -> None:
    """Holds this process and its children to one thread of arithmetic."""
    for pool in ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "NUMBA_NUM", "POLARS_MAX", "RAYON_NUM"):
        os.environ[f"{pool}_THREADS"] = "1"


def use_peers() -> None:
    """Finds peers installed with `pip install --target .peers`, after the project's own packages."""
    sys.path.append(str(PEERS))


def best_of(
    work: Callable[[], object], repeats: int = 5, clock: Callable[[], float] = time.perf_counter
) -> float:
    """Seconds for the quickest of several runs, so that warming up and other programs do not count."""
    seconds = []
    for _ in range(repeats):
        began = clock()
        work()
        seconds.append(clock() - began)
    return min(seconds)


def usage_of(
    command: Sequence[str | Path], environment: Mapping[str, str] | None = None
) -> tuple[float, float]:
    """Runs a command to its end: CPU seconds, and peak resident memory in GB."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if code := os.waitstatus_to_exitcode(status):
        raise subprocess.CalledProcessError(code, command)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def run_measured(command: Sequence[str]) -> tuple[float, float]:
    """Runs a command to its end: wall seconds, and peak resident memory in GB."""
    began = time.perf_counter()
    memory = usage_of(command)[1]
    return time.perf_counter() - began, memory


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints Markdown, each row as soon as it is known, with floats to three significant figures."""
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|", flush=True)
    for row in rows:
        cells = (f"{float(f'{cell:.3g}'):g}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
