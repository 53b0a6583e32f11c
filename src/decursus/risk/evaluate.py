"""Every figure of a risk report, from the fitted models and their held-out predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from decursus.arrays import Array, Floats, Ints
from decursus.cohort.cohort import Cohort
from decursus.evaluation.privacy import plain
from decursus.evaluation.sample_size import enough_events
from decursus.learners.ensemble import RiskModel, reference_model
from decursus.risk.explain.attention import attention_findings
from decursus.risk.explain.reliance import reliance
from decursus.risk.performance import performance, reference_performance
from decursus.risk.population import counts, describe, input_names, whole_cohort
from decursus.running.jobs import Runner, seed_for

REFERENCES = {"logistic": "Logistic regression", "timing": "Timing and missingness alone"}


@dataclass(frozen=True)
class Tested:
    """A model, the rows that it learned from, and its log odds for rows that it never saw."""

    __test__ = False  # or pytest would collect it

    model: RiskModel
    train: Ints
    test: Ints
    logits: Floats


def evaluate(
    cohort: Cohort,
    tested: Sequence[Tested],
    final: RiskModel,
    subgroups: Mapping[str, Array],
    seed: int,
    runner: Runner,
) -> dict[str, Any]:
    """`tested` has one entry a fold, or none if nothing was held out. Subgroup values go by subject."""
    subgroups = {name: np.asarray(values) for name, values in subgroups.items()}
    results: dict[str, Any] = {"metrics": {}, "references": {}, "tested": None}
    if tested:
        results |= _held_out(cohort, tested, subgroups, seed, runner)
    trained = counts(cohort, tested[0].train if len(tested) == 1 else cohort.labelled)
    asked = [(fold.model, fold.test) for fold in tested] or [(final, cohort.labelled)]
    found = reliance(cohort, asked, seed, runner)
    results |= {
        "cohort": whole_cohort(cohort),
        "trained": trained,
        "characteristics": describe(cohort, [line["name"] for line in found["importance"]]),
        "events": enough_events(
            trained["patients_with_rarer_outcome"],
            len(input_names(cohort)),
            results["tested"] and results["tested"]["patients_with_rarer_outcome"],
        ),
        "training": asdict(final.training),
    }
    return plain(results | found | attention_findings(final, cohort, found, subgroups, seed))


def _held_out(
    cohort: Cohort, tested: Sequence[Tested], subgroups: Mapping[str, Array], seed: int, runner: Runner
) -> dict[str, Any]:
    rows, order = np.unique(np.concatenate([fold.test for fold in tested]), return_index=True)
    folds = np.repeat(np.arange(len(tested)), [len(fold.test) for fold in tested])[order]

    def pooled(logits: Sequence[Floats]) -> Floats:
        return expit(np.concatenate(logits).astype(np.float64))[order]

    names = [name for name in REFERENCES if name != tested[0].model.settings.name]
    fits = [(n, fold.train, fold.test, seed_for(seed, n, k)) for n in names for k, fold in enumerate(tested)]
    fitted = iter(runner.map(_reference_logits, fits, "Simple models", shared=[cohort]))
    risks, references = pooled([fold.logits for fold in tested]), {}
    for name in names:
        theirs = pooled([next(fitted) for _ in tested])
        figures = reference_performance(cohort, rows, theirs, risks, subgroups, seed, folds)
        references[name] = {"label": REFERENCES[name]} | figures
    return performance(cohort, rows, risks, subgroups, seed, folds) | {"references": references}


def _reference_logits(cohort: Cohort, name: str, train: Ints, test: Ints, seed: int) -> Floats:
    return reference_model(name).fit(cohort, train, seed, Runner(cores=1)).logits(cohort, test)
