"""Runs the timings of docs/speed.md, one after another. It needs idle cores and most of an hour.

make peers && DECURSUS_DATA=... python benchmarks/speed.py
"""

import subprocess
import sys
from pathlib import Path

PARTS = (
    "commands.py", "concare_step.py", "risk_fit.py", "risk_fit.py scale", "risk_shapes.py", "cox.py --step",
    "phylogram.py", "stay_scale.py", "reading.py", "cohorts.py one fit", "compiling.py",
    "growth.py", "risk_curves.py support2",
)  # fmt: skip

for part in PARTS:
    script, *arguments = part.split()
    print(f"\n`{part}`\n", flush=True)
    subprocess.run([sys.executable, Path(__file__).with_name(script), *arguments], check=True)
