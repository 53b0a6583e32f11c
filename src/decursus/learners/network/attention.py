"""What a fitted ConCare attends to. The weights describe the network and are not contributions to risk."""

from typing import NamedTuple

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.cohort.cohort import Cohort
from decursus.learners.ensemble import RiskModel
from decursus.learners.sampling import pieces
from decursus.networks.kernels.passes import ConCarePass
from decursus.networks.kernels.workspace import computing


class Attention(NamedTuple):
    tokens: tuple[str, ...]  # the variables, then "baseline"
    across: Floats  # [head, asking token, token]: the mean over the rows
    final: Floats  # [row, token]


def decay_rates(model: RiskModel, cohort: Cohort) -> dict[str, float]:
    """Each variable's beta in equation 6: the geometric mean over members."""
    logs = [member.weights["series.log_decay"] for member in model.members["network"]]
    return dict(zip(cohort.variables, np.exp(np.mean(logs, 0)).tolist(), strict=True))


def attention(model: RiskModel, cohort: Cohort, rows: Ints) -> Attention:
    """From the first member, since heads do not correspond between members."""
    import torch

    from decursus.networks.equations import self_attention

    member, sums, finals = model.members["network"][0], [], []
    with computing():
        for piece in pieces(cohort, rows, series=1_000_000 // (len(cohort.variables) + 1)):
            found = ConCarePass(member.weights, member.heads, member.batcher.batch(cohort, piece))
            features, attend = map(torch.from_numpy, (found.features, member.weights["context.attend"]))
            sums.append(self_attention(features, attend, member.heads)[0].sum(0).numpy())
            finals.append(found.context.attention)
    return Attention((*cohort.variables, "baseline"), np.sum(sums, 0) / len(rows), np.concatenate(finals))


def record_attention(model: RiskModel, cohort: Cohort, row: int) -> Floats:
    """The mean weight over members of each record of `cohort.take([row])`; 0 for those after the point."""
    own = cohort.take(np.array([row]))
    weights, seen = np.zeros(len(own.times)), own.times <= own.point_times[0]
    for member in model.members["network"]:
        found = np.zeros(seen.sum(), np.float32)
        ConCarePass(
            member.weights, member.heads, member.batcher.batch(own, np.array([0])), record_weights=found
        )
        weights[seen] += found / len(model.members["network"])
    return weights
