"""Pointwise confidence intervals for a curve, as R's `survfit` has them."""

from typing import Literal

import numpy as np

from decursus.arrays import Floats
from decursus.estimators.settings import check_choice, check_share
from decursus.special import ndtri

Interval = Literal["log", "log-log", "plain"]


def with_interval(share: Floats, errors: Floats, level: float, interval: Interval) -> dict[str, Floats]:
    """The columns `se`, `low` and `high`. `interval` names the scale on which they are symmetric."""
    check_share("level", level, 0.95)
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
