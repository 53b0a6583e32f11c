"""One Cox model: coefficients, their variances and the proportional-hazards test."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from decursus.arrays import Flags, Floats, Ints
from decursus.cox.algebra import independent, invert, rounding_floors
from decursus.cox.design import Design
from decursus.cox.likelihood import Likelihood, Point
from decursus.cox.newton import climb
from decursus.cox.risksets import RiskSets, distinct_times
from decursus.follow_up import FollowUp
from decursus.survival_curves import kaplan_meier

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
        return self.variance @ self.likelihood.score_spread(self.point, clusters) @ self.variance

    def proportional_hazards(self, groups: Sequence[Ints]) -> list[tuple[float, int, float]]:
        """Chi-square, degrees of freedom and p for each group of terms.

        It is Grambsch and Therneau's score test of adding term * g(t), where g is the share of events that
        came before t, by Kaplan-Meier.
        """
        likelihood, sets = self.likelihood, self.likelihood.sets
        by_time = np.append(1 - _going_on_before(sets), 0)
        residuals = sets.observed * by_time[sets.joins] - sets.expected(self.point.risks, by_time)
        mixed, square = (likelihood.information(self.point, weight) for weight in (by_time, by_time**2))
        score = likelihood.design.sums(residuals) - mixed @ self.variance @ self.point.score
        left = square - mixed @ self.variance @ mixed
        tests = []
        for group in groups:
            terms = group[self.estimable[group] & ~self.infinite[group]]
            own = left[np.ix_(terms, terms)]
            testable = independent(own, 1e-9 * np.abs(np.diag(square))[terms])
            statistic, freedom = (
                float(score[terms] @ invert(own, testable) @ score[terms]),
                int(testable.sum()),
            )
            tests.append((statistic, freedom, float(chdtrc(freedom, statistic)) if freedom else float("nan")))
        return tests


def _going_on_before(sets: RiskSets) -> Floats:
    """The Kaplan-Meier curve of all strata together, unweighted, just before each set's time."""
    # Ranks stand in for times, so that times which the risk sets take as tied are tied here too.
    rows = len(sets.time)
    times, ranks = distinct_times(sets.time if sets.start is None else np.append(sets.time, sets.start))
    entries = np.zeros(rows) if sets.start is None else ranks[rows:] + 1.0
    curve = kaplan_meier(FollowUp(entries, ranks[:rows] + 1.0, sets.event.astype(np.int64)))
    return curve.just_before(np.searchsorted(times, sets.times) + 1.0)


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
