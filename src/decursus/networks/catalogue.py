"""Every network, by its name in a study. Each takes a `Batch` and returns an `Output`.

Only names are held here, so that reading a study loads no torch.
"""

from typing import NamedTuple


class Architecture(NamedTuple):
    title: str
    builder: str  # `module:name` under `networks`, of a class that takes a shape and a generator
    attends: bool = False  # whether it is ConCare whole, with its attention over each variable's records
    decorrelates: bool = False  # whether it also takes the weight of the decorrelation loss
    has_heads: bool = True


_CONCARE = "concare:ConCareNetwork"
NETWORKS = {
    "concare-net": Architecture("ConCare's network alone", _CONCARE, attends=True, decorrelates=True),
    "concare-de": Architecture("The network without the decorrelation loss", _CONCARE, attends=True),
    "concare-pe": Architecture(
        "The network with positions in place of GRUs",
        "baselines.ablations:PositionalConCare",
        decorrelates=True,
    ),
    "concare-mc": Architecture(
        "The network with one GRU over whole visits",
        "baselines.ablations:OneChannelConCare",
        decorrelates=True,
    ),
    "gru": Architecture("A GRU with attention", "baselines.recurrent:AttentiveGru", has_heads=False),
    "retain": Architecture(
        "RETAIN: attention in reverse time", "baselines.recurrent:Retain", has_heads=False
    ),
    "t-lstm": Architecture(
        "T-LSTM: memory that fades with time", "baselines.recurrent:TimeAwareLstm", has_heads=False
    ),
    "mca-rnn": Architecture(
        "MCA-RNN, reconstructed from its abstract", "baselines.recurrent:ContextualRnn", has_heads=False
    ),
    "transformer": Architecture("A transformer encoder", "baselines.attentive:Transformer"),
    "sand": Architecture("SAnD: causal self-attention", "baselines.attentive:Sand"),
}
