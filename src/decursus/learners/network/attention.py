"""What a fitted ConCare attends to. The weights describe the network and are not contributions to risk."""

from typing import NamedTuple

import numpy as np
import torch

from decursus.arrays import Floats, Ints
from decursus.cohort.cohort import Cohort
from decursus.learners.ensemble import RiskModel
from decursus.learners.sampling import pieces
from decursus.networks import equations as plain
from decursus.networks.kernels import fused
from decursus.networks.kernels.workspace import computing


class Attention(NamedTuple):
    tokens: tuple[str, ...]  # the variables, then "baseline"
    across: Floats  # [head, asking token, token]: the mean over the rows
    final: Floats  # [row, token]


def decay_rates(model: RiskModel, cohort: Cohort) -> dict[str, float]:
    """Each variable's beta in equation 6: the geometric mean over members."""
    logs = [member.network.series.log_decay.detach().cpu().numpy() for member in model.members["network"]]
    return dict(zip(cohort.variables, np.exp(np.mean(logs, 0)).tolist(), strict=True))


@torch.no_grad()
def attention(model: RiskModel, cohort: Cohort, rows: Ints) -> Attention:
    """From the first member, since heads do not correspond between members."""
    member = model.members["network"][0]
    context, sums, finals = member.network.context, [], []
    with computing():
        for piece in pieces(cohort, rows, series=1_000_000 // (len(cohort.variables) + 1)):
            features = member.network.features(member.batcher.batch(cohort, piece))
            sums.append(plain.self_attention(features, context.attend, context.heads)[0].sum(0))
            finals.append(member.network.verdict.attention(context(features, kernels=True)[1]).T)
    across = torch.stack(sums).sum(0) / len(rows)
    return Attention((*cohort.variables, "baseline"), across.cpu().numpy(), torch.cat(finals).cpu().numpy())


@torch.no_grad()
def record_attention(model: RiskModel, cohort: Cohort, row: int) -> Floats:
    """The mean weight over members of each record of `cohort.take([row])`; 0 for those after the point."""
    own = cohort.take(np.array([row]))
    weights, seen = np.zeros(len(own.times)), own.times <= own.point_times[0]
    for member in model.members["network"]:
        found = np.zeros(seen.sum(), np.float32)
        series = plain.SeriesWeights(*(weight.cpu() for weight in member.network.series.weights))
        fused.encode_series(member.batcher.batch(own, np.array([0])), series, found)
        weights[seen] += found / len(model.members["network"])
    return weights
