"""A network with its scalers, as one part of a risk model."""

from importlib.util import find_spec

import numpy as np
import torch

from decursus.arrays import Floats, Ints, State, under
from decursus.cohort.cohort import Cohort
from decursus.errors import InputError
from decursus.learners.baseline_terms import BaselineTerms
from decursus.learners.catalogue import model_named
from decursus.learners.intervals import Intervals
from decursus.learners.learner import Learner, Lesson
from decursus.learners.log import NetworkLog
from decursus.learners.network.batching import Batcher
from decursus.learners.network.hazards import HazardNetwork, scores_needed
from decursus.learners.network.training import network_logits, train_network
from decursus.learners.sampling import sample_of
from decursus.learners.scaling import SeriesScaler
from decursus.networks.baselines.visits import Binning
from decursus.networks.building import build_network
from decursus.networks.concare import SeriesEncoder
from decursus.networks.kernels.workspace import computing
from decursus.study.schema import ModelSettings


def _build(settings: ModelSettings, intervals: Intervals, batcher: Batcher, seed: int) -> HazardNetwork:
    kind = model_named(settings.name).network
    assert kind and settings.hidden and settings.heads and settings.decorrelation is not None
    shape = batcher.shape(settings.hidden, settings.heads, scores_needed(intervals))
    body = build_network(kind, shape, torch.Generator().manual_seed(seed), settings.decorrelation)
    return HazardNetwork(body, intervals)


def _fit_bins(network: HazardNetwork, batcher: Batcher, cohort: Cohort, train: Ints) -> None:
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
            network = _build(settings, lesson.intervals, batcher, lesson.seed)
            _fit_bins(network, batcher, cohort, train)
            network.intercepts.data[:] = torch.tensor(lesson.trials(cohort, train).usual_logits().ravel())
            if tuned and isinstance(series := getattr(network.body, "series", None), SeriesEncoder):
                series.span(batcher.series.lengths)
            log = train_network(network.to(_device(settings)), batcher, cohort, lesson)
        parts = {
            "network": {name: weight.cpu().numpy() for name, weight in network.state_dict().items()},
            "series": batcher.series._asdict(),
        }
        arrays = {f"{part}.{name}": array for part, own in parts.items() for name, array in own.items()}
        inputs = {"features": batcher.features, "marks": batcher.marks, "baseline": batcher.baseline.saved()}
        return inputs | {"log": log.to_json()}, arrays

    def __init__(self, settings: ModelSettings, intervals: Intervals, state: State) -> None:
        plain, arrays = state
        scalers = SeriesScaler(**under("series.", arrays)), BaselineTerms.restored(plain["baseline"])
        self.batcher, self.log = (
            Batcher(*scalers, plain["features"], plain["marks"]),
            NetworkLog(**plain["log"]),
        )
        self.hazards = _build(settings, intervals, self.batcher, seed=0).eval()
        self.network = self.hazards.body
        self.hazards.load_state_dict({name: torch.tensor(a) for name, a in under("network.", arrays).items()})

    @staticmethod
    def logits(members: list["NetworkLearner"], cohort: Cohort, rows: Ints) -> Floats:
        with computing():
            return np.mean([network_logits(one.hazards, one.batcher, cohort, rows) for one in members], 0)
