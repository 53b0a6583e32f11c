"""Scores any subset of columns in microseconds, from one fit of all of them.

Near that fit the log-likelihood is a quadratic, whose best value over a subset is one linear solve. Each
column is further reduced to two shapes, its effect among the others and its effect alone, so the solve is
small however many levels the column has.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from decursus.arrays import Flags, Floats, Ints
from decursus.cox.algebra import invert
from decursus.cox.shrinkage import prior_variances
from decursus.running.compiling import njit
from decursus.stay.hazards.flexible import JointFit


@dataclass(frozen=True)
class Quadratic:
    """One kind of event's penalised log-likelihood, over the multipliers of `shapes`."""

    shapes: sparse.csr_array  # shape by term
    curvature: Floats
    slope: Floats


@dataclass(frozen=True)
class Surrogate:
    quadratics: list[Quadratic]
    needs: Ints  # for each shape, the two columns that must be in the subset; a main effect's are the same
    costs: Floats  # for each shape, its share of the marginal likelihood's penalty for more coefficients

    def gains(self, subsets: Flags) -> Floats:
        """For each row of flags, the log marginal likelihood of those columns, less that of none."""
        shapes = np.ascontiguousarray(subsets[:, self.needs[:, 0]] & subsets[:, self.needs[:, 1]])
        gains, size = np.zeros(len(shapes)), len(self.costs)
        room = np.empty(size, np.int64), np.empty((size, size)), np.empty(size)
        for each in self.quadratics:
            _add_gains(each.curvature, each.slope, shapes, shapes.all(axis=0), *room, gains)
        return gains - shapes @ self.costs

    def gain(self, subset: Flags) -> float:
        return float(self.gains(subset[None])[0])

    def coefficients(self, subset: Flags) -> list[Floats]:
        among = subset[self.needs[:, 0]] & subset[self.needs[:, 1]]
        return [each.shapes.T @ (invert(each.curvature, among) @ each.slope) for each in self.quadratics]


class Surrogates:
    """What the surrogates of one fit share, whatever weights its rows are given."""

    def __init__(self, joint: JointFit) -> None:
        places = {name: place for place, name in enumerate(joint.encoding.columns)}
        spans: dict[tuple[int, int], list[Ints]] = {}
        for names, span in zip(joint.encoding.owners(), joint.design.spans(), strict=True):
            spans.setdefault((places[names[0]], places[names[-1]]), []).append(span)
        self._joint, self._needs = joint, np.repeat(np.array(list(spans)), 2, axis=0)
        terms = [np.concatenate(own) for own in spans.values()]
        self._owner = np.empty(joint.design.width, dtype=np.int64)
        self._costs, self._penalised, self._alone = np.zeros(len(terms)), [], []
        block = joint.design.block_of_term
        for fit in joint.fits:
            penalised, inverses = fit.information.copy(), []
            target = fit.point.score + fit.information @ fit.coefficients
            for owner, own in enumerate(terms):
                square, self._owner[own] = np.ix_(own, own), owner
                blocks, within = np.unique(block[own], return_inverse=True)
                # Beside correlated columns an effect looks small. Its prior must also suit it when alone.
                alone = prior_variances(penalised[square], target[own], within, fit.variances[blocks])
                variances = np.maximum(alone, fit.variances[blocks])[within]
                penalised[own, own] += 1 / variances
                inverses.append(invert(penalised[square]))
                self._costs[owner] += (np.linalg.slogdet(penalised[square])[1] + np.log(variances).sum()) / 2
            order = np.argsort(np.concatenate(terms))
            self._penalised.append(penalised)
            self._alone.append(sparse.block_diag(inverses, format="csr")[order][:, order])

    def at(self, scores: Sequence[Floats]) -> Surrogate:
        """`scores` are each fit's, for the rows as they are or for a bootstrap sample of them."""
        quadratics, width = [], len(self._owner)
        places = np.concatenate([2 * self._owner, 2 * self._owner + 1]), np.tile(np.arange(width), 2)
        for fit, score, penalised, alone in zip(
            self._joint.fits, scores, self._penalised, self._alone, strict=True
        ):
            target = score + fit.information @ fit.coefficients
            shapes = sparse.csr_array((np.concatenate([fit.inverse @ target, alone @ target]), places))
            curvature = np.ascontiguousarray(shapes @ (shapes @ penalised).T)
            # A column of one term has the same shape twice, which would make the matrix singular.
            curvature[np.diag_indices_from(curvature)] = np.diag(curvature) * (1 + 1e-7) + 1e-30
            quadratics.append(Quadratic(shapes, curvature, shapes @ target))
        return Surrogate(quadratics, self._needs, np.repeat(self._costs / 2, 2))


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy", unroll=False, _nrt=False)
def _add_gains(
    curvature: Floats,
    slope: Floats,
    subsets: Flags,
    common: Flags,
    kept: Ints,
    factor: Floats,
    solved: Floats,
    gains: Floats,
) -> None:
    """Half of slope' curvature⁻¹ slope over each subset of shapes, by Cholesky's method.

    The shapes that are `common` to every subset come first, and are factored only once.
    """
    shared = 0
    for shape in range(len(slope)):
        kept[shared] = shape
        shared += common[shape]
    for subset in range(len(subsets)):
        count = shared
        for shape in range(len(slope)):
            if subsets[subset, shape] and not common[shape]:
                kept[count] = shape
                count += 1
        for i in range(shared if subset else 0, count):
            rest = slope[kept[i]]
            for j in range(i + 1):
                entry = curvature[kept[i], kept[j]]
                for k in range(j):
                    entry -= factor[i, k] * factor[j, k]
                if j < i:
                    factor[i, j] = entry / factor[j, j]
                    rest -= factor[i, j] * solved[j]
                else:
                    factor[i, i] = np.sqrt(max(entry, 1e-8 * curvature[kept[i], kept[i]]))
            solved[i] = rest / factor[i, i]
        for i in range(count):
            gains[subset] += solved[i] * solved[i] / 2
