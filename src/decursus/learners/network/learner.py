"""A network with its scalers, as one part of a risk model. ConCare predicts without loading torch."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from decursus.arrays import Floats, Ints, State, under
from decursus.cohort.cohort import Cohort
from decursus.learners.baseline_terms import BaselineTerms
from decursus.learners.catalogue import model_named
from decursus.learners.intervals import Intervals
from decursus.learners.learner import Learner, Lesson
from decursus.learners.log import NetworkLog
from decursus.learners.network.batching import Batcher, batch_rows
from decursus.learners.network.hazards import Hazards
from decursus.learners.network.repeats import Repeats, find_repeats
from decursus.learners.network.weights import Weights
from decursus.learners.scaling import SeriesScaler
from decursus.networks.kernels.passes import ConCarePass
from decursus.networks.kernels.workspace import computing
from decursus.study.schema import ModelSettings

if TYPE_CHECKING:
    from decursus.networks.modules import Network


class NetworkLearner(Learner):
    share = 0.5

    @classmethod
    def learn(cls, cohort: Cohort, lesson: Lesson) -> State:
        from decursus.learners.network.training import train_network  # loads torch

        batcher = Batcher.fitted(cohort, lesson.train, rich=lesson.settings.recipe == "tuned")
        weights, log = train_network(batcher, cohort, lesson)
        parts = {"network": weights, "series": batcher.series._asdict()}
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
        self._settings, self._hazards, self._saved = settings, Hazards(intervals), under("network.", arrays)
        self.heads = settings.heads or 1

    @cached_property
    def weights(self) -> Weights:
        return Weights(self._saved)

    @cached_property
    def network(self) -> "Network":
        """As a torch module. Once asked for, it is what predicts, so that changes to it count."""
        import torch

        from decursus.learners.network.pupil import new_network

        network = new_network(self._settings, self.batcher, self._hazards, seed=0).eval()
        network.load_state_dict({name: torch.tensor(self._saved[name]) for name in network.state_dict()})
        return network

    def _logits(self, cohort: Cohort, rows: Ints, repeats: Repeats | None) -> Floats:
        if not model_named(self._settings.name).has_kernels or "network" in vars(self):
            from decursus.networks.modules import scores_of

            scores = scores_of(self.network, self.batcher.batch(cohort, rows))
        elif repeats:
            batch = self.batcher.batch(cohort, rows, kept=repeats.is_new)
            batch = batch._replace(latest=repeats.latest * (1 / self.batcher.series.hours[0]))
            scores = ConCarePass(self.weights, self.heads, batch, sources=repeats.sources).scores
        else:
            scores = ConCarePass(self.weights, self.heads, self.batcher.batch(cohort, rows)).scores
        return self._hazards.logits(scores, self._saved["intercepts"])

    @staticmethod
    def logits(members: list["NetworkLearner"], cohort: Cohort, rows: Ints) -> Floats:
        logits = []
        with computing():
            for piece in batch_rows(cohort, rows):
                repeats = find_repeats(cohort, piece)
                logits.append(
                    np.mean([one._logits(cohort, piece, repeats) for one in members], 0, np.float64)
                )
        return np.concatenate(logits)
