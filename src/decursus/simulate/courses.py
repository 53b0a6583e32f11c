"""Simulated stays whose future is known: each patient moves between five grades of illness, hour by hour."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from decursus.arrays import Array, Floats, Ints

FIRST_DAY = datetime(2024, 1, 1)
ROUNDS = 6  # hours between measurements
# Chances in each hour, by grade.
_DISCHARGE = np.array([0.04, 0.015, 0.004, 0.001, 0.0])
_DEATH = np.array([0.0, 0.0002, 0.001, 0.004, 0.015])
_BETTER, _WORSE = 0.018, 0.007
_LONGEST = 24 * 90


def _moves() -> Floats:
    """[grade now, grade in an hour]. What a row lacks of 1 is the chance that the stay ends."""
    moves = np.eye(5, k=-1) * _BETTER + np.eye(5, k=1) * _WORSE
    return moves + np.diag(1 - moves.sum(1) - _DISCHARGE - _DEATH)


@dataclass(frozen=True)
class Courses:
    admissions: pl.DataFrame
    measurements: pl.DataFrame
    grades: Ints  # [stay, round]

    def study(self, **sections: Any) -> dict[str, Any]:
        """`sections` replace its own."""
        return {
            "task": "stay",
            "simulated": True,
            "admissions": {"path": self.admissions, "id": "stay", "exclude": []},
            "outcome": {"admitted": "came", "discharged": "left", "status": "how", "died": ["died"]},
            "measurements": {"path": self.measurements, "id": "stay", "time": "taken"},
            "prediction": {"at": "every 24 hours"},
        } | sections

    def truth(self, predictions: pl.DataFrame) -> pl.DataFrame:
        """For predictions that were made at a round, by someone who knew the grade."""
        rounds = np.rint(predictions["days_so_far"].to_numpy() * 24 / ROUNDS).astype(int)
        grades = self.grades[predictions["id"].cast(pl.Int64).to_numpy(), rounds]
        hours_in_each = np.linalg.inv(np.eye(5) - _moves())
        by_grade = {
            "remaining_days": (hours_in_each.sum(1) - 0.5) / 24,
            "left_1_day": 1 - np.linalg.matrix_power(_moves(), 24).sum(1),
            "death": hours_in_each @ _DEATH,
        }
        return pl.DataFrame({name: values[grades] for name, values in by_grade.items()})


def courses(stays: int, seed: int = 0, days: int = 365) -> Courses:
    """Admitted over so many `days`, and followed to their end. The pulse and the lactate show the grade."""
    random = np.random.default_rng(seed)
    age = random.integers(20, 95, stays)
    grade = random.binomial(4, 0.25 + age / 400)
    steps = np.column_stack([_moves(), _DISCHARGE, _DEATH]).cumsum(1)
    hours, died = np.full(stays, float(_LONGEST)), np.zeros(stays, bool)
    grades, staying = np.full((stays, _LONGEST // ROUNDS), -1, np.int8), np.arange(stays)
    for hour in range(_LONGEST):
        if hour % ROUNDS == 0:
            grades[staying, hour // ROUNDS] = grade
        grade = (random.random((len(staying), 1)) > steps[grade, :-1]).sum(1)
        ending = staying[grade >= 5]
        hours[ending], died[staying[grade == 6]] = hour + random.uniform(0.05, 0.95, len(ending)), True
        staying, grade = staying[grade < 5], grade[grade < 5]
        if not len(staying):
            break

    def dated(minutes: Array) -> pl.Series:
        return pl.Series(np.datetime64(FIRST_DAY, "ms") + minutes.astype("timedelta64[m]"))

    came = random.integers(0, days * 1440, stays)
    admissions = {
        "stay": np.arange(stays),
        "age": age,
        "sex": random.choice(["f", "m"], stays),
        "came": dated(came),
        "left": dated(came + 60 * hours),
        "how": np.where(died, "died", "home"),
    }
    stay, round = np.nonzero(grades >= 0)
    shown, noise = grades[stay, round], random.normal(size=(3, len(stay)))
    measurements = {
        "stay": stay,
        "taken": dated(came[stay] + 60 * ROUNDS * round),
        "pulse": np.rint(70 + 12 * shown + 4 * noise[0]),
        "lactate": np.exp(0.4 * shown + 0.12 * noise[1]).round(2),
        "sodium": np.rint(139 + 3 * noise[2]),
    }
    return Courses(pl.DataFrame(admissions), pl.DataFrame(measurements), grades)
