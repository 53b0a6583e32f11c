"""Special functions, without the wait for scipy, which would be a fifth of a short command's time."""

import threading
from collections.abc import Callable
from functools import cache
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

_importing = threading.Lock()  # two jobs that import scipy at once can each see half of it


def expit(log_odds: ArrayLike) -> Any:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(np.negative(log_odds)))


def logit(chance: ArrayLike) -> Any:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log(np.divide(chance, np.subtract(1, chance)))


@cache
def _imported(name: str) -> Callable[..., Any]:
    with _importing:
        return resolve_name(f"scipy.special:{name}")


def _on_first_use(name: str) -> Callable[..., Any]:
    return lambda *arguments: _imported(name)(*arguments)


bdtr, bdtrc, chdtrc, ndtr, ndtri, softmax, xlogy = map(
    _on_first_use, ("bdtr", "bdtrc", "chdtrc", "ndtr", "ndtri", "softmax", "xlogy")
)
