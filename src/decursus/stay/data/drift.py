"""Whether a stay model's columns look in new admissions as they did in training."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from decursus.columns.drift import Profile, comparison, is_missed, is_rescaled, quantiles_by_group
from decursus.notices import warn


def training_profiles(columns: pl.DataFrame, kinds: Mapping[str, str]) -> dict[str, Any]:
    """Plain values to save with the model. A category is followed through its commonest level."""
    profiles = {}
    for name, kind in kinds.items():
        level = columns[name].drop_nulls().mode().min() if kind == "category" else None
        profiles[name] = {"level": level, "profile": _profile(columns[name], level)}
    return profiles


def check_drift(columns: pl.DataFrame, saved: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Warns of a column that is empty or seems to be in other units, and gives the table of shifts."""
    shifts = []
    for name, known in saved.items():
        then, now = Profile(*known["profile"]), _profile(columns[name], known["level"])
        if is_missed(then, now):
            warn(
                f"`{name}` is empty for every admission, so the model counts it as missing. Check the export."
            )
        elif is_rescaled(then, now):
            warn(f"`{name}` lies far from its training values (median {then.median:.4g}). Check its units.")
        shifts.append(comparison(name, then, now))
    return shifts


def _profile(column: pl.Series, level: Any) -> Profile:
    values = column.drop_nulls()
    if values.is_empty() or column.dtype.is_temporal():
        return Profile(len(column), len(values))
    if level is not None:
        return Profile(len(column), len(values), level_shares=[(values == level).sum() / len(values)])
    quantiles = quantiles_by_group(values.to_numpy(), np.zeros(len(values), np.int64), 1)[0]
    return Profile(len(column), len(values), quantiles)
