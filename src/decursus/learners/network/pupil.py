"""A network while it trains. ConCare on a CPU runs as kernels alone; any other goes through torch."""

import copy
from collections.abc import Mapping
from importlib.util import find_spec

import numpy as np
import torch

from decursus.arrays import Floats
from decursus.cohort.cohort import Cohort
from decursus.errors import InputError
from decursus.learners.catalogue import model_named
from decursus.learners.learner import Lesson
from decursus.learners.network.batching import Batcher
from decursus.learners.network.hazards import Hazards
from decursus.learners.network.weights import Weights
from decursus.learners.sampling import sample_of
from decursus.networks.baselines.visits import Binning
from decursus.networks.batch import Batch
from decursus.networks.concare import SeriesEncoder
from decursus.networks.kernels.passes import ConCarePass
from decursus.networks.modules import ModulePass, Network, build_network, load, scores_of
from decursus.study.schema import ModelSettings


def new_network(settings: ModelSettings, batcher: Batcher, hazards: Hazards, seed: int) -> Network:
    kind = model_named(settings.name).network
    assert kind and settings.hidden and settings.heads and settings.decorrelation is not None
    shape = batcher.shape(settings.hidden, settings.heads, hazards.scores)
    return build_network(kind, shape, torch.Generator().manual_seed(seed), settings.decorrelation)


def _device(settings: ModelSettings) -> str:
    if settings.device == "cuda" and not torch.cuda.is_available():
        raise InputError(
            '[model] asks for `device = "cuda"`, but PyTorch finds no GPU here. Use "cpu" or "auto".'
        )
    if settings.device != "auto":
        return settings.device
    return "cuda" if torch.cuda.is_available() and find_spec("triton") else "cpu"


class Pupil:
    """`weights` are the network's, its `"intercepts"` and, if it forecasts, its `"readouts"`."""

    def __init__(self, batcher: Batcher, cohort: Cohort, lesson: Lesson, forecasts: bool) -> None:
        settings, self.hazards = lesson.settings, Hazards(lesson.intervals)
        network = new_network(settings, batcher, self.hazards, lesson.seed)
        for part in network.modules():
            if isinstance(part, Binning):
                rows = sample_of(cohort, lesson.train, records=200_000)
                part.fit(batcher.batch(cohort, rows[np.diff(cohort.point_subjects[rows], append=-1) != 0]))
            if isinstance(part, SeriesEncoder) and settings.recipe == "tuned":
                part.span(batcher.series.lengths)
        self.fixed = {name: own.numpy() for name, own in network.state_dict().items()}
        start = {name: self.fixed.pop(name) for name, _ in network.named_parameters()}
        start["intercepts"] = lesson.trials(cohort, lesson.train).usual_logits().ravel()
        if forecasts:
            start["readouts"] = np.zeros((len(cohort.variables) + 1, 2, settings.hidden or 0))
        self.weights, self._heads, device = Weights(start), settings.heads or 1, _device(settings)
        self.penalty_weight = 1.0  # a module weighs its own
        self._modules: tuple[Network, Network] | None = None  # to train, and to predict
        if device == "cpu" and model_named(settings.name).has_kernels:
            self.penalty_weight = network.decorrelation  # type: ignore[assignment]
        else:
            self._modules = network.to(device).train(), copy.deepcopy(network).eval()

    def practise(self, batch: Batch) -> ConCarePass | ModulePass:
        if self._modules:
            return ModulePass(self._modules[0], self.weights, batch)
        return ConCarePass(self.weights, self._heads, batch, training=True)

    def logits(self, weights: Mapping[str, Floats], batch: Batch) -> Floats:
        """With other weights, and nothing kept for a backward pass."""
        if self._modules:
            load(self._modules[1], weights)
            scores = scores_of(self._modules[1], batch)
        else:
            scores = ConCarePass(weights, self._heads, batch).scores
        return self.hazards.logits(scores, weights["intercepts"])
