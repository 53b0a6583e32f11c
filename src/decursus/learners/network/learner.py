"""A network with its scalers, as one part of a risk model."""

from dataclasses import asdict
from importlib.util import find_spec

import numpy as np
import torch

from decursus.arrays import Floats, Ints, State, under
from decursus.cohort.cohort import Cohort
from decursus.errors import InputError
from decursus.learners.catalogue import model_named
from decursus.learners.learner import Learner, Lesson
from decursus.learners.log import NetworkLog
from decursus.learners.network.batching import Batcher
from decursus.learners.network.training import network_logits, train_network
from decursus.learners.sampling import sample_of
from decursus.learners.scaling import BaselineScaler, SeriesScaler
from decursus.networks.baselines.visits import Binning
from decursus.networks.building import Network, build_network
from decursus.networks.kernels.workspace import computing
from decursus.study.schema import ModelSettings


def _build(settings: ModelSettings, batcher: Batcher, seed: int) -> Network:
    kind = model_named(settings.name).network
    assert kind and settings.hidden and settings.heads and settings.decorrelation is not None
    shape, generator = batcher.shape(settings.hidden, settings.heads), torch.Generator().manual_seed(seed)
    return build_network(kind, shape, generator, settings.decorrelation)


def _fit_bins(network: Network, batcher: Batcher, cohort: Cohort, train: Ints) -> None:
    for binning in network.modules():
        if isinstance(binning, Binning):
            rows = sample_of(cohort, train, records=200_000)
            binning.fit(batcher.batch(cohort, rows[np.diff(cohort.point_subjects[rows], append=-1) != 0]))


def _device(settings: ModelSettings) -> str:
    if settings.device == "cuda" and not torch.cuda.is_available():
        raise InputError(
            '[model] asks for `device = "cuda"`, but PyTorch finds no GPU here. Use "cpu" or "auto".'
        )
    if settings.device != "auto":
        return settings.device
    return "cuda" if torch.cuda.is_available() and find_spec("triton") else "cpu"


class NetworkLearner(Learner):
    share = 0.5

    @classmethod
    def learn(cls, cohort: Cohort, lesson: Lesson) -> State:
        settings, train = lesson.settings, lesson.train
        tuned = settings.recipe == "tuned"
        batcher = Batcher.fitted(cohort, train, rich=tuned)
        with computing(lesson.cores):
            network = _build(settings, batcher, lesson.seed)
            _fit_bins(network, batcher, cohort, train)
            if tuned:
                network.start_near(
                    batcher.series.lengths, float(cohort.labels[train].mean().clip(1e-4, 1 - 1e-4))
                )
            log = train_network(network.to(_device(settings)), batcher, cohort, lesson)
        parts = {
            "network": {name: weight.cpu().numpy() for name, weight in network.state_dict().items()},
            "series": batcher.series._asdict(),
            "baseline": batcher.baseline._asdict(),
        }
        arrays = {f"{part}.{name}": array for part, own in parts.items() for name, array in own.items()}
        return {"features": batcher.features, "log": asdict(log)}, arrays

    def __init__(self, settings: ModelSettings, state: State) -> None:
        plain, arrays = state
        scalers = SeriesScaler(**under("series.", arrays)), BaselineScaler(**under("baseline.", arrays))
        self.batcher, self.log = Batcher(*scalers, plain["features"]), NetworkLog.restore(plain["log"])
        self.network = _build(settings, self.batcher, seed=0).eval()
        self.network.load_state_dict({name: torch.tensor(a) for name, a in under("network.", arrays).items()})

    @staticmethod
    def logits(members: list["NetworkLearner"], cohort: Cohort, rows: Ints) -> Floats:
        with computing():
            return np.mean([network_logits(one.network, one.batcher, cohort, rows) for one in members], 0)
