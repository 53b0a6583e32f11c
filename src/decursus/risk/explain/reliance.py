"""Which inputs a model relies on, how far back it looks, and in whom, over a sample of patients."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from math import ceil

import numpy as np

from decursus.arrays import Array, Floats, Ints
from decursus.cohort.cohort import Cohort
from decursus.cohort.inputs import input_names
from decursus.evaluation.privacy import MIN_PATIENTS, count_patients
from decursus.evaluation.proportions import mean
from decursus.learners.ensemble import RiskModel
from decursus.learners.sampling import records_of
from decursus.risk.explain.contrasts import find_contrasts
from decursus.risk.explain.results import Importance, LookBack, Reliance, Shape
from decursus.risk.explain.shapes import find_shapes
from decursus.risk.explain.withholding import Change, Moments
from decursus.risk.population import shareable_inputs
from decursus.running.jobs import Runner, seed_for
from decursus.special import expit

# The sample is as large as these allow, so that explaining takes seconds at any size.
PREDICTIONS, RECORDS = 7_000, 2_700_000
FEWEST_SUBJECTS, MOST_SUBJECTS = 40, 800
SUBJECTS_PER_JOB = 40
SHAPED = 20  # inputs
LOOKED_BACK = 8  # variables; for the others there is too little effect to measure its age
AGE_QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.99)


@dataclass(frozen=True)
class Sample:
    """Subjects in pieces that can run side by side, each piece with its own model."""

    pieces: list[Moments]

    def gathered(self, part: Callable[[Moments], Array]) -> Array:
        return np.concatenate([part(piece) for piece in self.pieces])

    def shifts(self, changes: Callable[[Moments], Iterable[Change]], runner: Runner, label: str) -> Floats:
        """[change, subject]: how the log odds move, less the median move under the same model.

        Withholding what nearly everyone has moves everyone alike, because its absence is strange to the
        model. That part says nothing of the input's values, and would make noise look important.
        """
        jobs = [(piece, changes) for piece in self.pieces]
        shifts = np.hstack(runner.map(_shifts, jobs, label))
        owners = self.gathered(lambda piece: np.full(len(piece.logits), id(piece.model)))
        usual = np.median(shifts, axis=1, keepdims=True)
        for owner in np.unique(owners):
            own = shifts[:, owners == owner]
            enough = own.shape[1] >= 2 * MIN_PATIENTS
            shifts[:, owners == owner] -= np.median(own, axis=1, keepdims=True) if enough else usual
        return shifts

    def shapes(self, cohort: Cohort, ranked: list[int], moves: Floats, runner: Runner) -> dict[int, Shape]:
        """By place. All but the leading inputs' are empty."""
        moving = [place for place in ranked[:SHAPED] if moves[place].any()]
        empty = dict.fromkeys(ranked, Shape(direction=None, shape=[]))
        return empty | find_shapes(cohort, self.pieces, moving, runner)

    def risk_moved(self, shifts: Floats) -> Floats:
        logits = self.gathered(lambda piece: piece.logits)
        return np.abs(expit(logits + shifts) - expit(logits))


def reliance(cohort: Cohort, models: Sequence[tuple[RiskModel, Ints]], seed: int, runner: Runner) -> Reliance:
    """Each model is asked only about the rows that come with it."""
    sample = sample_moments(cohort, models, seed)
    patients = sample.gathered(lambda piece: piece.cohort.patients)
    if count_patients(patients) < MIN_PATIENTS:
        return Reliance(explained_patients=0, importance=[], look_back=[], contrasts=[])
    shifts = sample.shifts(without_each_input, runner, "Withholding variables")
    moves, names, shareable = sample.risk_moved(shifts), input_names(cohort), shareable_inputs(cohort)
    ranked = [place for place in np.argsort(-moves.mean(axis=1), kind="stable") if shareable[place]]
    leading = [place for place in ranked if place < len(cohort.variables) and moves[place].any()]
    leading = leading[:LOOKED_BACK]
    shapes = sample.shapes(cohort, ranked, moves, runner)
    return Reliance(
        explained_patients=count_patients(patients),
        importance=[
            Importance.extending(
                shapes[place],
                name=names[place],
                kind="measured" if place < len(cohort.variables) else "baseline",
                risk_moved=mean(moves[place], patients),
            )
            for place in ranked
        ],
        look_back=_look_back(sample, leading, shifts, runner),
        contrasts=find_contrasts(cohort, sample.pieces, {place: shifts[place] for place in leading}),
    )


def sample_moments(cohort: Cohort, models: Sequence[tuple[RiskModel, Ints]], seed: int) -> Sample:
    """Random subjects, each at one of its predictions."""
    random = np.random.default_rng(seed_for(seed, "explain"))
    rows = random.permutation(np.concatenate([own for _, own in models]))
    subjects, first = np.unique(cohort.point_subjects[rows], return_index=True)
    inputs, records = len(input_names(cohort)), records_of(cohort, subjects).mean()
    size = np.clip(min(PREDICTIONS, RECORDS / (records + 1)) / inputs, FEWEST_SUBJECTS, MOST_SUBJECTS)
    chosen = random.permutation(rows[first])[: int(size)]
    pieces = []
    for model, own in models:
        mine = np.intersect1d(chosen, own)
        count = ceil(len(mine) / SUBJECTS_PER_JOB)
        pieces += [Moments.at(model, cohort, mine[start::count]) for start in range(count)]
    return Sample(pieces)


def _shifts(moments: Moments, changes: Callable[[Moments], Iterable[Change]]) -> Floats:
    return moments.logits_after(changes(moments)) - moments.logits


def without_each_input(moments: Moments) -> Iterable[Change]:
    return map(moments.without_input, range(len(input_names(moments.cohort))))


def _without_older(variables: list[int], cuts: Floats, moments: Moments) -> Iterable[Change]:
    for variable, cut in product(variables, cuts):
        yield moments.without_records((moments.variables == variable) & (moments.ages > cut))


def _look_back(sample: Sample, variables: list[int], shifts: Floats, runner: Runner) -> list[LookBack]:
    """The share of a variable's effect that goes with its records older than each age, and the area under it.

    If records' effects added up, that area would be their mean age, weighted by effect.
    """
    ages = sample.gathered(lambda piece: piece.ages)
    if not variables or not (ages > 0).any():
        return []
    cuts = np.unique([0, *(float(f"{age:.2g}") for age in np.quantile(ages[ages > 0], AGE_QUANTILES))])
    # There are several ages to try for each variable, so a large sample is halved.
    step = 2 if shifts.shape[1] > 3 * SUBJECTS_PER_JOB else 1
    used = (
        np.repeat(np.arange(len(sample.pieces)), [len(piece.logits) for piece in sample.pieces]) % step == 0
    )
    half = Sample(sample.pieces[::step])
    older = half.shifts(partial(_without_older, variables, cuts[:-1]), runner, "Withholding older records")
    by_age = half.risk_moved(older).mean(axis=1).reshape(len(variables), -1)
    totals = half.risk_moved(shifts[variables][:, used]).mean(axis=1)
    lines = []
    for variable, moved, total in zip(variables, by_age, totals, strict=True):
        if total > 0:
            shares = np.minimum(moved / total, 1)
            lines.append(
                LookBack(
                    name=half.pieces[0].cohort.variables[variable],
                    hours=float(np.trapezoid(np.append(shares, 0), cuts)),
                    older_than_hours=cuts[:-1].tolist(),
                    risk_moved=moved,
                    share_of_effect=shares,
                )
            )
    return lines
