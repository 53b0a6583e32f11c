"""Ragged series as whole visits, which is how the baselines read them.

Records of one time, or of one time bin where they are dense, form a visit. A point may fall inside a bin, so
each point has a latest visit of its own, made of the records that it sees. The visits before that one are
shared by the subject's points. Each visit follows one other, so a recurrent network passes over each once.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from decursus.arrays import Floats, Ints
from decursus.networks.batch import Batch
from decursus.running.compiling import njit

BINS = 24  # across the history of nine subjects in ten
WINDOW = 32  # the most visits that a point attends to


class Visits(NamedTuple):
    """Visits are ordered by how many precede them."""

    vectors: Tensor  # [visit, values carried forward | measured in this visit | baseline]
    gaps: Tensor  # [visit]: the time since the visit before
    before: tuple[Tensor, ...]  # for first, second, ... visits: the place of the visit before, among its like
    window: Tensor  # [point, step]: its visits, newest first; the oldest repeats as padding
    present: Tensor  # [point, step]: False for padding
    ages: Tensor  # [point, step]: the time from each to the newest

    def unroll(self, step: Callable[..., Tensor], state_size: int, *inputs: Tensor) -> Tensor:
        """Each visit's state, as `step(the state before, its share of each input)`, starting from zeros."""
        sizes = [len(places) for places in self.before]
        states = [self.vectors.new_zeros(1, state_size)]
        for places, *given in zip(self.before, *(each.split(sizes) for each in inputs), strict=True):
            states.append(step(states[-1].index_select(0, places), *given))
        return torch.cat(states[1:])


def in_windows(per_visit: Tensor, window: Tensor) -> Tensor:
    """[visit, feature] to [point, step, feature]."""
    return per_visit.index_select(0, window.flatten()).unflatten(0, window.shape)


@njit(cache=True, nogil=True)
def _sweep(batch: Batch, bins: Floats, latest_bins: Floats) -> tuple[Floats, Floats, Ints, Ints, Ints]:
    """Each visit's vector, time, the visit before it and the number before it; each point's own visit."""
    variables, points = batch.seen.shape
    subjects, most = len(batch.point_offsets) - 1, len(bins) + points
    vectors = np.empty((most, 2 * variables + batch.baseline.shape[1]), np.float32)
    times, before, depths = np.empty(most), np.empty(most, np.int64), np.empty(most, np.int64)
    newest, visit = np.empty(points, np.int64), 0
    for subject in range(subjects):
        firsts = batch.offsets[subject:-1:subjects]
        unread, shared, depth = firsts.copy(), -1, 0
        for point in range(batch.point_offsets[subject], batch.point_offsets[subject + 1]):
            ends, own = firsts + batch.seen[:, point], False
            while not own:
                current = latest_bins[point]
                for variable in range(variables):
                    if unread[variable] < ends[variable]:
                        current = min(current, bins[unread[variable]])
                own = current == latest_bins[point]
                times[visit] = batch.latest[point] if own else -np.inf
                for variable in range(variables):
                    end = ends[variable] if own else unread[variable]
                    while end < ends[variable] and bins[end] == current:
                        times[visit] = max(times[visit], batch.times[end])
                        end += 1
                    vectors[visit, variable] = batch.inputs[end - 1, 0] if end > firsts[variable] else 0
                    vectors[visit, variables + variable] = end > unread[variable]
                    if not own:
                        unread[variable] = end
                vectors[visit, 2 * variables :] = batch.baseline[point]
                before[visit], depths[visit], newest[point] = shared, depth, visit
                if not own:
                    shared, depth = visit, depth + 1
                visit += 1
    return vectors[:visit], times[:visit], before[:visit], depths[:visit], newest


class Binning(nn.Module):
    """Makes a batch's `Visits`. The width of a bin is saved with the weights; 0 keeps every time apart."""

    width: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("width", torch.zeros((), dtype=torch.float64))

    def fit(self, batch: Batch) -> None:
        owners = np.repeat(np.arange(len(batch.offsets) - 1) % batch.subjects, np.diff(batch.offsets))
        ends = np.cumsum(np.bincount(owners))[:-1]
        histories = map(np.unique, np.split(batch.times[np.argsort(owners, kind="stable")], ends))
        sizes = [(len(times), times[-1] - times[0]) for times in histories if len(times)]
        visits, span = np.quantile(sizes or [(0, 0)], 0.9, axis=0)
        self.width.fill_(span / BINS if visits > WINDOW else 0)

    def forward(self, batch: Batch) -> Visits:
        width = self.width.item()
        # A time on a bin's edge closes that bin, however it was rounded.
        bins = (np.ceil(times / width - 1e-6) if width else times for times in (batch.times, batch.latest))
        vectors, times, before, depths, newest = _sweep(batch, *bins)
        before = np.where(depths > 0, before, np.arange(len(before)))
        steps = [newest]
        for _ in range(min(WINDOW - 1, depths.max())):
            steps.append(before[steps[-1]])
        window, order, sizes = np.stack(steps, 1), np.argsort(depths, kind="stable"), np.bincount(depths)
        rank = np.argsort(order)
        places = (rank - (np.cumsum(sizes) - sizes)[depths])[before] * (depths > 0)

        def placed(array: np.ndarray) -> Tensor:
            return torch.from_numpy(array).to(self.width.device)

        return Visits(
            vectors=placed(vectors[order]),
            gaps=placed((times - times[before])[order].astype(np.float32)),
            before=placed(places[order]).split(sizes.tolist()),
            window=placed(rank[window]),
            present=placed(np.arange(len(steps)) <= depths[newest, None]),
            ages=placed((times[newest, None] - times[window]).astype(np.float32)),
        )
