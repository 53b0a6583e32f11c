"""PyHealth's ConCare, and patients on the hourly grid that it needs.

PyHealth does not install beside this project, so `make peers` unpacks its wheel alone into `.peers`, and its
model file is loaded with stand-ins for the parts of the package that the layer does not use.
"""

import importlib.util
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch

MODELS = Path(__file__).parents[1] / ".peers" / "pyhealth" / "models"
HOURS = 48


def _load(name):
    spec = importlib.util.spec_from_file_location(f"pyhealth.models.{name}", MODELS / f"{name}.py")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _layer_class():
    unused = dict.fromkeys(["SampleDataset", "NestedSequenceProcessor", "SequenceProcessor"], object)
    for name in ("pyhealth", "pyhealth.datasets", "pyhealth.models", "pyhealth.processors"):
        sys.modules[name] = SimpleNamespace(BaseModel=torch.nn.Module, **unused)
    _load("utils")
    return _load("concare").ConCareLayer


def on_grid(batch, hours_per_unit, masks, steps):
    """[point, step, channel] over 48 hours: values carried forward and, if asked, their masks."""
    values, seen = np.zeros((2, batch.variables, batch.points, steps), np.float32)
    owners = np.repeat(np.arange(batch.subjects), np.diff(batch.point_offsets))
    firsts = batch.offsets[:-1].reshape(batch.variables, -1)[:, owners]
    step = np.clip(batch.times * hours_per_unit * steps / HOURS, 0, steps - 1).astype(int)
    for series in np.ndindex(firsts.shape):
        own = firsts[series] + np.arange(batch.seen[series])
        values[series][step[own]], seen[series][step[own]] = batch.inputs[own, 0], 1
    carried = np.take_along_axis(values, np.maximum.accumulate(seen * np.arange(steps), 2).astype(int), 2)
    channels = np.concatenate([carried, seen]) if masks else carried
    return torch.from_numpy(channels.transpose(1, 2, 0).copy())


def step_and_prediction(batch, hours_per_unit, labels, masks, device="cpu", steps=HOURS):
    """One Adam step and one prediction for these points, as functions to time. Hidden size 32."""
    grid = on_grid(batch, hours_per_unit, masks, steps).to(device)
    static, targets = torch.from_numpy(batch.baseline).to(device), torch.from_numpy(labels).to(device)
    present = torch.ones(grid.shape[:2], device=device)
    layer = _layer_class()(grid.shape[2], static.shape[1], hidden_dim=32).to(device)
    head = torch.nn.Linear(32, 1).to(device)
    optimiser = torch.optim.Adam([*layer.parameters(), *head.parameters()], 1e-3)

    def step():
        layer.train()
        optimiser.zero_grad()
        summary, penalty = layer(grid, static, present)
        loss = torch.nn.functional.binary_cross_entropy_with_logits(head(summary)[:, 0], targets) + penalty
        loss.backward()
        optimiser.step()
        return loss.item()

    @torch.no_grad()
    def predict():
        layer.eval()
        return head(layer(grid, static, present)[0]).cpu()

    return step, predict
