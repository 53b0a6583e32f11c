"""AdamW, and the running mean of the weights that it passes through."""

from collections.abc import Mapping

import torch
from torch.optim.adamw import adamw

from decursus.arrays import Floats
from decursus.learners.network.weights import Weights

Tensors = list[torch.Tensor]


class Optimiser:
    """Changes `weights` in place. Only matrices decay, as biases and rates should not be pulled to zero.

    It calls torch's function, since its class takes longer to load than a small network takes to train.
    """

    def __init__(self, weights: Weights, rate: float, decay: float) -> None:
        self.means, self._gradients = Weights(weights), Weights(weights)
        self._has_gradients, self._rate, self._steps = False, rate, 0
        self._flats = [torch.from_numpy(each.flat) for each in (self.means, weights)]
        self._groups = [
            (self._state(weights.matrices, self._gradients.matrices), decay),
            (self._state(weights.vectors, self._gradients.vectors), 0.0),
        ]

    @staticmethod
    def _state(
        weights: Floats, gradients: Floats
    ) -> tuple[Tensors, Tensors, Tensors, Tensors, Tensors, Tensors]:
        """As `adamw` takes it: the two moments, no greatest second moment, and the count of steps."""
        first, second = ([torch.zeros(len(weights), dtype=torch.float32)] for _ in range(2))
        return (
            [torch.from_numpy(weights)],
            [torch.from_numpy(gradients)],
            first,
            second,
            [],
            [torch.zeros(())],
        )

    def add(self, gradients: Mapping[str, Floats]) -> None:
        for name, sums in self._gradients.items():
            sums[...] = sums + gradients[name] if self._has_gradients else gradients[name]
        self._has_gradients = True

    def step(self, averaged_steps: float = 1) -> None:
        """Uses up the gradients. The mean reaches back about this many steps, or a quarter of all."""
        for state, decay in self._groups:
            adamw(
                *state, fused=True, amsgrad=False, beta1=0.9, beta2=0.999, lr=self._rate, weight_decay=decay,
                eps=1e-8, maximize=False,
            )  # fmt: skip
        self._has_gradients, self._steps = False, self._steps + 1
        self._flats[0].lerp_(self._flats[1], 1 / min(averaged_steps, 1 + self._steps / 4))
