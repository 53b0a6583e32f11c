"""Pointwise confidence intervals for a curve, as R's `survfit` has them."""

from typing import Literal

import numpy as np

from decursus.arrays import Floats
from decursus.errors import InputError
from decursus.special import ndtri

Interval = Literal["log", "log-log", "plain"]


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"`level` must be between 0 and 1, such as 0.95, not {level}.")


def check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise InputError(f"`{name}` must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def with_interval(share: Floats, errors: Floats, level: float, interval: Interval) -> dict[str, Floats]:
    """The columns `se`, `low` and `high`. `interval` names the scale on which they are symmetric."""
    check_level(level)
    check_choice("interval", interval, ("log", "log-log", "plain"))
    reach = ndtri(0.5 + level / 2) * errors * np.array([[-1], [1]])
    with np.errstate(all="ignore"):
        if interval == "plain":
            bounds = share + reach
        elif interval == "log":
            bounds = share * np.exp(reach / share)
        else:
            bounds = share ** np.exp(reach / (share * np.log(share)))
    low, high = np.where(errors == 0, share, bounds.clip(0, 1))
    return {"se": errors, "low": low, "high": high}
