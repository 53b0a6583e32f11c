"""AdamW as PyTorch's one fused call. `torch.optim` would first load its compiler, which takes seconds."""

import torch
from torch import nn


class Adam:
    """Adam, which with `decay` also pulls matrices towards zero."""

    def __init__(self, weights: list[nn.Parameter], rate: float, decay: float) -> None:
        self._weights, self._rate, self._decay = weights, rate, decay
        self._moments = {weight: (torch.zeros_like(weight), torch.zeros_like(weight)) for weight in weights}
        self._steps = weights[0].new_zeros(())

    @torch.no_grad()
    def step(self) -> None:
        """Moves the weights along their gradients, and clears those."""
        self._steps += 1
        for matrices in (True, False):
            group = [w for w in self._weights if (w.ndim > 1) == matrices and w.grad is not None]
            if group:
                means, squares = zip(*(self._moments[weight] for weight in group), strict=True)
                gradients: list = [weight.grad for weight in group]
                torch._fused_adamw_(
                    tuple(group), gradients, means, squares, [], [self._steps] * len(group),
                    lr=self._rate, beta1=0.9, beta2=0.999, weight_decay=self._decay * matrices, eps=1e-8,
                    amsgrad=False, maximize=False,
                )  # fmt: skip
        for weight in self._weights:
            weight.grad = None
