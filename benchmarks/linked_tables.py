"""CPU time and peak memory of linking a million simulated codes to 100,000 stays.

python benchmarks/linked_tables.py FOLDER write; then the same with stay, risk and plain (stay, unlinked).
"""

import resource
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl

import decursus as dc
from decursus.simulate.separate_tables import separate_tables

CODES = 1_000_000


def write(folder: Path) -> None:
    tables, rng = separate_tables(44_000), np.random.default_rng(0)
    count = CODES - tables.diagnoses_icd.height
    numbers = rng.permutation(26_000)[(26_000 * rng.random(count) ** 4).astype(int)]
    others = tables.admissions[rng.integers(0, tables.admissions.height, count)].select(
        "subject_id",
        "hadm_id",
        seq_num=9,
        icd_code=pl.Series([f"{chr(65 + one // 1_000)}{one % 1_000:03}" for one in numbers]),
        icd_version=10,
    )
    folder.mkdir(parents=True, exist_ok=True)
    pl.concat([tables.diagnoses_icd, others], how="vertical_relaxed").write_csv(folder / "diagnoses.csv")
    tables.admissions.write_csv(folder / "admissions.csv")
    tables.patients.write_csv(folder / "patients.csv")
    for task in ("stay", "risk"):
        dc.init(folder, task, folder / f"{task}.toml", force=True)
    dc.init(folder / "admissions.csv", "stay", folder / "plain.toml", force=True)


if __name__ == "__main__":
    folder, step, began = Path(sys.argv[1]), sys.argv[2], time.process_time()
    if step == "write":
        write(folder)
    else:
        dc.check(folder / f"{step}.toml")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10
    print(f"{step}: {time.process_time() - began:.1f} CPU s, {peak:,.0f} MB")
