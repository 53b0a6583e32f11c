"""A simulated clinic whose patients are followed for years, with known risks and censoring of any weight."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import polars as pl

from decursus.arrays import Floats

OPENED, YEARS_OPEN = datetime(2000, 1, 1), 12
_VISITS, _SHAPE, _YEAR = 4, 1.3, 365.25


@dataclass(frozen=True)
class Clinic:
    patients: pl.DataFrame  # id, enrolled, age, site, status, last_seen
    measurements: pl.DataFrame  # id, day, marker, noise: visits in the first year
    rates: Floats  # [patient, death | transplant]: of Weibull hazards that start at the end of that year

    def true_risk(self, years: float = 5) -> Floats:
        """Of death within this long of the prediction, before any transplant."""
        either = self.rates.sum(1)
        return self.rates[:, 0] / either * -np.expm1(-either * years**_SHAPE)

    def study(self, within: str | list[str] | None = "5 years", **sections: Any) -> dict[str, Any]:
        """The study of these frames, with any `sections` in place of its own."""
        found = set(self.patients["status"])
        outcome = {"column": "status", "event": ["died"], "time": "last_seen", "within": within}
        outcome |= {
            key: [value]
            for key, value in (("censored", "alive"), ("no_event", "transplant"))
            if value in found
        }
        return {
            "task": "risk",
            "simulated": True,
            "time_unit": "days",
            "measurements": {"path": self.measurements, "id": "id", "time": "day"},
            "subjects": {"path": self.patients, "start": "enrolled", "baseline": ["age", "site"]},
            "outcome": outcome,
            "prediction": {"at": "1 year"},
        } | sections


def clinic(
    patients: int = 2000, seed: int = 0, censored: float = 0.4, tied: bool = False, competing: bool = False
) -> Clinic:
    """`censored` is the share lost within five years of the prediction. With `tied`, the old are lost sooner.

    With `competing`, a transplant may come first, after which a death no longer counts.
    """
    random = np.random.default_rng(seed)
    age, level, change = random.normal(size=(3, patients))
    site = random.integers(3, size=patients)
    death = 0.022 * np.exp(0.6 * age + 0.6 * level + 0.3 * change + 0.4 * (site == 2))
    rates = np.column_stack([death, (0.03 if competing else 0) * np.exp(0.3 * level - 0.4 * age)])
    ends = (random.exponential(size=patients) / rates.sum(1)) ** (1 / _SHAPE)
    died = random.random(patients) * rates.sum(1) < death
    lost = random.exponential(size=patients) * (np.exp(-0.7 * age) if tied else 1)
    lost = np.minimum(lost / np.quantile(lost / np.minimum(ends, 5), censored), 50)
    enrolled = pl.Series(np.rint(random.uniform(0, YEARS_OPEN * _YEAR, patients))) * timedelta(days=1)
    followed = pl.Series(np.ceil((1 + np.minimum(ends, lost)) * _YEAR)) * timedelta(days=1)
    table = {
        "id": np.arange(1, patients + 1),
        "enrolled": OPENED + enrolled,
        "age": np.rint(60 + 10 * age),
        "site": np.array(["north", "south", "east"])[site],
        "status": np.where(lost < ends, "alive", np.where(died, "died", "transplant")),
        "last_seen": OPENED + enrolled + followed,
    }
    days = np.sort(random.integers(0, 365, (patients, _VISITS)))
    marker = level[:, None] + change[:, None] * (days / _YEAR - 1) + random.normal(0, 0.2, days.shape)
    visits = {
        "id": table["id"].repeat(_VISITS),
        "day": days.ravel(),
        "marker": np.exp(marker / 2).ravel().round(2),
        "noise": random.normal(50, 8, days.size).round(1),
    }
    return Clinic(pl.DataFrame(table), pl.DataFrame(visits), rates)
