"""From an entry of the catalogue to a network."""

from pkgutil import resolve_name

import torch

from decursus.networks.baselines.layers import Baseline
from decursus.networks.batch import Shape
from decursus.networks.catalogue import Architecture
from decursus.networks.concare import ConCareNetwork

Network = ConCareNetwork | Baseline


def build_network(
    kind: Architecture, shape: Shape, generator: torch.Generator, decorrelation: float
) -> Network:
    builder = resolve_name(f"decursus.networks.{kind.builder}")
    return builder(shape, generator, decorrelation) if kind.decorrelates else builder(shape, generator)
