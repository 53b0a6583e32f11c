"""Linear algebra on information matrices, which may be singular."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from decursus.arrays import Flags, Floats, Ints
from decursus.running.compiling import njit
from decursus.special import chdtrc

_REDUNDANT = 1e-10  # a term is redundant if earlier terms explain all but this share of its variance


class ChiSquare(NamedTuple):
    chisq: float
    df: int
    p: float

    @classmethod
    def of(cls, chisq: float, df: int) -> "ChiSquare":
        return cls(float(chisq), int(df), float(chdtrc(df, chisq)) if df else float("nan"))


def chi_square(values: Floats, variance: Floats, floors: Floats) -> ChiSquare:
    """Tests whether `values` are all zero. One that those before it fix, by `floors`, is left out."""
    statistics, kept = score_tests(variance, values, floors, np.array([len(floors)]))
    return ChiSquare.of(statistics[0], kept.sum())


def invert(information: Floats, among: Flags | None = None) -> Floats:
    """The inverse over the terms `among`, and zero elsewhere."""
    if among is not None and not among.all():
        inverse = np.zeros_like(information)
        inverse[np.ix_(among, among)] = invert(information[np.ix_(among, among)])
        return inverse
    if not len(information):
        return information
    factor, failed = lapack.dpotrf(information, lower=True)
    if failed:  # as when a coefficient heads for infinity: invert with tiny eigenvalues raised to a floor
        scale = np.sqrt(np.abs(np.diag(information))) + 1e-150
        sizes, axes = np.linalg.eigh(information / scale / scale[:, None])
        axes /= scale[:, None]
        return axes / np.maximum(sizes, 1e-12) @ axes.T
    lower = lapack.dpotri(factor, lower=True)[0]
    inverse = lower + lower.T
    inverse.flat[:: len(lower) + 1] /= 2
    return inverse


def bordered(inverse: Floats, shared: Floats, corner: Floats, among: Flags) -> Floats:
    """`inverse` with more terms, given their information with the old terms and with each other.

    This costs the square of the width, where inverting afresh costs its cube.
    """
    explained = inverse @ shared
    change = np.vstack([-explained, np.eye(len(corner))])
    wider = np.dot(change @ invert(corner - shared.T @ explained, among), change.T)
    wider[: len(inverse), : len(inverse)] += inverse
    return wider


def rounding_floors(information: Floats, sizes: Floats) -> Floats:
    """For each term, the Cholesky pivot below which it is only rounding error, so the term is redundant.

    The information is a difference of large sums. `sizes` are upper bounds of those sums.
    """
    return _REDUNDANT * np.abs(np.diag(information)) + 1e-14 * sizes


def independent(information: Floats, floors: Floats) -> Flags:
    """Which terms add something to those before them."""
    ends = np.array([len(floors)])
    return score_tests(information, np.zeros(len(floors)), floors, ends)[1]


def score_tests(information: Floats, score: Floats, floors: Floats, ends: Ints) -> tuple[Floats, Flags]:
    """The score test U' I⁻¹ U of each group of neighbouring terms, and which terms are not redundant.

    Group g stops before term `ends[g]`.
    """
    statistics, kept = np.zeros(len(ends)), np.zeros(len(score), dtype=bool)
    factor = np.empty((np.diff(ends, prepend=0).max(initial=0) + 1,) * 2)
    _cholesky(np.ascontiguousarray(information), score, floors, ends, factor, statistics, kept)
    return statistics, kept


@njit(cache=True, nogil=True, _nrt=False, fastmath=True, unroll=False, error_model="numpy")
def _cholesky(
    information: Floats,
    score: Floats,
    floors: Floats,
    ends: Ints,
    factor: Floats,
    statistics: Floats,
    kept: Flags,
) -> None:
    """It skips a term whose pivot is not above its floor. The score is a last line of each group's matrix."""
    first = 0
    for run in range(len(ends)):
        width = ends[run] - first
        for i in range(width + 1):
            for j in range(i + (i < width)):
                rest = information[first + i, first + j] if i < width else score[first + j]
                for k in range(j):
                    rest -= factor[i, k] * factor[j, k]
                if j < i and kept[first + j]:
                    factor[i, j] = rest / factor[j, j]
                elif j == i and rest > floors[first + i]:
                    factor[i, i], kept[first + i] = np.sqrt(rest), True
                else:
                    factor[i, j] = 0.0
                if i == width:
                    statistics[run] += factor[i, j] * factor[i, j]
        first = ends[run]
