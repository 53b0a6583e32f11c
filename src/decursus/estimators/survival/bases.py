"""Functions that turn one number into several terms. Each learns from `x`, and returns what it learnt.

They give the columns of R's functions of the same names, so that coefficients can be compared.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.interpolate import BSpline

from decursus.arrays import Floats

Basis = Callable[[Floats], Floats]  # to [row, term], or to one number a row
Knots = Sequence[float] | float | None


@dataclass(frozen=True)
class Spline:
    curves: BSpline
    is_natural: bool  # so straight beyond its boundary

    @property
    def boundary(self) -> Floats:
        return self.curves.t[[0, -1]]

    def __call__(self, x: Floats) -> Floats:
        if not self.is_natural:
            return self.curves(x)
        inside = np.clip(x, *self.boundary)
        slopes = self.curves(self.boundary, nu=1)[(x > inside).astype(int)]
        return self.curves(inside) + (x - inside)[:, None] * slopes


def bs(
    x: Floats,
    df: int | None = None,
    knots: Knots = None,
    degree: int = 3,
    boundary: Knots = None,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
) -> Basis:
    if boundary is None:
        boundary = [
            x.min() if lower_bound is None else lower_bound,
            x.max() if upper_bound is None else upper_bound,
        ]
    every = _knots(x, df, _count("degree", degree, 1), knots, boundary, degree)
    return Spline(BSpline(every, np.eye(len(every) - degree - 1)[:, 1:], degree), is_natural=False)


def ns(x: Floats, df: int | None = None, knots: Knots = None, boundary: Knots = None) -> Basis:
    if df is None and knots is None:
        raise ValueError("give `df` or `knots`")
    every = _knots(x, df, 1, knots, [x.min(), x.max()] if boundary is None else boundary, 3)
    plain = np.eye(len(every) - 4)[:, 1:]
    bends = BSpline(every, plain, 3)(every[[0, -1]], nu=2) + 0.0  # a zero's sign would turn the basis
    unbent = np.linalg.qr(bends.T, mode="complete").Q[:, 2:]
    return Spline(BSpline(every, plain @ unbent, 3), is_natural=True)


def poly(x: Floats, degree: int = 1, raw: bool = False) -> Basis:
    if _count("degree", degree, 1) >= len(np.unique(x)):
        raise ValueError("`degree` must be below the number of distinct values")
    if raw:
        return partial(_powers, scale(x, 0.0, 1.0), np.eye(degree + 1))
    standard = scale(x)
    triangle = np.linalg.qr(np.vander(standard(x), degree + 1, increasing=True), mode="r")
    return partial(_powers, standard, np.linalg.inv(triangle) * np.sign(np.diag(triangle)))


def scale(x: Floats, center: bool | float = True, scale: bool | float = True) -> Basis:
    middle = x.mean() if center is True else float(center)
    if isinstance(scale, bool):
        scale = float(np.sqrt(((x - middle) ** 2).sum() / (len(x) - 1))) if scale else 1.0
    return partial(_standard, middle, scale or 1.0)


def _standard(middle: float, spread: float, x: Floats) -> Floats:
    return (x - middle) / spread


def _powers(standard: Basis, mixture: Floats, x: Floats) -> Floats:
    return np.vander(standard(x), len(mixture), increasing=True) @ mixture[:, 1:]


def _knots(x: Floats, df: int | None, free: int, knots: Knots, boundary: Knots, degree: int) -> Floats:
    """All knots, those of the boundary repeated. `free` is the count of terms with no knot inside."""
    low, high = np.sort(np.asarray(boundary, dtype=float))
    if df is not None and knots is not None:
        raise ValueError("give `df` or `knots`, not both")
    if knots is None:
        count = 0 if df is None else _count("df", df, free) - free
        knots = np.quantile(x[(x >= low) & (x <= high)], np.linspace(0, 1, count + 2)[1:-1]).tolist()
    inner = np.sort(np.atleast_1d(np.asarray(knots, dtype=float)))
    if not low < high or not ((low < inner) & (inner < high)).all():
        raise ValueError(
            f"its knots must lie strictly between {low:g} and {high:g}. Where many rows share a value, "
            "lower `df` or give `knots`"
        )
    return np.concatenate([np.full(degree + 1, low), inner, np.full(degree + 1, high)])


def _count(name: str, value: object, least: int) -> int:
    if not isinstance(value, int) or not least <= value <= 100:
        raise ValueError(f"`{name}` must be a whole number from {least} to 100")
    return value


BASES: dict[str, Callable[..., Basis]] = {
    "ns": ns,
    "bs": bs,
    "poly": poly,
    "scale": scale,
    "center": partial(scale, scale=False),
}
