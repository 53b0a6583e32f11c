"""How good a set of held-out risks is: overall, at each threshold and in each subgroup."""

from collections.abc import Callable, Mapping

import numpy as np

from decursus.arrays import Array, Floats, Ints
from decursus.cohort.cohort import Cohort
from decursus.evaluation import thresholds
from decursus.evaluation.binary import risk_metrics, statistic
from decursus.evaluation.bootstrap import difference, intervals
from decursus.evaluation.calibration import calibration_groups
from decursus.evaluation.results import Estimates, Subgroup
from decursus.evaluation.subgroups import by_subgroup
from decursus.risk.population import counts
from decursus.risk.results import Curves, FirstVisits, HeldOutCounts, Performance, RiskReference


def performance(
    cohort: Cohort,
    rows: Ints,
    risks: Floats,
    subgroups: Mapping[str, Array],
    seed: int,
    folds: Ints | None = None,
) -> Performance:
    """`rows` are labelled and ascend. A subgroup column has one value for each subject."""
    labels, patients, subjects = cohort.labels[rows], cohort.patients_of(rows), cohort.point_subjects[rows]

    def among(chosen: Ints) -> Estimates:
        return risk_metrics(labels[chosen], risks[chosen], patients[chosen], seed)

    first = np.unique(subjects, return_index=True)[1]
    return Performance(
        references={},
        tested=HeldOutCounts.extending(counts(cohort, rows), mean_risk=risks.mean()),
        metrics=risk_metrics(labels, risks, patients, seed, folds),
        first_visits=(
            FirstVisits.extending(counts(cohort, rows[first]), metrics=among(first))
            if len(first) < len(rows)
            else None
        ),
        subgroups=_by_subgroup(cohort, rows, subgroups, among),
        calibration=calibration_groups(labels, risks, patients),
        thresholds=thresholds.threshold_table(labels, risks, patients),
        curves=_curves(labels, risks),
    )


def reference_performance(
    label: str,
    cohort: Cohort,
    rows: Ints,
    risks: Floats,
    model_risks: Floats,
    subgroups: Mapping[str, Array],
    seed: int,
    folds: Ints,
) -> RiskReference:
    """A simple model's figures on the same rows, and by how much the model differs on the same resamples."""
    labels, patients = cohort.labels[rows], cohort.patients_of(rows)

    def among(chosen: Ints) -> Estimates:
        return intervals(statistic(labels[chosen], risks[chosen]), patients[chosen], seed)

    return RiskReference(
        label=label,
        metrics=risk_metrics(labels, risks, patients, seed, folds),
        subgroups=_by_subgroup(cohort, rows, subgroups, among),
        model_less_reference=difference(
            statistic(labels, model_risks), statistic(labels, risks), patients, seed
        ),
        curves=_curves(labels, risks),
    )


def _by_subgroup(
    cohort: Cohort, rows: Ints, subgroups: Mapping[str, Array], measure: Callable[[Ints], Estimates]
) -> list[Subgroup]:
    columns = {name: values[cohort.point_subjects[rows]] for name, values in subgroups.items()}
    return by_subgroup(columns, cohort.patients_of(rows), cohort.labels[rows] == 1, measure)


def _curves(labels: Floats, risks: Floats) -> Curves | None:
    if labels.min() == labels.max():
        return None
    return Curves(
        roc=thresholds.roc_curve(labels, risks),
        precision=thresholds.precision_curve(labels, risks),
        decision=thresholds.decision_curve(labels, risks),
    )
