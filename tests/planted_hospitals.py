"""Simulated hospitals in which it is known which is slow, which is deadly and which has sicker patients."""

import numpy as np
import polars as pl
from scipy.special import expit


def patients(count=4000, hospitals=10, seed=0, worse=1.0):
    """H00 is worse than the others by this factor. H01 only has sicker patients."""
    random = np.random.default_rng(seed)
    hospital = random.integers(hospitals, size=count)
    severity = random.normal(size=count) + 0.8 * (hospital == 1)
    factor = np.where(hospital == 0, worse, 1)
    risk = expit(severity - 1.6)
    return pl.DataFrame(
        {
            "id": np.arange(count),
            "hospital": [f"H{one:02}" for one in hospital],
            "severity": severity.round(3),
            "age": random.integers(20, 95, count),
            "sex": random.choice(["f", "m"], count),
            "old_score": np.rint(2 * (severity + random.normal(0, 1.2, count)) + 10),
            "days": (factor * np.exp(1.6 + 0.4 * severity + random.normal(0, 0.55, count))).round(2),
            "died": (random.random(count) < expit(severity - 1.6 + np.log(factor))).astype(int),
            "true_risk": risk.round(4),
        }
    )


def risk_study(table, baseline=("severity", "age", "sex"), **validation):
    return {
        "task": "risk",
        "subjects": {"path": table, "id": "id", "baseline": list(baseline)},
        "outcome": {"column": "died"},
        "model": {"name": "logistic"},
        "validation": validation,
    }


def stay_study(table, columns=("severity", "age", "sex"), outcome=None, **validation):
    return {
        "task": "stay",
        "admissions": {"path": table, "id": "id", "columns": list(columns)},
        "outcome": {"length": "days"} | (outcome or {}),
        "validation": validation,
    }
