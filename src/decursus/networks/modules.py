"""Any network as a torch module: how it is built, and how it runs on weights that numpy holds."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pkgutil import resolve_name

import numpy as np
import torch
from torch import Tensor

from decursus.arrays import Floats
from decursus.networks.baselines.layers import Baseline
from decursus.networks.batch import Batch, Shape
from decursus.networks.catalogue import Architecture
from decursus.networks.concare import ConCareNetwork

Network = ConCareNetwork | Baseline


def build_network(
    kind: Architecture, shape: Shape, generator: torch.Generator, decorrelation: float
) -> Network:
    builder = resolve_name(f"decursus.networks.{kind.builder}")
    return builder(shape, generator, decorrelation) if kind.decorrelates else builder(shape, generator)


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """Jobs have a core each, and results must not depend on the number of threads."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def scores_of(network: Network, batch: Batch) -> Floats:
    with one_torch_thread(), torch.inference_mode():
        return network(batch).logits.numpy(force=True)


class ModulePass:
    """One batch through a module that is training, on its own device. It is used as a `ConCarePass` is."""

    def __init__(self, network: Network, weights: Mapping[str, Floats], batch: Batch) -> None:
        self._weights = load(network, weights)
        if "readouts" in weights:
            assert isinstance(network, ConCareNetwork)
            (scores, penalty), tokens = network.with_tokens(batch)
            self._weights["readouts"] = torch.from_numpy(weights["readouts"]).to(tokens).requires_grad_()
            readings = (tokens @ self._weights["readouts"].mT).transpose(0, 1)
        else:
            scores, penalty = network(batch)
            readings = scores.new_zeros(0)
        self._outputs = scores, readings, penalty
        self.scores, self.readings = scores.numpy(force=True), readings.numpy(force=True)

    def backward(self, to_scores: Floats, to_readings: Floats, to_penalty: float) -> Mapping[str, Floats]:
        given = zip(self._outputs, (to_scores, to_readings, np.array(to_penalty)), strict=True)
        loss = torch.stack(
            [(output * torch.from_numpy(slope).to(output)).sum() for output, slope in given]
        ).sum()
        gradients = torch.autograd.grad(loss, list(self._weights.values()), materialize_grads=True)
        return {name: own.numpy(force=True) for name, own in zip(self._weights, gradients, strict=True)}


def load(network: Network, weights: Mapping[str, Floats]) -> dict[str, Tensor]:
    """Gives the network these weights, and returns its parameters. On a CPU they share their memory."""
    parameters: dict[str, Tensor] = dict(network.named_parameters())
    for name, parameter in parameters.items():
        parameter.data = torch.from_numpy(weights[name]).to(parameter.device)
    return parameters
