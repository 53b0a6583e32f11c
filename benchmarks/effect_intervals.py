"""How often the 95% intervals of a stay's effects in days hold the truth, in simulated hospitals.

Only the east gives the procedure `ect`, and it gives no other, so those two effects cannot be told apart.
"""

import argparse
from collections import defaultdict

import numpy as np
import polars as pl
from scipy.special import ndtr

from decursus.encoding.encoding import Encoding
from decursus.stay.data.stays import Stays
from decursus.stay.explain.effects import effects_in_days
from decursus.stay.explain.what_if import WhatIf
from decursus.stay.hazards.flexible import fit_flexible
from decursus.stay.hazards.timeline import on_grid

SITES = {"north": 1.0, "south": 1.5, "east": 1.0}
PROCEDURES = {"drugs": 1.0, "talk": 0.8, "ect": 2.0}
WARDS = {f"ward {number}": ratio for number, ratio in enumerate((1.0, 1.0, 0.7, 1.3, 1.1, 1.8))}
SPREADS = {"exponential": None, "log-normal": 1.0}


def mean_days(table: pl.DataFrame) -> np.ndarray:
    ratios = {"site": SITES, "procedure": PROCEDURES, "ward": WARDS}
    product = np.prod([table[name].replace_strict(own).to_numpy() for name, own in ratios.items()], axis=0)
    return 5 * product * np.exp(0.02 * (table["age"].to_numpy() - 60))


def true_mean(table: pl.DataFrame, spread: float | None, horizon: float) -> float:
    """As `expected_days` counts it: with no day after the model's horizon."""
    means = mean_days(table)
    if spread is None:
        return np.mean(-means * np.expm1(-horizon / means))
    gap = np.log(horizon / means) / spread
    return np.mean(means * ndtr(gap - spread / 2) + horizon * ndtr(-gap - spread / 2))


def hospital(rows: int, spread: float | None, seed: int) -> Stays:
    random = np.random.default_rng(seed)
    site = random.choice(list(SITES), rows, p=[0.5, 0.3, 0.2])
    table = pl.DataFrame(
        {
            "site": site,
            "procedure": np.where(
                site == "east", "ect", random.choice(["drugs", "talk"], rows, p=[0.7, 0.3])
            ),
            "ward": random.choice(list(WARDS), rows, p=[0.4, 0.2, 0.2, 0.1, 0.07, 0.03]),
            "age": random.normal(60, 12, rows).round(),
        }
    )
    luck = random.exponential(1, rows) if spread is None else random.lognormal(-(spread**2) / 2, spread, rows)
    left = np.ones(rows, bool)
    return Stays.of(table, mean_days(table) * luck, left, ~left, np.arange(rows))


def outcomes(stays: Stays, spread: float | None) -> list[tuple[str, bool, float]]:
    """For each stated effect: its kind, whether its interval holds the truth, and the interval's width."""
    model = fit_flexible(on_grid(stays), Encoding.fit(stays.columns, flexible=True))
    found = []
    for effect in effects_in_days(WhatIf(model, stays), stays):
        read = float if effect.kind == "number" else str
        for point in (one for one in effect.points if one.label != effect.usual):
            after, before = (
                true_mean(
                    stays.columns.with_columns(pl.lit(read(label)).alias(effect.column)),
                    spread,
                    model.horizon,
                )
                for label in (point.label, effect.usual)
            )
            stated, kind = point.against_usual, "inseparable" if point.inseparable_from else effect.column
            found.append((kind, stated.low <= after - before <= stated.high, stated.high - stated.low))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=50)
    repeats = parser.parse_args().repeats
    for name, spread in SPREADS.items():
        for rows in (1_000, 5_000):
            by_kind = defaultdict(list)
            for seed in range(repeats):
                for kind, *figures in outcomes(hospital(rows, spread, seed), spread):
                    by_kind[kind].append(figures)
            told = [
                f"{kind} {held:.0%} ({width:.1f} days wide)"
                for kind, own in sorted(by_kind.items())
                for held, width in [np.mean(own, axis=0)]
            ]
            print(f"{name}, {rows:,} stays: {', '.join(told)}")


if __name__ == "__main__":
    main()
