"""Every network by its name in a study. Each takes a `Batch` and returns an `Output`."""

import torch

from decursus.networks.baselines.ablations import OneChannelConCare, PositionalConCare
from decursus.networks.baselines.attentive import Sand, Transformer
from decursus.networks.baselines.layers import Baseline
from decursus.networks.baselines.recurrent import AttentiveGru, ContextualRnn, Retain, TimeAwareLstm
from decursus.networks.batch import Shape
from decursus.networks.concare import ConCareNetwork

Network = ConCareNetwork | Baseline

_BASELINES = {
    "gru": AttentiveGru,
    "retain": Retain,
    "t-lstm": TimeAwareLstm,
    "mca-rnn": ContextualRnn,
    "transformer": Transformer,
    "sand": Sand,
}
_ABLATIONS = {"concare-pe": PositionalConCare, "concare-mc": OneChannelConCare}


def build_network(name: str, shape: Shape, generator: torch.Generator, decorrelation: float) -> Network:
    if name in _BASELINES:
        return _BASELINES[name](shape, generator)
    return _ABLATIONS.get(name, ConCareNetwork)(
        shape, generator, 0.0 if name == "concare-de" else decorrelation
    )
