"""The Triton kernels: on the GPU where there is one, and otherwise in Triton's interpreter."""

import pytest
import torch
from random_batches import assert_matches_plain, lively_network, outputs_and_gradients, random_batch

from decursus.networks.concare import ConCareNetwork

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@pytest.fixture
def on_triton(monkeypatch):
    """A module on the CPU is made to do as one on a GPU does."""
    pytest.importorskip("triton")
    monkeypatch.setattr(ConCareNetwork, "on_gpu", True)


SMALL = [
    (32, 4, {"subjects": 18, "variables": 2, "longest": 6, "most_points": 1, "features": 6}),
    (20, 5, {"subjects": 3, "variables": 2, "longest": 40}),
    (8, 2, {"subjects": 1, "variables": 1, "features": 1}),
    (8, 2, {"subjects": 2, "longest": 0}),
]
LARGE = [
    (32, 4, {"subjects": 256, "variables": 20, "longest": 60, "most_points": 1, "features": 6}),
    (64, 4, {"subjects": 40, "longest": 200, "most_points": 20}),
    (128, 4, {}),
]


@pytest.mark.parametrize(("hidden", "heads", "sizes"), SMALL + LARGE * (DEVICE == "cuda"))
def test_triton_matches_the_plain_statement(on_triton, hidden, heads, sizes):
    batch = random_batch(0, **sizes)
    network = lively_network(batch, hidden, heads, 0).to(DEVICE)
    assert_matches_plain(network, batch)


def test_triton_repeats_to_the_bit(on_triton):
    batch = random_batch(1, subjects=100 if DEVICE == "cuda" else 2)
    network = lively_network(batch, 32, 4, 0).to(DEVICE)
    first, second = (outputs_and_gradients(network, batch) for _ in range(2))
    assert all(torch.equal(first[name], second[name]) for name in first)
