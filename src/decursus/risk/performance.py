"""How good a set of held-out risks is: overall, at each threshold, in each subgroup and at each horizon."""

from collections.abc import Callable, Sequence

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.cohort.observed import early_enough, observed
from decursus.cohort.risk_data import RiskData
from decursus.evaluation import thresholds
from decursus.evaluation.binary import risk_metrics, statistic
from decursus.evaluation.bootstrap import difference, intervals
from decursus.evaluation.calibration import calibration_groups
from decursus.evaluation.privacy import MIN_PATIENTS
from decursus.evaluation.results import Censoring, Estimates, Subgroup
from decursus.evaluation.subgroups import by_subgroup
from decursus.risk.evidence import alert_burden, evidence
from decursus.risk.population import counts
from decursus.risk.results import (
    Curves,
    FirstVisits,
    HeldOutCounts,
    HorizonScores,
    Performance,
    RiskReference,
)


class Judge:
    """Scores risks for a study's held-out rows at one horizon. Every model gets the same weights.

    Its methods take a risk for each of `data.splits.held_out`.
    """

    def __init__(self, data: RiskData, horizon: float) -> None:
        self._data, self._seed, held_out = data, data.study.validation.seed, data.splits.held_out
        early = early_enough(data.cohort, held_out, horizon)
        outcomes, self._depends_on = observed(data.cohort, held_out[early], horizon)
        comparable = outcomes.comparable_rows()
        self.outcomes, self.places = outcomes.take(comparable), early[comparable]  # the rows that are scored
        self._rows, self._left_out = held_out[self.places], len(held_out) - len(self.places)
        self._folds = data.splits.averaged_fold[self._rows]

    @property
    def censoring(self) -> dict[str, Censoring]:
        """The field that says how censoring was allowed for. Results with no censoring do not have it."""
        if not self._left_out and not self.outcomes.censored.any():
            return {}
        told = Censoring(
            predictions=int(self.outcomes.censored.sum()),
            weights=self.outcomes.method,
            depends_on=[] if self.outcomes.method == "kaplan_meier" else self._depends_on,
            left_out=self._left_out,
            followed=self.outcomes.is_followed,
        )
        return {"censoring": told}

    def scores(self, risks: Floats) -> HorizonScores:
        own = risks[self.places]
        return HorizonScores(
            tested=HeldOutCounts.extending(
                counts(self._data.cohort, self._rows, self.outcomes), mean_risk=own.mean()
            ),
            metrics=risk_metrics(self.outcomes, own, self._seed, self._folds),
            calibration=calibration_groups(self.outcomes, own),
            **self.censoring,
        )

    def in_detail(self, scores: HorizonScores, risks: Floats) -> Performance:
        own, cohort = risks[self.places], self._data.cohort

        def among(chosen: Ints) -> Estimates:
            return risk_metrics(self.outcomes.take(chosen), own[chosen], self._seed)

        chosen = self._data.study.alerts and self._data.study.alerts.threshold
        threshold = chosen or thresholds.usual_threshold(self.outcomes)

        def of_subgroup(rows: Ints) -> Estimates:
            return among(rows) | thresholds.at_threshold(self.outcomes.take(rows), own[rows], threshold)

        first, first_visits = np.unique(cohort.point_subjects[self._rows], return_index=True)[1], None
        if len(first) < len(own) and self.outcomes.take(first).patients_with_rarer_outcome >= MIN_PATIENTS:
            sizes = counts(cohort, self._rows[first], self.outcomes.take(first))
            first_visits = FirstVisits.extending(sizes, metrics=among(first))
        return Performance.extending(
            scores,
            evidence(self._data, self._rows, self.outcomes, own),
            references={},
            first_visits=first_visits,
            subgroups=self._by_subgroup(of_subgroup),
            subgroup_threshold=threshold,
            alerts=alert_burden(self._data, risks),
            thresholds=thresholds.threshold_table(self.outcomes, own),
            curves=self._curves(own),
        )

    def reference(self, label: str, risks: Floats, model_risks: Floats) -> RiskReference:
        """A simple model's figures, and by how much the model differs on the same resamples."""
        outcomes, own = self.outcomes, risks[self.places]

        def among(chosen: Ints) -> Estimates:
            return intervals(
                statistic(outcomes.take(chosen), own[chosen]), outcomes.patients[chosen], self._seed
            )

        both = statistic(outcomes, model_risks[self.places]), statistic(outcomes, own)
        return RiskReference(
            label=label,
            metrics=risk_metrics(outcomes, own, self._seed, self._folds),
            subgroups=self._by_subgroup(among),
            model_less_reference=difference(*both, outcomes.patients, self._seed),
            curves=self._curves(own),
        )

    def _by_subgroup(self, measure: Callable[[Ints], Estimates]) -> list[Subgroup]:
        subjects = self._data.cohort.point_subjects[self._rows]
        columns = {name: values[subjects] for name, values in self._data.subgroups.items()}
        return by_subgroup(
            columns, self.outcomes.patients, self.outcomes.labels == 1, measure, either_outcome=True
        )

    def _curves(self, risks: Floats) -> Curves | None:
        if not self.outcomes.has_both:
            return None
        return Curves(
            roc=thresholds.roc_curve(self.outcomes, risks),
            precision=thresholds.precision_curve(self.outcomes, risks),
            decision=thresholds.decision_curve(self.outcomes, risks),
        )


def judges_of(data: RiskData) -> list[Judge]:
    """One for each horizon."""
    return [Judge(data, horizon) for horizon in data.cohort.horizons]


def performance(data: RiskData, judges: Sequence[Judge], risks: Floats) -> Performance:
    """`risks` is [held-out row, horizon]. Only the first horizon gets every figure."""
    scores = [judge.scores(own) for judge, own in zip(judges, risks.T, strict=True)]
    first = judges[0].in_detail(scores[0], risks[:, 0])
    if len(scores) == 1:
        return first
    return Performance.extending(first, horizons=dict(zip(data.horizon_names, scores, strict=True)))
