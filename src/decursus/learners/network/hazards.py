"""A network's last step: from a few scores to log odds for each interval and cause."""

import numpy as np
import torch
from torch import Tensor, nn

from decursus.learners.intervals import Intervals
from decursus.networks.batch import Batch
from decursus.networks.building import Network
from decursus.networks.concare import Output


def scores_needed(intervals: Intervals) -> int:
    """A level for each cause and, with several intervals, a trend. Rare events could not support more."""
    return intervals.causes * min(2, len(intervals.ends))


class HazardNetwork(nn.Module):
    shapes: Tensor

    def __init__(self, body: Network, intervals: Intervals) -> None:
        super().__init__()
        count = len(intervals.ends)
        self.body, self.intercepts = body, nn.Parameter(torch.zeros(count * intervals.causes))
        shapes = np.kron(np.array([np.ones(count), intervals.trend])[:count], np.eye(intervals.causes))
        self.register_buffer("shapes", torch.tensor(shapes, dtype=torch.float32), persistent=False)
        self._layout = count, intervals.causes

    def logits(self, scores: Tensor) -> Tensor:
        """[point, score] to [point, interval, cause]."""
        return torch.addmm(self.intercepts, scores, self.shapes).unflatten(1, self._layout)

    def forward(self, batch: Batch) -> Output:
        scores, penalty = self.body(batch)
        return Output(self.logits(scores), penalty)
