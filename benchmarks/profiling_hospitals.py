"""How often a profile flags equal hospitals, and finds a worse one, in whole fits on simulated patients.

    python benchmarks/profiling_hospitals.py

The first hospital is worse, and the second only has sicker patients.
"""

import logging
import warnings

import numpy as np
import polars as pl
from scipy.special import expit
from timing import print_table

import decursus as dc

PATIENTS_EACH, WORSE, HOSPITALS_IN_ALL, DIAGNOSES = 400, 1.5, 480, 30
# Hospitals, the spread of the others, and whether wards and home districts hint at the hospital
CASES = ((8, 0, False), (8, 0, True), (40, 0, False), (8, 0.1, False), (40, 0.1, False))


def patients(random, hospitals, spread):
    count = hospitals * PATIENTS_EACH
    hospital = random.integers(hospitals, size=count)
    is_sicker = hospital == 1
    severity, age = random.normal(0.6 * is_sicker), random.normal(62 + 6 * is_sicker, 14)
    diagnosis = np.maximum(*random.integers(DIAGNOSES, size=(2, count)) * [[True] * count, is_sicker])
    illness = 0.6 * severity + 0.02 * (age - 62) + 0.01 * severity * (age - 62) + diagnosis / DIAGNOSES - 0.5
    factor = np.append(WORSE, random.lognormal(0, spread, hospitals - 1))[hospital]
    district = np.where(random.random(count) < 0.7, hospital, random.integers(hospitals, size=count))
    ward = np.where(random.random(count) < 0.7, 3 * hospital + random.integers(3, size=count), -1)
    columns = {"hospital": hospital, "diagnosis": diagnosis, "district": district, "ward": ward}
    return pl.DataFrame(
        {name: [f"{name} {one:02}" for one in own] for name, own in columns.items()}
        | {"id": np.arange(count), "severity": severity.round(2), "age": age.round()}
        | {"died": 1 * (random.random(count) < factor * 0.5 * expit(illness - 0.5))}
        | {"days": (factor * random.lognormal(1.6 + 0.4 * illness, 0.7)).round(2)}
    )


def profiled(table, hinted, deaths):
    inputs = ["severity", "age", "diagnosis", *["district", "ward"] * hinted]
    if deaths:
        study = {"task": "risk", "subjects": {"path": table, "id": "id", "baseline": inputs}}
        study |= {"outcome": {"column": "died"}, "model": {"name": "blend"}}
    else:
        study = {"task": "stay", "admissions": {"path": table, "id": "id", "columns": inputs}}
        study |= {"outcome": {"length": "days"}}
    return dc.fit(study | {"validation": {"profile": "hospital"}}, jobs=1).results["profile"]


def figures(random, hospitals, spread, hinted, deaths):
    fits = max(20, HOSPITALS_IN_ALL // hospitals)
    runs = [profiled(patients(random, hospitals, spread), hinted, deaths) for _ in range(fits)]
    verdicts = np.array([[line["verdict"] for line in lines] for lines in runs])
    flagged, found = np.isin(verdicts, ["higher", "lower"]), verdicts[:, 0] == "higher"
    ratio = np.mean([lines[0]["ratio"] for lines in runs])
    return (
        f"{flagged[:, 2:].mean():.1%}",
        f"{flagged[:, 1].mean():.0%}",
        f"{found.mean():.0%}",
        f"{ratio:.2f}",
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.getLogger("decursus").setLevel(logging.ERROR)
    random, lines = np.random.default_rng(0), []
    for case in CASES:
        both = zip(*(figures(random, *case, deaths) for deaths in (True, False)), strict=True)
        lines.append([*map(str, case), *map(", ".join, both)])
    header = ["Hospitals", "Spread", "Hints", "Others flagged", "Sicker flagged", "Worse found", "Its ratio"]
    print_table(header, lines)
