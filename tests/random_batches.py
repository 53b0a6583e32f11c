import copy

import numpy as np
import torch

from decursus.networks.batch import Batch, Shape
from decursus.networks.concare import ConCareNetwork


def random_batch(seed, subjects=7, variables=3, features=2, longest=20, most_points=3, baseline=2):
    """Ragged series, some empty, with points that see none, some or all of their records."""
    rng = np.random.default_rng(seed)
    lengths = rng.integers(0, longest + 1, (variables, subjects)) * (rng.random((variables, subjects)) < 0.8)
    times = [[np.sort(rng.uniform(0, 10, count)) for count in row] for row in lengths]
    counts = rng.integers(1, most_points + 1, subjects)
    points = [
        (subject, at) for subject, count in enumerate(counts) for at in np.sort(rng.uniform(0, 13, count))
    ]
    return Batch(
        inputs=rng.normal(size=(lengths.sum(), features)).astype(np.float32),
        times=np.concatenate([series for row in times for series in row]),
        offsets=np.concatenate([[0], np.cumsum(lengths)]),
        point_offsets=np.concatenate([[0], np.cumsum(counts)]),
        point_times=np.array([at for _, at in points]),
        seen=np.array([[(row[subject] <= at).sum() for subject, at in points] for row in times]),
        latest=np.array([max(row[s][row[s] <= at].max(initial=0) for row in times) for s, at in points]),
        baseline=rng.normal(size=(len(points), baseline)).astype(np.float32),
        marks=rng.normal(size=(variables, len(points), 1)).astype(np.float32),
    )


def lively_network(batch, hidden, heads, seed):
    """Weights away from their starting values, so that every term has a gradient of some size."""
    generator = torch.Generator().manual_seed(seed)
    shape = Shape(batch.variables, batch.inputs.shape[1], batch.baseline.shape[1], hidden, heads)
    network = ConCareNetwork(shape, generator, decorrelation=1.0)
    with torch.no_grad():
        for weight in network.parameters():
            weight += torch.randn(weight.shape, generator=generator) * 0.7 / hidden**0.5
    return network


def outputs_and_gradients(network, batch):
    network.zero_grad()
    logits, penalty = network(batch)
    ((logits * torch.linspace(-1, 2, len(logits)).to(logits)).mean() + penalty).backward()
    return {"logits": logits, "penalty": penalty} | {n: w.grad for n, w in network.named_parameters()}


def assert_matches_plain(network, batch):
    exact = copy.deepcopy(network).cpu().double()
    exact.kernels = False
    expected = outputs_and_gradients(exact, batch)
    for name, found in outputs_and_gradients(network, batch).items():
        scale = max(1.0, expected[name].abs().max().item()) if found.numel() else 1.0
        torch.testing.assert_close(found.cpu().double(), expected[name], rtol=0, atol=1e-5 * scale, msg=name)
