"""The one training loop, for every network."""

import threading
from contextlib import nullcontext
from functools import partial

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.cohort.cohort import Cohort
from decursus.errors import InputError
from decursus.evaluation.logistic import Trials
from decursus.learners.learner import Lesson
from decursus.learners.log import Epoch, NetworkLog
from decursus.learners.network import draws
from decursus.learners.network.batching import Batcher
from decursus.learners.network.objective import Objective
from decursus.learners.network.optimiser import Optimiser
from decursus.learners.sampling import records_of
from decursus.networks.kernels.workspace import computing
from decursus.networks.modules import one_torch_thread
from decursus.notices import Steps

_PATIENCE = {"paper": 10, "tuned": 4}
# The tuned recipe's changes to the paper's loop.
_WEIGHT_DECAY = 0.05
_AVERAGED_EPOCHS = 3
# A small step is mostly Python. Threads that take such steps at once spend longer in handing over Python's
# lock than in working, so they take turns, an epoch each.
_SMALL_STEP = 10_000  # records, with each token of a prediction counted as ten
_turns = threading.Lock()


def _has_small_steps(cohort: Cohort, subjects: Ints, chances: Floats, size: int) -> bool:
    distinct = np.unique(subjects)
    work = records_of(cohort, distinct).sum() + 10 * chances.sum() * (len(cohort.variables) + 1)
    return bool(work * min(1, size / len(distinct)) < _SMALL_STEP)


def _epoch(
    objective: Objective, optimiser: Optimiser, batches: list[tuple[Ints, Floats]], averaged: float
) -> float:
    """Takes a step for each batch, and returns their mean loss."""
    trials, done, losses = objective.trials(*map(np.concatenate, zip(*batches, strict=True))), 0, []
    for chosen, _ in batches:
        losses.append(
            objective.backpropagate(chosen, trials[done : (done := done + len(chosen))], optimiser.add)
        )
        optimiser.step(averaged)
    return float(np.mean(losses))


def train_network(batcher: Batcher, cohort: Cohort, lesson: Lesson) -> tuple[dict[str, Floats], NetworkLog]:
    """The weights that did best on the lesson's `stop` rows, and the log."""
    settings, subjects = lesson.settings, cohort.point_subjects[lesson.train]
    assert settings.epochs and settings.batch_size and settings.learning_rate, "the recipe fills these in"
    tuned, population = settings.recipe == "tuned", len(np.unique(subjects))
    size = min(settings.batch_size, draws.small_batch(population)) if tuned else settings.batch_size
    # The tuned recipe keeps a running mean of recent weights, which is steadier than the last.
    averaged = max(1, _AVERAGED_EPOCHS * population / size) if tuned else 1
    epochs: list[Epoch] = []
    chances = draws.draw_chances(cohort, lesson.train, lesson.taught) if tuned else np.ones(len(subjects))
    stop, weights = draws.stopping_rows(cohort, lesson.stop, np.random.default_rng(lesson.seed))
    stopping = Trials(*(part * weights[:, None, None] for part in lesson.trials(cohort, stop)))
    turn = _turns if _has_small_steps(cohort, subjects, chances, size) else nullcontext()
    best, kept = 0, {}
    with one_torch_thread(), computing(lesson.cores), Steps("Epochs", settings.epochs) as progress:
        objective = Objective(batcher := batcher.for_reuse(cohort), cohort, lesson)
        pupil = objective.pupil
        optimiser = Optimiser(pupil.weights, settings.learning_rate, _WEIGHT_DECAY if tuned else 0)
        for epoch in range(1, settings.epochs + 1):
            batches = list(draws.batches(subjects, size, chances, objective.rng))
            with turn, np.errstate(all="ignore"):  # a loss that is not finite gets its own message
                trained = _epoch(objective, optimiser, batches, averaged)
                loss = stopping.loss(batcher.in_pieces(partial(pupil.logits, optimiser.means), cohort, stop))
            if not np.isfinite(loss):
                raise InputError("Training diverged. Lower `learning_rate` in [model].")
            epochs.append(Epoch(epoch=epoch, loss=trained, validation_loss=loss))
            if not best or loss < epochs[best - 1].validation_loss:
                best = epoch
                kept = {name: mean.copy() for name, mean in optimiser.means.items() if name != "readouts"}
            progress.advance()
            if epoch - best >= _PATIENCE[settings.recipe]:
                break
    why = (
        "the most allowed" if epoch == settings.epochs else "as the loss on set-aside patients no longer fell"
    )
    return kept | pupil.fixed, NetworkLog(
        epochs=epochs, best_epoch=best, stopped=f"stopped at epoch {epoch}, {why}, and kept epoch {best}."
    )
