"""Each baseline's own equation against a worked value, and the visits that they read."""

import math

import numpy as np
import pytest
import torch
from random_batches import random_batch

from decursus.networks import equations as plain
from decursus.networks.baselines import layers
from decursus.networks.baselines.attentive import interpolated
from decursus.networks.baselines.layers import sinusoids
from decursus.networks.baselines.recurrent import AdditiveAttention, divergence
from decursus.networks.baselines.visits import BINS, WINDOW, Binning, in_windows
from decursus.networks.batch import Batch, Shape
from decursus.networks.catalogue import NETWORKS
from decursus.networks.modules import build_network

SHAPE = Shape(variables=3, features=2, baseline=2, hidden=4, heads=2)


def network(name, shape=SHAPE):
    return (
        build_network(NETWORKS[name], shape, torch.Generator().manual_seed(0), 1.0)
        .eval()
        .requires_grad_(False)
    )


def one_subject(series, points):
    """`series` holds each variable's {time: value}."""
    return Batch(
        inputs=np.array([[value] for own in series for value in own.values()], np.float32),
        times=np.array([time for own in series for time in own], float),
        offsets=np.cumsum([0, *map(len, series)]),
        point_offsets=np.array([0, len(points)]),
        point_times=np.array(points, float),
        seen=np.array([[sum(time <= at for time in own) for at in points] for own in series]),
        latest=np.array(
            [max((t for own in series for t in own if t <= at), default=at) for at in points], float
        ),
        baseline=np.full((len(points), 1), 9, np.float32),
        marks=np.zeros((len(series), len(points), 1), np.float32),
    )


def visits_of(batch, width=0):
    binning = Binning()
    binning.width.fill_(width)
    return binning(batch)


def test_visits_carry_values_forward_and_a_point_inside_a_bin_sees_only_its_past():
    visits = visits_of(one_subject([{1: 1, 2: 2, 5: 3, 6: 4}, {2: 7, 6: 8}], [0, 5, 6]), width=2)
    read = [
        own[there].tolist() for own, there in zip(visits.vectors[visits.window], visits.present, strict=True)
    ]
    assert read == [
        [[0, 0, 0, 0, 9]],
        [[3, 7, 1, 0, 9], [2, 7, 1, 1, 9]],
        [[4, 8, 1, 1, 9], [2, 7, 1, 1, 9]],
    ]
    assert visits.gaps[visits.window[:, 0]].tolist() == [0, 3, 4]
    assert visits.ages[1:].tolist() == [[0, 3], [0, 4]]


def test_only_dense_visits_are_binned():
    sparse, dense = (one_subject([dict.fromkeys(range(count), 1)], [count]) for count in (WINDOW, 5_000))
    for batch, visits in ((sparse, WINDOW), (dense, BINS + 1)):
        binning = Binning()
        binning.fit(batch)
        assert len(binning(batch).vectors) == visits


def test_one_pass_over_shared_visits_equals_a_gru_for_each_point():
    gru, visits = network("gru").gru, visits_of(random_batch(0, longest=8), width=1.5)
    reference = torch.nn.GRU(SHAPE.variables * 2 + SHAPE.baseline, SHAPE.hidden)
    reference.load_state_dict(dict(zip(reference.state_dict(), gru.weights, strict=True)))
    states = gru.over_visits(visits, visits.vectors)
    for window, present in zip(visits.window, visits.present, strict=True):
        oldest_first = window[present].flip(0)
        torch.testing.assert_close(states[oldest_first], reference(visits.vectors[oldest_first])[0])


def test_additive_attention():
    attention = AdditiveAttention(1, torch.Generator()).requires_grad_(False)
    for weight, value in ((attention.key, 1), (attention.query, 0.5), (attention.score, 2)):
        weight.fill_(value)
    states = torch.tensor([[[1.0], [-0.5], [99]]])
    # The scores are 2 tanh(1.5) = 1.8103 and 2 tanh(0) = 0, so the weights are .8594 and .1406.
    found = attention(states, states[:, 0], torch.tensor([[True, True, False]]))
    assert found.item() == pytest.approx(0.8594 - 0.5 * 0.1406, abs=1e-4)


def test_retain_reads_newest_first_and_sums_weight_by_gate_by_embedding():
    retain = network("retain", Shape(1, 1, 1, hidden=1, heads=1))
    for weight in retain.parameters():
        weight.zero_()
    # With these, each GRU's state is half the one before plus half of tanh(v), and v is the value.
    for weight in (retain.embedding[0, 0], retain.weight, retain.gate.weight):
        weight.fill_(1)
    for gru in (retain.weight_gru, retain.gate_gru):
        gru.given.weight[2] = 1
    newest = math.tanh(2) / 2
    oldest = newest / 2 + math.tanh(1) / 2
    share = 1 / (1 + math.exp(oldest - newest))
    found = retain.summarise(visits_of(one_subject([{0: 1, 1: 2}], [1])))
    assert found.item() == pytest.approx(share * math.tanh(newest) * 2 + (1 - share) * math.tanh(oldest))


def test_t_lstm_fades_only_the_short_term_memory():
    lstm = network("t-lstm", Shape(1, 1, 1, hidden=1, heads=1))
    lstm.short_term.weight.zero_()
    lstm.short_term.bias.fill_(math.atanh(0.5))
    gaps = torch.tensor([[0], [math.e**2 - math.e]])
    assert lstm.faded(torch.full((2, 1), 2.0), gaps)[:, 0].tolist() == pytest.approx([2, 2 - 0.5 + 0.5 / 2])
    soon, late = (lstm(one_subject([{0: 1, gap: 2}], [gap])).logits for gap in (1, 100))
    assert abs(soon - late) > 1e-5


def test_mca_rnn_draws_its_latent_only_in_training():
    assert divergence(torch.tensor(1.0), torch.tensor(math.log(4))).item() == pytest.approx(2 - math.log(2))
    batch, first, second = random_batch(1), network("mca-rnn"), network("mca-rnn")
    assert torch.equal(first(batch).logits, first(batch).logits)
    drawn = first.train()(batch)
    assert drawn.penalty > 0
    assert torch.equal(drawn.logits, second.train()(batch).logits)
    assert not torch.equal(drawn.logits, first(batch).logits)


def test_sinusoids():
    expected = [[0, 1, 0, 1], [math.sin(1), math.cos(1), math.sin(0.01), math.cos(0.01)]]
    torch.testing.assert_close(sinusoids(2, torch.zeros(4)), torch.tensor(expected))


@pytest.mark.parametrize("name", ["transformer", "sand"])
def test_the_encoder_is_pytorchs_with_positions_and_for_sand_a_causal_mask(name):
    encoder = network(name).encoder
    reference = torch.nn.TransformerEncoderLayer(4, 2, 8, dropout=0, batch_first=True)
    reference.load_state_dict(dict(zip(reference.state_dict(), encoder.parameters(), strict=True)))
    x = torch.randn(1, 5, 4, generator=torch.Generator().manual_seed(0))
    later = torch.ones(3, 3, dtype=bool).triu(1) if name == "sand" else None
    expected = reference(x[:, :3].flip(1) + sinusoids(3, x), later).flip(1)
    found = encoder(x, torch.tensor([[True, True, True, False, False]]))
    torch.testing.assert_close(found, torch.cat([expected, torch.zeros(1, 2, 4)], 1))


def test_dense_interpolation():
    # With T = 4 and M = 2, visits 1 to 4 lie at .5, 1, 1.5 and 2.
    weights = interpolated(torch.eye(5)[None], torch.tensor([[True] * 4 + [False]]), slots=2)[0].flip(1)
    assert weights.tolist() == [[0, 9 / 16, 1, 9 / 16, 1 / 4], [0, 1 / 16, 1 / 4, 9 / 16, 1]]


def test_concare_pe_is_time_aware_attention_over_values_with_positions():
    batch, series = random_batch(2), network("concare-pe").series
    series.log_decay += torch.tensor([0.3, -0.2, 0.1])
    found = series(batch)
    for variable, weights in enumerate(series.input):
        inputs, subjects, ages, seen = plain.padded_series(batch, variable, weights)
        states = inputs @ weights[:-1] + weights[-1] + sinusoids(inputs.shape[1], weights)
        attention = (each[variable] for each in (series.query, series.key, series.log_decay))
        expected = plain.attend_over_time(states[subjects], ages, seen, *attention)
        torch.testing.assert_close(found[variable], expected)


def test_concare_mc_is_time_aware_attention_over_whole_visits():
    batch, series = (
        one_subject([{0: 1, 4: -2}, {1: 3}], [4]),
        network("concare-mc", Shape(2, 1, 1, 4, 2)).series,
    )
    states = series.gru.along(torch.tensor([[[1.0, 0, 1, 0], [1, 3, 0, 1], [-2, 3, 1, 0]]]))
    weights = series.query, series.key, series.log_decay
    expected = plain.attend_over_time(states, torch.tensor([[4.0, 3, 0]]), torch.tensor([3]), *weights)
    torch.testing.assert_close(series(batch)[0], expected)


def test_concare_de_is_the_same_network_without_the_penalty():
    whole, without = (network(name).train()(random_batch(3)) for name in ("concare-net", "concare-de"))
    assert torch.equal(whole.logits, without.logits)
    assert without.penalty == 0 < whole.penalty


def test_many_points_in_parts_have_the_same_gradient(monkeypatch):
    visits = visits_of(random_batch(4))

    def gradient():
        x = visits.vectors.clone().requires_grad_()
        read = layers.by_points(
            lambda x, window, present: in_windows(x, window).sin().sum(2) * present, x, visits
        )
        return torch.autograd.grad(read.sum(), x)[0]

    whole = gradient()
    monkeypatch.setattr(layers, "_POINTS_AT_ONCE", 3)
    torch.testing.assert_close(gradient(), whole)
