"""The plain statement against values worked out apart from it."""

import math

import numpy as np
import pytest
import torch
from random_batches import lively_network, random_batch

from decursus.networks import equations as plain
from decursus.networks.equations import decorrelation_loss


@pytest.mark.parametrize(
    ("match", "age", "decay", "expected"),
    [
        (1.0, 0.0, 1.0, 0.7615941560),  # log(e) is 1, which leaves tanh(1)
        (math.log(3), 4 * (math.e**2 - math.e), 1.0, 0.5),  # sigmoid 3/4, log 2, tanh(log(3) / 2)
        (-math.log(3), 4 / 3 * (math.e**4 - math.e), 0.25, -0.8),  # sigmoid 1/4, log 4, tanh(-log(3))
        (0.0, 100.0, 2.0, 0.0),
    ],
)
def test_equation_6(match, age, decay, expected):
    found = plain.decayed_score(*torch.tensor([match, age, decay], dtype=torch.float64))
    assert found.item() == pytest.approx(expected, abs=1e-9)


def test_equation_13():
    # First position: centred rows (-1, -2, 0), (0, 0, 0), (1, 2, 0). The one covariance off the diagonal
    # is 4/3, and stands twice. Second position: the components are uncorrelated.
    first, second = [[1, 2, 5], [2, 4, 5], [3, 6, 5]], [[1, 1, 0], [0, -2, 0], [-1, 1, 0]]
    attended = torch.tensor([first, second], dtype=torch.float64)
    assert decorrelation_loss(attended).item() == pytest.approx((2 * (4 / 3) ** 2 / 2 + 0) / 2)


def test_equation_13s_gradient_is_its_slope():
    attended = torch.randn(2, 5, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    assert torch.autograd.gradcheck(lambda u: 3 * decorrelation_loss(u), attended.requires_grad_())


def test_equation_2_is_torchs_gru():
    network = lively_network(random_batch(0), 8, 2, 0)
    given, recurrent = network.series.input[0], network.series.recurrent[0]
    gru, x = torch.nn.GRU(2, 8, batch_first=True), torch.randn(3, 7, 2)
    theirs = given[:, [1, 2, 0]].flatten(1)  # PyTorch puts the candidate last
    weights = theirs[:-1].T, recurrent.flatten(1).T, theirs[-1], torch.zeros(24)
    gru.load_state_dict(dict(zip(gru.state_dict(), weights, strict=True)))
    torch.testing.assert_close(plain.gru(x, given, recurrent), gru(x)[0])


def test_equations_8_to_11_are_torchs_encoder_layer():
    context = lively_network(random_batch(0), 8, 2, 0).context
    layer, x = torch.nn.TransformerEncoderLayer(8, 2, 16, dropout=0), torch.randn(3, 5, 8)
    weights = (
        *(context.attend, torch.zeros(24), context.merge, torch.zeros(8)),
        *(context.expand, context.expand_bias, context.contract, context.contract_bias),
        *context.first_norm.chunk(2),
        *context.second_norm.chunk(2),
    )
    layer.load_state_dict(dict(zip(layer.state_dict(), weights, strict=True)))
    torch.testing.assert_close(context(x)[1], layer(x))


def test_equations_14_to_19_token_by_token():
    verdict, mixed = lively_network(random_batch(0), 8, 2, 0).verdict, torch.randn(4, 1, 8)
    w = {name: weight.detach().numpy() for name, weight in verdict.named_parameters()}
    tokens = mixed[:, 0].numpy()
    scores = np.exp([math.tanh((w["query"] @ tokens[-1]) @ (tokens[i] @ w["keys"][i])) for i in range(4)])
    expected = w["weight"][0] @ (scores / scores.sum() @ tokens) + w["bias"][0]
    assert verdict(mixed).item() == pytest.approx(expected, abs=1e-5)
