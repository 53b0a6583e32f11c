"""The one training loop, for every network."""

import copy
from collections.abc import Iterator

import numpy as np
import torch
from torch import nn

from decursus.arrays import Floats, Ints
from decursus.cohort.cohort import Cohort
from decursus.errors import InputError
from decursus.learners.learner import Lesson
from decursus.learners.log import Epoch, NetworkLog
from decursus.learners.network.batching import Batcher
from decursus.learners.network.hazards import HazardNetwork
from decursus.learners.network.objective import Objective
from decursus.learners.sampling import pieces
from decursus.networks.kernels.simd import LANES
from decursus.notices import Steps
from decursus.running.jobs import stop_if_cancelled

_PIECE = 40_000
_PATIENCE = {"paper": 10, "tuned": 4}
# The tuned recipe's changes to the paper's loop.
_WEIGHT_DECAY = 0.05
_VISITS_PER_EPOCH = 8
_FEWEST_STEPS = 24
_AVERAGED_EPOCHS = 3


@torch.inference_mode()
def network_logits(network: nn.Module, batcher: Batcher, cohort: Cohort, rows: Ints) -> Floats:
    logits = []
    for piece in pieces(cohort, rows, _PIECE):
        stop_if_cancelled()
        logits.append(network(batcher.batch(cohort, piece)).logits)
    return torch.cat(logits).cpu().double().numpy()


def _batches(
    subjects: Ints, size: int, most_visits: float, rng: np.random.Generator
) -> Iterator[tuple[Ints, Floats]]:
    """An epoch's batches of positions in `subjects`, with weights that make up for visits left out."""
    _, owner, visits = np.unique(subjects, return_inverse=True, return_counts=True)
    weights = np.maximum(visits / most_visits, 1)[owner]
    drawn = np.flatnonzero(rng.random(len(owner)) * weights < 1)
    count = -(-len(visits) // size)
    batch = (rng.permutation(len(visits)) % count)[owner[drawn]]
    for chosen in np.split(drawn[np.argsort(batch, kind="stable")], np.cumsum(np.bincount(batch))[:-1]):
        if len(chosen):
            yield chosen, (weights[chosen] * count / len(owner)).astype(np.float32)


def _small_batch(population: int) -> int:
    """A size that gives an epoch enough steps; in whole vectors, as a part of one takes as long."""
    size = population // _FEWEST_STEPS
    return max(8, size) if size < LANES else round(size / LANES) * LANES


def adam(weights: list[nn.Parameter], rate: float, decay: float) -> torch.optim.AdamW:
    """Only matrices decay, as biases and rates should not be pulled to zero."""
    groups = [
        {"params": [weight for weight in weights if weight.ndim > 1], "weight_decay": decay},
        {"params": [weight for weight in weights if weight.ndim <= 1], "weight_decay": 0},
    ]
    return torch.optim.AdamW(groups, rate, fused=True)


def train_network(network: HazardNetwork, batcher: Batcher, cohort: Cohort, lesson: Lesson) -> NetworkLog:
    """Leaves the network with the weights that did best on the lesson's `stop` rows, and returns the log."""
    settings, subjects = lesson.settings, cohort.point_subjects[lesson.train]
    assert settings.epochs and settings.batch_size and settings.learning_rate, "the recipe fills these in"
    tuned, population = settings.recipe == "tuned", len(np.unique(subjects))
    size = min(settings.batch_size, _small_batch(population)) if tuned else settings.batch_size
    # The tuned recipe keeps a running mean of recent weights, which is steadier than the last.
    averaged, span = (
        copy.deepcopy(network).eval(),
        max(1, _AVERAGED_EPOCHS * population / size) if tuned else 1,
    )
    weights, means = ([weight.data for weight in each.parameters()] for each in (network, averaged))
    objective = Objective(network.train(), batcher, cohort, lesson)
    optimiser = adam(objective.weights, settings.learning_rate, _WEIGHT_DECAY if tuned else 0)
    epochs: list[Epoch] = []
    stopping = lesson.trials(cohort, lesson.stop)
    best, kept, step = 0, {}, 0
    with Steps("Epochs", settings.epochs) as progress:
        for epoch in range(1, settings.epochs + 1):
            losses = []
            for chosen, shares in _batches(
                subjects, size, _VISITS_PER_EPOCH if tuned else np.inf, objective.rng
            ):
                losses.append(objective.backpropagate(chosen, shares))
                optimiser.step()
                optimiser.zero_grad()
                step += 1
                torch._foreach_lerp_(means, weights, 1 / min(span, 1 + step / 4))
            loss = stopping.loss(network_logits(averaged, batcher, cohort, lesson.stop))
            if not np.isfinite(loss):
                raise InputError("Training diverged. Lower `learning_rate` in [model].")
            epochs.append(Epoch(epoch=epoch, loss=torch.stack(losses).mean().item(), validation_loss=loss))
            if not best or loss < epochs[best - 1].validation_loss:
                best, kept = epoch, copy.deepcopy(averaged.state_dict())
            progress.advance()
            if epoch - best >= _PATIENCE[settings.recipe]:
                break
    network.load_state_dict(kept)
    why = (
        "the most allowed" if epoch == settings.epochs else "as the loss on set-aside patients no longer fell"
    )
    return NetworkLog(
        epochs=epochs, best_epoch=best, stopped=f"stopped at epoch {epoch}, {why}, and kept epoch {best}."
    )
