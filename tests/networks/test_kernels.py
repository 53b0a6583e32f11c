import numpy as np
import pytest
import torch
from random_batches import assert_matches_plain, lively_network, outputs_and_gradients, random_batch

from decursus.networks.kernels.passes import ConCarePass
from decursus.networks.kernels.workspace import computing
from decursus.running.jobs import Runner


def arrays_of(network):
    return {name: weight.detach().numpy() for name, weight in network.named_parameters()}


@pytest.mark.parametrize(
    ("hidden", "heads", "sizes"),
    [
        (32, 4, {}),
        (32, 4, {"subjects": 70, "variables": 5, "features": 6, "most_points": 1}),
        (16, 1, {"longest": 150, "subjects": 3}),
        (20, 5, {"subjects": 25, "most_points": 6}),
        (3, 3, {"variables": 1, "baseline": 0}),
        (64, 2, {"subjects": 1, "most_points": 1, "features": 1}),
        (48, 2, {"subjects": 30, "variables": 2, "most_points": 9}),
        (12, 2, {"variables": 18, "longest": 4}),
        (8, 2, {"longest": 1}),
        (8, 2, {"longest": 0}),
    ],
)
@pytest.mark.parametrize("seed", range(2))
def test_kernels_match_the_plain_statement(hidden, heads, sizes, seed):
    batch = random_batch(seed, **sizes)
    network = lively_network(batch, hidden, heads, seed)
    assert_matches_plain(network, batch)


def test_threads_and_reused_memory_change_no_bit():
    batch = random_batch(0, subjects=90, variables=6)
    network = lively_network(batch, 32, 4, 0)
    with computing(1):
        alone = outputs_and_gradients(network, batch)

    def on_three_cores():
        with computing(3):
            outputs_and_gradients(network, random_batch(1, subjects=99, variables=6))
            with torch.no_grad():
                assert torch.equal(network(batch).logits, alone["logits"])
            return outputs_and_gradients(network, batch)

    (shared,) = Runner(3).map(on_three_cores, [()], "Kernels")
    assert all(torch.equal(alone[name], shared[name]) for name in alone)


def test_two_passes_before_one_backward_keep_their_own_tapes():
    first, second = random_batch(0), random_batch(1)
    network = lively_network(first, 16, 2, 0)
    with computing():
        network(first).logits.sum().backward()
        expected = network.series.recurrent.grad.clone()
        network.zero_grad()
        logits = network(first).logits
        network(second)
        logits.sum().backward()
    assert torch.equal(network.series.recurrent.grad, expected)


def test_record_weights_sum_to_one_over_what_the_point_sees():
    batch = random_batch(3, most_points=1)
    weights = np.zeros(len(batch.times), np.float32)
    ConCarePass(arrays_of(lively_network(batch, 16, 2, 0)), 2, batch, record_weights=weights)
    for series, seen in zip(np.split(weights, batch.offsets[1:-1]), batch.seen.ravel(), strict=True):
        assert series[:seen].sum() == pytest.approx(min(seen, 1), abs=1e-6)
        assert not series[seen:].any()
