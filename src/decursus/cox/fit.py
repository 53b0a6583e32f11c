"""One Cox model: coefficients, their variances and the proportional-hazards test."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from decursus.arrays import Flags, Floats, Ints
from decursus.cox.algebra import ChiSquare, chi_square, independent, invert, rounding_floors
from decursus.cox.design import Block, Design
from decursus.cox.likelihood import Likelihood, Point
from decursus.cox.newton import climb
from decursus.cox.residuals import scores
from decursus.cox.risksets import RiskSets, ranked
from decursus.survival_curves import kaplan_meier

TimeScale = Literal["km", "rank", "identity", "log"]
_ROUNDS = 40
_NEARLY = 1e-8  # twice the log-likelihood still to be gained, below which a fit is all but done
_SAMPLE_ROWS_PER_TERM = 140


@dataclass(frozen=True)
class CoxFit:
    likelihood: Likelihood
    point: Point
    coefficients: Floats  # zero where redundant
    variance: Floats
    penalty: Floats
    estimable: Flags  # not redundant
    infinite: Flags  # the likelihood was still rising along these terms
    converged: bool

    @property
    def degrees_of_freedom(self) -> float:
        return float(self.estimable.sum() - self.penalty @ np.diag(self.variance))

    def robust_variance(self, clusters: Ints) -> Floats:
        """The sandwich estimate. `clusters` numbers each row's cluster from zero."""
        spread = sum(batch.T @ batch for batch in scores(self.likelihood, self.point, clusters))
        return self.variance @ spread @ self.variance

    def proportional_hazards(self, groups: Sequence[Ints], scale: TimeScale = "km") -> list[ChiSquare]:
        """Chi-square, degrees of freedom and p for each group of terms.

        It is Grambsch and Therneau's score test of adding term * g(t). By default g is the share of events
        that came before t, by Kaplan-Meier.
        """
        likelihood, sets = self.likelihood, self.likelihood.sets
        by_time = _on_scale(sets, scale)
        by_time = np.append((by_time - by_time.min()) / (np.ptp(by_time) or 1), 0)
        residuals = sets.observed * by_time[sets.joins] - sets.expected(self.point.risks, by_time)
        mixed, square = (likelihood.information(self.point, weight) for weight in (by_time, by_time**2))
        inverse = self.variance
        if self.penalty.any():  # or what the penalty held back would pass for a change with time
            information = likelihood.information(self.point)
            inverse = invert(information, _estimable(likelihood, information))
        score = likelihood.design.sums(residuals) - mixed @ inverse @ self.point.score
        left = square - mixed @ inverse @ mixed
        floors, testable = 1e-9 * np.abs(np.diag(square)), self.estimable & ~self.infinite
        groups = [group[testable[group]] for group in groups]
        return [chi_square(score[terms], left[np.ix_(terms, terms)], floors[terms]) for terms in groups]

    def likelihood_ratio(self, smaller: "CoxFit | None") -> ChiSquare:
        """Against a model that this one `holds`, or else against the one with no terms."""
        if smaller is None:
            base, terms = self.likelihood.sets.at(np.zeros(self.likelihood.design.rows)).log_likelihood, 0
        else:
            base, terms = smaller.point.log_likelihood, int(smaller.estimable.sum())
        return ChiSquare.of(max(2 * (self.point.log_likelihood - base), 0), self.estimable.sum() - terms)

    def holds(self, other: "CoxFit") -> bool:
        """Whether these terms can express all of another model's on the same rows, as a spline can a line."""
        theirs = other.likelihood.design
        mixture = theirs.times(np.random.default_rng(0).normal(size=theirs.width) / theirs.ranges)
        both = Likelihood(self.likelihood.design.joined([Block(mixture[None])]), self.likelihood.sets)
        return not _estimable(both, both.information(both.at(np.zeros(both.design.width))))[-1]


def _estimable(likelihood: Likelihood, information: Floats) -> Flags:
    sizes = likelihood.design.ranges**2 * likelihood.sets.observed.sum()
    return independent(information, rounding_floors(information, sizes))


def _on_scale(sets: RiskSets, scale: TimeScale) -> Floats:
    """Each set's time. As in R, ranks and the curve are of all strata together, unweighted."""
    if scale in ("identity", "log"):
        return sets.times if scale == "identity" else np.log(sets.times)
    times, follow_up = ranked(sets.time, sets.event, sets.start)
    places = np.searchsorted(times, sets.times) + 1.0
    if scale == "km":
        return 1 - kaplan_meier(follow_up).just_before(places)
    exits = np.sort(follow_up.exit)
    return (np.searchsorted(exits, places, "left") + np.searchsorted(exits, places, "right")) / 2


def fit_cox(
    design: Design, sets: RiskSets, penalty: Floats | float = 0.0, tolerance: float | None = None
) -> CoxFit:
    """Maximises the log partial likelihood less sum(penalty * coefficients²) / 2.

    Numbers should be centred. A term that repeats earlier ones is left at zero. `tolerance` is twice the
    log-likelihood that may be left ungained; by default coefficients are good to about eight digits.
    """
    likelihood = Likelihood(design, sets)
    coefficients: Floats = np.zeros(design.width)
    penalty, ranges = np.broadcast_to(penalty, design.width), design.ranges
    tolerance = tolerance or float(np.clip(1e-16 * sets.event.sum(), 1e-15, 1e-11))
    point = likelihood.at(coefficients)
    sizes = ranges**2 * sets.observed.sum()
    # The first steps need only a rough information matrix, which a sample of rows gives. A term may look
    # redundant in the sample by chance, so that is judged again on the first exact matrix.
    stride = int(sets.event.sum()) // (_SAMPLE_ROWS_PER_TERM * max(design.width, 20))
    first_exact = int(stride >= 2)
    if first_exact:
        rows = np.arange(0, design.rows, stride)
        sample = Likelihood(design.take(rows), sets.take(rows))
        information = stride * sample.information(sample.at(coefficients))
    else:
        information = likelihood.information(point)
    estimable, before = np.zeros(design.width, dtype=bool), np.inf
    for attempt in range(_ROUNDS + 1):
        information[np.diag_indices(design.width)] += penalty
        if attempt <= first_exact:
            estimable |= independent(information, rounding_floors(information, sizes))
        variance = invert(information, estimable)
        slope = point.score - penalty * coefficients
        step = variance @ slope
        remaining = float(slope @ step)
        # With an infinite coefficient the gain never reaches zero, so also stop once it is tiny and slow.
        nearly = remaining < _NEARLY
        converged = attempt >= first_exact and (
            remaining < tolerance or (nearly and remaining > before / 1e3)
        )
        if converged or attempt == _ROUNDS:
            break
        goal = (tolerance if attempt == 0 or nearly else max(tolerance, _NEARLY)) / 2
        summit = climb(
            likelihood.at, coefficients, point, variance, penalty, ranges, goal, 1 if nearly else 14
        )
        coefficients, point, before = summit.coefficients, summit.point, remaining
        information = likelihood.information(point)
    infinite = np.abs(step) > np.maximum(0.05 / ranges, 1e-3 * np.abs(coefficients))
    if remaining < tolerance and not infinite.any():
        coefficients = coefficients + step
    return CoxFit(likelihood, point, coefficients, variance, penalty, estimable, infinite, bool(converged))
