"""The tuned recipe: which columns, how many, and how sure that choice is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from decursus.arrays import Flags, Floats, Ints
from decursus.cox.design import Design
from decursus.cox.risksets import RiskSets
from decursus.encoding.encoding import Encoding
from decursus.encoding.levels import Levels
from decursus.evaluation.splits import patient_folds, patient_share
from decursus.notices import notice
from decursus.running.jobs import Runner, seed_for
from decursus.stay.data.stays import Stays
from decursus.stay.hazards.column_fits import check_forced, require_discharges
from decursus.stay.hazards.flexible import fit_flexible, searched_sets
from decursus.stay.hazards.model import StayModel
from decursus.stay.hazards.timeline import on_grid
from decursus.stay.selection.overlooked import ColumnSupport, overlooked
from decursus.stay.selection.search import Search, forward

_FOLDS, _FOLDS_OF_MANY, _MANY = 5, 3, 20_000
_BOOTSTRAPS, _BOOTSTRAPS_PER_JOB = 100, 10
_SEARCH_CELLS, _SEARCH_ROWS = 10_000_000, (20_000, 100_000)
_FIT_CELLS = 100_000_000  # the most values of lines and curves in the final fit, at eight bytes each
_NEGLIGIBLE = 0.005  # this share of the gain is not worth more columns, even where it is beyond noise


@dataclass(frozen=True)
class Tuned:
    model: StayModel
    columns: list[str]  # the most useful first
    added: list[str]  # the last of `columns`: those beyond the size that cross-validation chose
    candidates: list[tuple[str, list[str]]]  # the best subset of each size, and where it came from
    sizes: list[dict[str, float]]  # each size's cross-validated gain, with its error against the best
    frequency: dict[str, float]


def tune(
    stays: Stays,
    *,
    lists: Mapping[str, Sequence[str]] | None = None,
    force: Sequence[str] = (),
    max_columns: int | None = None,
    seed: int = 0,
    runner: Runner | None = None,
    stability: bool = True,
) -> Tuned:
    """`lists` are further subsets to try. Having been found on all these rows, they enter no inner fold."""
    require_discharges(stays)
    runner, force, stays = runner or Runner(), list(dict.fromkeys(force)), on_grid(stays)
    encoding = Encoding.fit(stays.columns, flexible=True, patients=stays.patients)
    check_forced(force, encoding, max_columns)
    if not encoding.columns:
        return Tuned(fit_flexible(stays, encoding), [], [], [], [], {})
    rows = int(np.clip(_SEARCH_CELLS // len(encoding.columns), *_SEARCH_ROWS))
    sample = _sample(stays.select(encoding.columns), rows, seed, "the columns were chosen")
    shared = (sample, encoding, encoding.design(sample.columns), force, max_columns or len(encoding.columns))
    folds = _FOLDS if len(sample) < _MANY else _FOLDS_OF_MANY
    fold = patient_folds(sample.patients, sample.discharged, folds, seed_for(seed, "stay folds"))
    jobs = [(fold == number, seed_for(seed, "stay search", number)) for number in np.unique(fold)]
    held_out = runner.map(_validate, jobs, "Choosing how many columns", shared)
    search = Search(*shared)
    best = search.best(lists or {}, seed_for(seed, "stay search"))
    sizes, step = _choose(held_out, len(best), len(force))
    subset, evidence = best[step].subset, ColumnSupport(search.joint, search.sets, sample.patients)
    support = evidence.at([fit.point.score for fit in search.joint.fits])
    added = [search.columns[place] for place in overlooked(support, subset, search.most)]
    columns, size = search.names(subset) + added, int(subset.sum())
    frequency = _frequencies(search, evidence, sample.patients, size, seed, runner) if stability else {}
    pairs = [pair.columns for pair in search.joint.encoding.pairs]
    chosen = encoding.select(columns)
    numbers = sum(len(part.labels) for part in chosen.parts if not isinstance(part, Levels))
    stays = _sample(stays.select(columns), _FIT_CELLS // max(numbers, 1), seed, "their model was fitted")
    model = fit_flexible(stays, chosen, pairs)
    candidates = [(found.origin, search.names(found.subset)) for found in best if found.subset.any()]
    return Tuned(model, columns, added, candidates, sizes, frequency)


def _sample(stays: Stays, rows: int, seed: int, use: str) -> Stays:
    if len(stays) <= rows:
        return stays
    kept = patient_share(stays.patients, stays.discharged, rows / len(stays), seed_for(seed, "stay sample"))
    notice(f"To bound time and memory, {use} on a random sample of about {rows:,} training stays.")
    return stays.take(np.flatnonzero(kept))


def _validate(
    stays: Stays, encoding: Encoding, design: Design, force: Sequence[str], most: int, held: Flags, seed: int
) -> Floats:
    """Searches without the `held` rows. Size by held-out patient: the log-likelihood of the best subset."""
    inside, outside = np.flatnonzero(~held), np.flatnonzero(held)
    training, test = stays.take(inside), stays.take(outside)
    if not training.discharged.any():
        return np.zeros((1, 1))
    search = Search(training, encoding, design.take(inside), force, most)
    tested = search.joint.encoding.design(test.columns)
    sets = searched_sets(test, (test.discharged, test.died)[: len(search.sets)])
    patient = np.unique(test.patients, return_inverse=True)[1]
    by_size = np.array([search.surrogate.coefficients(found.subset) for found in search.best({}, seed)])
    by_cause = [
        [np.bincount(patient, _by_row(own, predictor)) for predictor in tested.times_each(by_size[:, cause])]
        for cause, own in enumerate(sets)
    ]
    return np.sum(by_cause, axis=0)


def _by_row(sets: RiskSets, predictor: Floats) -> Floats:
    """The log-likelihood shared out among rows, so that its differences have a standard error."""
    risks = sets.at(predictor)
    steps = np.append(sets.log_hazards(risks), 0)
    return sets.observed * (predictor + steps[sets.joins]) - sets.expected(risks)


def _choose(held_out: Sequence[Floats], count: int, smallest: int) -> tuple[list[dict[str, float]], int]:
    """The fewest columns whose score is within one standard error of the best."""
    scores = np.hstack([fold[np.minimum(np.arange(count), len(fold) - 1)] for fold in held_out])
    gains = (scores - scores[0]).sum(axis=1)
    best = int(gains.argmax())
    errors = (scores - scores[best]).std(axis=1) * np.sqrt(scores.shape[1])
    close = gains[best] - gains <= np.maximum(errors, _NEGLIGIBLE * gains[best])
    sizes = [
        {"size": smallest + step, "gain": float(gains[step]), "error": float(errors[step])}
        for step in range(count)
    ]
    return sizes, int(close.argmax())


def _frequencies(
    search: Search, evidence: ColumnSupport, patients: Ints, size: int, seed: int, runner: Runner
) -> dict[str, float]:
    jobs = [(seed_for(seed, "stay bootstrap", job),) for job in range(_BOOTSTRAPS // _BOOTSTRAPS_PER_JOB)]
    shared = (search, evidence, np.unique(patients, return_inverse=True)[1], size)
    counts = np.sum(runner.map(_bootstrap, jobs, "Bootstrapping the choice", shared), axis=0)
    return dict(zip(search.columns, (counts / _BOOTSTRAPS).tolist(), strict=True))


def _bootstrap(search: Search, evidence: ColumnSupport, patient: Ints, size: int, seed: int) -> Ints:
    """How often each column is among the first `size`, or is added to them, when patients are redrawn."""
    random, joint, patients = np.random.default_rng(seed), search.joint, patient.max() + 1
    chosen = np.zeros(len(search.columns), dtype=np.int64)
    draws = [
        np.bincount(random.integers(patients, size=patients), minlength=patients)[patient]
        for _ in range(_BOOTSTRAPS_PER_JOB)
    ]
    by_cause = []
    for sets, fit in zip(search.sets, joint.fits, strict=True):
        predictor = joint.design.times(fit.coefficients)
        residuals = [own.observed - own.expected(own.at(predictor)) for own in map(sets.reweighted, draws)]
        by_cause.append(joint.design.sums_of_each(np.array(residuals)))
    for scores in zip(*by_cause, strict=True):
        subset = forward(search.surrogates.at(scores), search.forced, size)[-1].subset
        chosen += subset
        chosen[overlooked(evidence.at(scores), subset, search.most)] += 1
    return chosen
