"""Default fits by this source and by a released one, from the same files to the report.

    git worktree add ../released 024b9b2
    python benchmarks/against_release.py ../released [tongji hourly small wide physionet2012]

The two run at the same time, with one core each. `hourly=4000` gives that shape so many patients, not 40,000.
All but Tongji and PhysioNet 2012 are simulated.
"""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tomli_w
from public_studies import public_study
from timing import one_thread, print_table, usage_of

SHAPES = ["tongji", "hourly", "small", "wide"]
CURRENT = Path(__file__).resolve().parents[1]


def export(shape: str, folder: Path) -> None:
    """Writes `risk.toml`, with only what both versions read."""
    import hourly_unit
    from risk_shapes import wide

    from decursus.simulate.measurements import hospital

    name, _, patients = shape.partition("=")
    folder.mkdir(parents=True, exist_ok=True)
    if name == "small":
        hospital(int(patients or 1000)).export(folder)
    elif name == "wide":
        site, sections = wide()
        site.export(folder, **sections)
    else:
        if name == "hourly":
            study = hourly_unit.export(folder, int(patients or 40_000))
        else:
            study = public_study({"tongji": "tongji-covid"}.get(name, name))
            study["validation"].pop("scores", None)
        (folder / "risk.toml").write_text(tomli_w.dumps(study))


def fit(source: Path, folder: Path, run: str) -> tuple[float, float, float]:
    """CPU seconds, peak GB and held-out AUROC."""
    command = [sys.executable, "-m", "decursus", "fit", folder / "risk.toml", "--out", folder / run]
    seconds, memory = usage_of([*command, "--jobs", "1"], os.environ | {"PYTHONPATH": str(source / "src")})
    results = json.loads((folder / run / "results.json").read_text("utf-8"))
    return seconds, memory, results["metrics"]["auroc"]["value"]


def both(released: Path, shape: str) -> tuple[object, ...]:
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        # Written by a child, since a process's peak memory starts from that of its parent.
        subprocess.run([sys.executable, __file__, "export", shape, folder], check=True)
        then, now = pool.map(fit, (released, CURRENT), [Path(folder)] * 2, ("released", "current"))
    return shape, then[0], now[0], now[0] / then[0], then[1], now[1], f"{then[2]:.4f}", f"{now[2]:.4f}"


def main() -> None:
    one_thread()
    if sys.argv[1] == "export":
        export(sys.argv[2], Path(sys.argv[3]).resolve())
        return
    released = Path(sys.argv[1]).resolve()
    both(released, "small=150")  # so that kernels are compiled
    header = ["Shape", "Released, CPU s", "Now", "Ratio", "Released, GB", "Now", "Released, AUROC", "Now"]
    print_table(header, (both(released, shape) for shape in sys.argv[2:] or SHAPES))


if __name__ == "__main__":
    main()
