"""Ten million measurements and a million conditions of a simulated hospital, from OMOP's CSV to a cohort.

python benchmarks/omop.py
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from timing import print_table, run_measured

from decursus.simulate.measurements import hospital
from decursus.simulate.omop import as_omop, write_omop

PARTS, PATIENTS, CONDITIONS = 10, 11_600, 100_000  # the last two are of each part
CHECK = (
    "import sys, decursus as dc; dc.check({'task': 'risk', 'data': {'format': 'omop', 'path': sys.argv[1]}})"
)


def write(folder):
    random, counts = np.random.default_rng(0), {"measurement": 0, "condition_occurrence": 0}
    for part in range(PARTS):
        tables = as_omop(hospital(PATIENTS, seed=part, first_patient=part * PATIENTS))
        visits = tables["visit_occurrence"].sample(CONDITIONS, with_replacement=True, seed=part)
        tables["condition_occurrence"] = visits.select(
            "visit_occurrence_id",
            "person_id",
            condition_start_date="visit_start_date",
            condition_concept_id=pl.Series(random.zipf(1.2, CONDITIONS) % 10_000 + 300_000),
        )
        write_omop(tables, folder / "part")
        for name in tables:
            header, _, rows = (folder / "part" / f"{name}.csv").read_bytes().partition(b"\n")
            (folder / "part" / f"{name}.csv").unlink()
            with (folder / f"{name}.csv").open("ab") as whole:
                whole.write(rows if part else header + b"\n" + rows)
        counts = {name: count + tables[name].height for name, count in counts.items()}
    print(counts)


if __name__ == "__main__":
    if sys.argv[1:]:
        write(Path(sys.argv[1]))
    else:
        with tempfile.TemporaryDirectory() as folder:
            # A child starts with its parent's peak memory, so the parent must stay small.
            subprocess.run([sys.executable, __file__, folder], check=True)
            figures = run_measured([sys.executable, "-c", CHECK, folder])
            print_table(["OMOP in CSV", "Seconds", "Peak GB"], [["to a cohort", *figures]])
