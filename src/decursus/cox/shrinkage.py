"""Ridge regression in which the data choose each block's penalty (empirical Bayes)."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from decursus.arrays import Floats, Ints
from decursus.cox.likelihood import Likelihood, Point
from decursus.cox.newton import climb
from decursus.running.jobs import stop_if_cancelled

_USUAL_SPREAD = 0.05  # of a block's coefficients, before any data
_USUAL_WEIGHT = 0.5  # that prior spread counts as much as this many well-measured coefficients
_UPDATES = 3  # of the variances, which start at three times the usual spread


@dataclass(frozen=True)
class Shrunk:
    coefficients: Floats
    point: Point
    variances: Floats  # of each block's prior
    information: Floats  # without the penalty
    inverse: Floats  # with it


def fit_shrunk(
    likelihood: Likelihood,
    *,
    rounds: int,
    centre: Floats | None = None,
    start: Shrunk | None = None,
    usual: float = _USUAL_SPREAD,
) -> Shrunk:
    """Each block's coefficients are taken as drawn around `centre`, with a variance of its own.

    Each round computes the information once, sets the variances from the quadratic approximation that it
    gives (MacKay's updates), then maximises the true likelihood. `start` is a fit of the first blocks,
    and `usual` the spread that is expected before any data.
    """
    design = likelihood.design
    centre = np.zeros(design.width) if centre is None else centre
    block = design.block_of_term
    moved: Floats = np.zeros(design.width)
    variances: Floats = np.full(len(design.widths), (3 * usual) ** 2)
    if start is not None:
        moved[: len(start.coefficients)] = start.coefficients - centre[: len(start.coefficients)]
        variances[: len(start.variances)] = start.variances
    point, ranges = likelihood.at(centre + moved), design.ranges
    for _ in range(rounds):
        information = likelihood.information(point, rough=True)
        variances = prior_variances(information, point.score + information @ moved, block, variances, usual)
        root = _inverse_root(information, 1 / variances[block])
        inverse = (root.T @ root).astype(float)
        summit = climb(
            lambda change: likelihood.at(centre + change),
            moved,
            point,
            inverse,
            1 / variances[block],
            ranges,
            0.01,
            12,
        )
        moved, point = summit.coefficients, summit.point
    return Shrunk(centre + moved, point, variances, information, inverse)


def prior_variances(
    information: Floats, target: Floats, block: Ints, variances: Floats, usual: float = _USUAL_SPREAD
) -> Floats:
    """MacKay's updates of `variances`, for the log-likelihood target'b - b' information b / 2."""
    for _ in range(_UPDATES):
        stop_if_cancelled()
        root = _inverse_root(information, 1 / variances[block])
        estimate, spread = root.T @ (root @ target.astype(root.dtype)), np.einsum("ij,ij->j", root, root)
        measured = np.bincount(block, np.maximum(1 - spread / variances[block], 0), len(variances))
        size = np.bincount(block, estimate**2, len(variances))
        variances = (size + _USUAL_WEIGHT * usual**2) / (measured + _USUAL_WEIGHT)
    return variances


def _inverse_root(information: Floats, penalty: Floats) -> Floats:
    """R such that R'R is about the inverse of the penalised information.

    It only guides the search, so single precision will do. The diagonal is raised until Cholesky succeeds.
    """
    if not len(penalty):
        return information
    for slack in (1e-5, 1e-3, 0.1, 10):
        penalised = information.astype(np.float32)
        penalised[np.diag_indices(len(penalty))] += penalty + slack * np.abs(np.diag(information))
        factor, failed = lapack.spotrf(penalised.T, lower=True, overwrite_a=True)
        if not failed:
            break
    return lapack.strtri(factor, lower=True, overwrite_c=True)[0]
