"""Maximises a likelihood while computing its information, the costly part, as seldom as possible."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np

from decursus.arrays import Floats


class Scored(Protocol):
    @property
    def log_likelihood(self) -> float: ...
    @property
    def score(self) -> Floats: ...


P = TypeVar("P", bound=Scored)


@dataclass(frozen=True)
class Summit(Generic[P]):
    coefficients: Floats
    point: P
    remaining: float  # an estimate of twice the log-likelihood that is still to be gained


def climb(
    at: Callable[[Floats], P],
    coefficients: Floats,
    point: P,
    inverse: Floats,
    penalty: Floats | float,
    ranges: Floats,
    tolerance: float,
    steps: int,
) -> Summit[P]:
    """Up to `steps` BFGS steps on the log-likelihood less sum(penalty * coefficients²) / 2.

    `ranges` are the terms' largest values less their smallest.
    """
    slope = point.score - penalty * coefficients
    height = point.log_likelihood - (penalty * coefficients) @ coefficients / 2
    step = inverse @ slope
    left, right = np.zeros((2, 2 * steps, len(step)))  # BFGS adds left' right to `inverse`
    for taken in range(steps):
        if slope @ step < tolerance:
            break
        # Long steps are shortened: far away, risks underflow and the slope is only rounding error.
        whole, step = (
            step,
            step / max(1.0, (np.abs(step) / np.maximum(5 / ranges, np.abs(coefficients))).max()),
        )
        for _ in range(30):
            moved = coefficients + step
            with np.errstate(all="ignore"):
                reached = at(moved)
            new_height = reached.log_likelihood - (penalty * moved) @ moved / 2
            if np.isfinite(new_height) and new_height >= height - 1e-12 * abs(height):
                break
            step = step / 3
        else:
            break
        new_slope = reached.score - penalty * moved
        change, ahead = slope - new_slope, inverse @ new_slope + right @ new_slope @ left
        if (curvature := step @ change) > 0:
            turned = whole - ahead
            half = (step * (1 + change @ turned / curvature) / 2 - turned) / curvature
            left[2 * taken : 2 * taken + 2], right[2 * taken : 2 * taken + 2] = (step, half), (half, step)
            ahead += step * (half @ new_slope) + half * (step @ new_slope)
        coefficients, point, slope, height, step = moved, reached, new_slope, new_height, ahead
    return Summit(coefficients, point, float(slope @ step))
