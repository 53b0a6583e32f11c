"""Every figure of a risk report, from the fitted models and their held-out predictions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.cohort.cohort import Cohort
from decursus.cohort.risk_data import RiskData
from decursus.columns.splitting import describe_validation
from decursus.evaluation.sample_size import TrainingSample, enough_events
from decursus.learners.ensemble import RiskModel, reference_model
from decursus.risk.card import card_of
from decursus.risk.explain.attention import attention_findings
from decursus.risk.explain.reliance import reliance
from decursus.risk.performance import judges_of, performance
from decursus.risk.population import counts, describe, period, regression_parameters, whole_cohort
from decursus.risk.results import Performance, RiskFitFindings
from decursus.running.jobs import Runner, seed_for

REFERENCES = {"logistic": "Logistic regression", "timing": "Timing and missingness alone"}


@dataclass(frozen=True)
class FoldRisks:
    """A model, the rows that it learned from, and its risks for rows that it never saw."""

    model: RiskModel
    cohort: Cohort  # with the inputs that were chosen on `train`
    train: Ints
    test: Ints
    risks: Floats  # [row of `test`, horizon]


def evaluate(
    data: RiskData, tested: Sequence[FoldRisks], final: RiskModel, runner: Runner
) -> RiskFitFindings:
    """`tested` has one entry a fold, or none if nothing was held out."""
    cohort, seed = data.cohort, data.study.validation.seed
    held_out = Performance(metrics={}, references={}, tested=None)
    if tested:
        held_out = _held_out(data, tested, runner)
    trained = counts(cohort, tested[0].train if len(tested) == 1 else cohort.followed)
    # Effects are pooled by input, so the saved model stands in for a fold that chose other inputs.
    asked = [(fold.model if fold.cohort is cohort else final, fold.test) for fold in tested]
    found = reliance(cohort, asked or [(final, cohort.followed)], seed, runner)
    return RiskFitFindings.extending(
        held_out,
        found,
        attention_findings(final, data, found),
        cohort=whole_cohort(cohort),
        trained=trained,
        characteristics=describe(cohort, [line.name for line in found.importance]),
        events=enough_events(
            TrainingSample(
                trained.patients,
                trained.patients_with_rarer_outcome,
                regression_parameters(cohort),
                held_out.metrics,
            ),
            held_out.tested.patients_with_rarer_outcome if held_out.tested else None,
        ),
        training=final.training,
        validation=describe_validation(data.study.validation, data.splits),
        flow=data.flow,
        period=period(data, np.union1d(data.splits.final, data.splits.tuning)),
        changed_cells=data.changed_cells,
        left_out=data.left_out,
        **card_of(final, data),
    )


def _held_out(data: RiskData, tested: Sequence[FoldRisks], runner: Runner) -> Performance:
    order, seed = np.argsort(np.concatenate([fold.test for fold in tested])), data.study.validation.seed

    def pooled(risks: Sequence[Floats]) -> Floats:
        return np.concatenate(risks)[order]

    needless = {tested[0].model.settings.name} | (set() if data.cohort.variables else {"timing"})
    names = [name for name in REFERENCES if name not in needless]
    fits = [
        (k, n, fold.train, fold.test, seed_for(seed, n, k)) for n in names for k, fold in enumerate(tested)
    ]
    fitted = iter(
        runner.map(_reference_risks, fits, "Simple models", shared=[[fold.cohort for fold in tested]])
    )
    judges, risks = judges_of(data), pooled([fold.risks for fold in tested])
    references = {
        name: judges[0].reference(REFERENCES[name], pooled([next(fitted) for _ in tested]), risks[:, 0])
        for name in names
    }
    return Performance.extending(performance(data, judges, risks), references=references)


def _reference_risks(
    cohorts: list[Cohort], fold: int, name: str, train: Ints, test: Ints, seed: int
) -> Floats:
    cohort = cohorts[fold]
    return reference_model(name).fit(cohort, train, seed, Runner(cores=1)).risks(cohort, test)[:, 0]
