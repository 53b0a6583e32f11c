"""What comparisons of both tasks share: timed fits, and figures from held-out predictions."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from decursus.arrays import Floats, Ints, State
from decursus.evaluation.bootstrap import (
    Statistic,
    bootstrap_deviations,
    difference,
    fold_deviations,
    measure,
)
from decursus.evaluation.splits import Splits
from decursus.results.comparison import ComparedModel
from decursus.running.jobs import Runner

# From a model's held-out predictions and some places among them.
Scorer = Callable[[Floats, Ints], Statistic]


@contextmanager
def timed() -> Iterator[dict[str, Any]]:
    """A job's plain facts, which gain the CPU time of this thread. Other work on the machine is not in it."""
    facts: dict[str, Any] = {}
    start = time.thread_time()
    yield facts
    facts["seconds"] = time.thread_time() - start


def pooled(by_fold: list[State], splits: Splits) -> Floats:
    """The folds' predictions, in the order of `splits.held_out`."""
    rows = np.concatenate([splits.test(fold) for fold in range(splits.count)])
    return np.concatenate([arrays["predictions"] for _, arrays in by_fold])[np.argsort(rows)]


def figures(
    fits: Mapping[str, list[State]],
    scorer: Scorer,
    patients: Ints,
    splits: Splits,
    seed: int,
    runner: Runner,
    scored: Ints | slice = slice(None),
) -> dict[str, ComparedModel]:
    """Each model's metrics, its difference from the first on the same resamples, and its time.

    `scored` picks among the held-out rows those that `scorer` and `patients` are for.
    """
    predictions = [pooled(by_fold, splits)[scored] for by_fold in fits.values()]
    seconds = [sum(facts["seconds"] for facts, _ in by_fold) for by_fold in fits.values()]
    jobs = [(own, predictions[0] if place else None, seconds[place]) for place, own in enumerate(predictions)]
    shared = scorer, patients, splits.averaged_fold[splits.held_out][scored], seed
    return dict(zip(fits, runner.map(_figures, jobs, "Intervals", shared), strict=True))


def _figures(
    scorer: Scorer,
    patients: Ints,
    folds: Ints,
    seed: int,
    own: Floats,
    reference: Floats | None,
    seconds: float,
) -> ComparedModel:
    everyone = np.arange(len(patients))
    metrics, whole = measure(partial(scorer, own), patients, seed, folds), scorer(own, everyone)
    gaps = {} if reference is None else difference(whole, scorer(reference, everyone), patients, seed)
    model = partial(ComparedModel, metrics=metrics, difference=gaps, fit_seconds=seconds, search_seconds=0)
    if len(np.unique(folds)) > 1:
        return model(fold_sd=dict(fold_deviations(partial(scorer, own), folds)))
    return model(bootstrap_sd=dict(bootstrap_deviations(whole, patients, seed)))
