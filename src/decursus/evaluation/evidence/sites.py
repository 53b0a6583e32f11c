"""Each site under the model that never saw it, and a random-effects summary of them all."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit, stdtrit

from decursus.arrays import Floats, Ints
from decursus.evaluation.evidence.held_out import HeldOut
from decursus.evaluation.evidence.results import Evidence, Pooled
from decursus.evaluation.proportions import Z95
from decursus.evaluation.results import Estimate
from decursus.evaluation.subgroups import measure_groups

Scale = tuple[Callable[[Floats], Floats], Callable[[Floats], Floats]]
# The scales on which sites' figures are close to normal (Snell et al. 2018), and the way back.
_SCALES: dict[str, Scale] = {
    "auroc": (logit, expit),
    "c_index": (logit, expit),
    "observed_over_expected": (np.log, np.exp),
    "calibration_slope": (np.asarray, np.asarray),
}


def by_site(held: HeldOut, column: str, names: Sequence[str], site_of_row: Ints) -> Evidence:
    groups = {name: site_of_row == site for site, name in enumerate(names)}
    lines = measure_groups(
        column, groups, held.patients, held.sides, lambda rows: held.metrics(rows) | held.calibration(rows)
    )
    pooled = {
        name: pool([line.metrics[name] for line in lines if name in line.metrics], scale)
        for name, scale in _SCALES.items()
    }
    return Evidence(
        sites={line.level: line for line in lines},
        pooled_sites={name: figure for name, figure in pooled.items() if figure},
    )


def pool(estimates: Sequence[Estimate], scale: Scale) -> Pooled | None:
    """By REML, with Hartung and Knapp's interval, which is kept no narrower than the plain one."""
    onto, back = scale
    with np.errstate(divide="ignore", invalid="ignore"):
        figures = onto(np.array([(one.value, one.low, one.high) for one in estimates], float).reshape(-1, 3))
    values, low, high = figures[np.isfinite(figures).all(axis=1) & (figures[:, 2] > figures[:, 1])].T
    if (count := len(values)) < 2:
        return None
    variances = ((high - low) / 2 / Z95) ** 2
    between = _variance_between(values, variances)
    weights = 1 / (variances + between)
    mean = np.average(values, weights=weights)
    variance = max(1, weights @ (values - mean) ** 2 / (count - 1)) / weights.sum()
    reach = stdtrit(count - 1, 0.975) * np.sqrt(variance)
    new_reach = stdtrit(count - 2, 0.975) * np.sqrt(variance + between) if count > 2 else np.nan
    ends = back(mean + np.array([0, -reach, reach, -new_reach, new_reach]))
    precisions = 1 / variances
    usual = (count - 1) * precisions.sum() / (precisions.sum() ** 2 - precisions @ precisions)
    return Pooled(
        **dict(zip(("value", "low", "high", "new_site_low", "new_site_high"), ends, strict=True)),
        sites=count,
        heterogeneity=between / (between + usual),
    )


def _variance_between(values: Floats, variances: Floats) -> float:
    def deviance(spread: float) -> float:
        weights = 1 / (variances + spread**2)
        misfit = weights @ (values - np.average(values, weights=weights)) ** 2
        return float(misfit - np.log(weights).sum() + np.log(weights.sum()))

    return float(minimize_scalar(deviance, bounds=(0, np.ptp(values) + 1e-9), method="bounded").x ** 2)
