"""Simulated wards: a hospital with a weekly rhythm, and observations that worsen before a death."""

from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from decursus.arrays import Array, Floats
from decursus.simulate.admissions import FIRST_DAY

_ARRIVALS = np.array([1.3, 1.25, 1.2, 1.15, 1.0, 0.55, 0.55])  # from Monday
_KEPT_ANOTHER_DAY = np.array([0, 0, 0, 0, 0, 0.55, 0.7])  # the chance, for a patient who is ready to leave
_MEDIAN_DAYS = {"Surgery": 2.5, "Medicine": 4.0, "Geriatrics": 8.0}

# The usual value, its spread, the change by the time of death, decimals, and the hours between records.
_OBSERVATIONS = {
    "heart rate": (80, 8, 38, 0, 8),
    "respiratory rate": (16, 2, 11, 0, 8),
    "systolic pressure": (128, 12, -36, 0, 8),
    "oxygen saturation": (96, 1.4, -7, 0, 8),
    "temperature": (36.9, 0.35, 0, 1, 12),
    "creatinine": (1.0, 0.17, 1.1, 2, 24),
}
_DAYS_OF_DECLINE, _SCARES, _UNCHARTED = 3, 0.2, 0.03

_STUDY = """\
# Simulated data: who on the wards may die within three days?
task = "risk"
simulated = true

[measurements]
path = "observations.csv"
id = "admission"
time = "charted"
variable = "observation"
value = "result"

[subjects]
path = "recent.csv"
id = "admission"
patient = "mrn"
start = "admitted"
baseline = ["age", "frailty"]

[outcome]
name = "death"
column = "how_left"
event = ["death"]
no_event = ["home", "transferred"]
censored = ["inpatient"]
time = "discharged"
within = "3 days"

[prediction]
at = "every 12 hours"

[model]
name = "trees"  # quick to fit; leave this out for the default model
members = 2

[validation]
test = 0.25
"""


def acute_hospital(weeks: int = 104, daily: float = 30, seed: int = 0) -> pl.DataFrame:
    """Whole stays from `FIRST_DAY` on. Few arrive or leave at weekends, and winters are a tenth busier."""
    random = np.random.default_rng(seed)
    days = np.arange(7 * weeks)
    weekday = (days + FIRST_DAY.weekday()) % 7
    rates = daily * _ARRIVALS[weekday] * (1 + 0.1 * np.cos(2 * np.pi * days / 365))
    came = np.repeat(days, random.poisson(rates))
    count = len(came)
    ward, age = random.choice(list(_MEDIAN_DAYS), count), random.normal(66, 15, count).clip(18, 100).round()
    admitted = came + random.triangular(0, 0.6, 1, count)
    medians = pl.Series(ward).replace_strict(_MEDIAN_DAYS).to_numpy() * np.exp(0.012 * (age - 66))
    left = np.floor(admitted + medians * random.lognormal(0, 0.7, count))
    for _ in ("Saturday", "Sunday"):
        left += random.random(count) < _KEPT_ANOTHER_DAY[(left.astype(int) + FIRST_DAY.weekday()) % 7]
    discharged = np.maximum(left + random.uniform(0.4, 0.8, count), admitted + 0.05)
    return pl.DataFrame(
        {
            "admission": [f"A{number:06}" for number in range(count)],
            "ward": ward,
            "age": age,
            "admitted": _moments(admitted),
            "discharged": _moments(discharged),
        }
    )


def observations(admissions: pl.DataFrame, now: datetime, seed: int = 0) -> pl.DataFrame:
    """For stays like those of `hospital_admissions`, up to `now`.

    Those who die decline in their last days, each in their own signs. Some others have a scare and recover,
    and a few stop being charted.
    """
    random, count = np.random.default_rng(seed), admissions.height
    start, end = (_days(admissions[name].fill_null(now)) for name in ("admitted", "discharged"))
    dies, goes_on = ((admissions["how_left"] == how).to_numpy() for how in ("death", "inpatient"))
    is_failing = goes_on & (random.random(count) < 0.15)
    worst = np.select(
        [dies, is_failing], [end, end + random.uniform(0, 2, count)], random.uniform(start, end + 1)
    )
    depth = np.where(dies | is_failing, 1, 0.7 * (random.random(count) < _SCARES))
    end = np.maximum(start, end - 2 * (random.random(count) < _UNCHARTED))
    charts = []
    for name, (usual, spread, change, decimals, hours) in _OBSERVATIONS.items():
        stay = np.repeat(np.arange(count), np.ceil((end - start) * 24 / hours).astype(int))
        steps = np.arange(len(stay)) - np.searchsorted(stay, stay)
        days = start[stay] + (steps + random.uniform(0, 0.4, len(stay))) * hours / 24
        decline = (1 - np.abs(days - worst[stay]) / _DAYS_OF_DECLINE).clip(0)
        decline *= (depth * random.uniform(0, 1.2, count))[stay]
        noise = 0.7 * (random.standard_normal(count)[stay] + random.standard_normal(len(stay)))
        chart: dict[str, Any] = {
            "admission": admissions["admission"].gather(stay),
            "charted": _moments(days),
            "observation": name,
            "result": (usual + spread * noise + change * decline).round(decimals),
        }
        charts.append(pl.DataFrame(chart).filter(days < end[stay]))
    return pl.concat(charts).sort("charted", "admission", "observation")


def export(folder: Path, admissions: pl.DataFrame, now: datetime, stays: int = 1_500) -> Path:
    """Writes the latest admissions, their observations and a risk study of them. Returns the study's path."""
    recent = admissions.sort("admitted").tail(stays)
    for name, table in (("recent.csv", recent), ("observations.csv", observations(recent, now))):
        table.write_csv(folder / name, datetime_format="%Y-%m-%d %H:%M")
    (study := folder / "ward.toml").write_text(_STUDY, encoding="utf-8")
    return study


def _moments(days: Floats) -> Array:
    return np.datetime64(FIRST_DAY, "us") + np.floor(days * 1440).astype("timedelta64[m]")


def _days(moments: pl.Series) -> Floats:
    return (moments - FIRST_DAY).dt.total_minutes().to_numpy() / 1440
