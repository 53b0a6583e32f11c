"""A simulated intensive care unit, in the files and the shape of PhysioNet 2019. No real patient is in it.

A stay lasts about 38 hours and has a row for each: seven vital signs, mostly there, and 27 tests, mostly not.
In 7% sepsis comes on over the last day, which moves six of them and has more tests ordered.
"""

import io
import tarfile
from pathlib import Path

import numpy as np
import polars as pl
from scipy.signal import lfilter

MEASURED = np.array([0.9, 0.87, 0.34, 0.85, 0.88, 0.69, 0.85, *np.geomspace(0.01, 0.17, 27)])  # of hours
MOVED = {0: 1.0, 2: 1.2, 4: -0.7, 6: 0.8, 30: 1.2, 33: 1.0}  # at the onset, in standard deviations
LABELLED_HOURS = 9


def stay(random: np.random.Generator) -> pl.DataFrame:
    hours, age = int(np.clip(random.lognormal(3.53, 0.5), 8, 336)), np.clip(random.normal(62, 16), 18, 100)
    is_septic, left = random.random() < 0.073 * age / 62, np.arange(hours)[::-1]
    onset = is_septic * random.uniform(0, 2) * np.exp(-left / 12)
    scores = lfilter([0.35], [1, -0.85], random.normal(size=(hours, len(MEASURED))), axis=0)
    scores += random.normal(0, 0.7, len(MEASURED))
    scores[:, list(MOVED)] += np.outer(onset, list(MOVED.values()))
    values = (50 + 10 * scores).round(1)
    values[random.random(values.shape) > np.outer(1 + onset / 3, MEASURED)] = np.nan
    unit = float(random.random() < 0.5)
    return pl.DataFrame(values, [f"Variable{number}" for number in range(len(MEASURED))]).with_columns(
        Age=round(age),
        Gender=random.integers(2),
        Unit1=unit,
        Unit2=1 - unit,
        HospAdmTime=-round(random.exponential(50), 2),
        ICULOS=np.arange(1, hours + 1),
        SepsisLabel=(is_septic & (left < LABELLED_HOURS)).astype(int),
    )


def export(folder: Path, patients: int) -> dict:
    """Writes the archive, and returns its study."""
    random, path = np.random.default_rng(0), folder / "training_setA.tar.gz"
    with tarfile.open(path, "w:gz", compresslevel=1) as archive:
        for number in range(patients):
            text = stay(random).write_csv(separator="|").encode()
            member = tarfile.TarInfo(f"training_setA/p{number:06}.psv")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text))
    return {"task": "risk", "simulated": True, "data": {"format": "physionet2019", "path": str(path)}}
