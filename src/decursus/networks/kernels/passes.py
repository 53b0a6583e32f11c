"""ConCare through the kernels, forward and backward, on numpy arrays. Nothing here needs torch."""

from collections.abc import Iterator, Mapping

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.networks.batch import Batch
from decursus.networks.kernels import context_kernel, series_kernel, time_kernel
from decursus.networks.kernels.attention_kernel import ASKING
from decursus.networks.kernels.decorrelation_kernel import decorrelate
from decursus.networks.kernels.series_kernel import GROUP
from decursus.networks.kernels.simd import LANES, padded
from decursus.networks.kernels.time_kernel import PAIRS_AT_ONCE, TOGETHER
from decursus.networks.kernels.workspace import (
    Lease,
    Span,
    aligned,
    carve,
    room_for,
    scratch,
    share_out,
    zeros,
)

Named = Mapping[str, Floats]  # weights or their gradients, by their names in `ConCareNetwork`

# Shared weights' gradients are summed over fixed shards, so the number of threads changes nothing.
_SHARD_BLOCKS = 4
_NOTHING = np.empty(0, np.float32)
_CONTEXT_NAMES = (
    *(f"context.{name}" for name in context_kernel.Weights._fields[:8]),
    *(f"verdict.{name}" for name in context_kernel.Weights._fields[8:12]),
    "readouts",
)


def _widened(weight: Floats, *axes: int) -> Floats:
    """With zeros for the units past the hidden size, along these axes."""
    if (spare := -weight.shape[-1] % LANES) == 0:
        return weight
    return np.pad(weight, [(0, spare * (axis in axes)) for axis in range(weight.ndim)])


class SeriesPass:
    """Equations 2 to 6 and the marks, written to `out[variable, point, width]`."""

    def __init__(
        self, weights: Named, batch: Batch, out: Floats, training: bool, record_weights: Floats
    ) -> None:
        self._batch, self._query, self._key = batch, weights["series.query"], weights["series.key"]
        self._weights = series_kernel.Weights(
            _widened(weights["series.input"], 3),
            _widened(weights["series.recurrent"], 1, 3),
            _widened(self._query.mT @ self._key, 1, 2),
            np.exp(weights["series.log_decay"]),
            _widened(weights["marks"], 2),
        )
        self._width, self._lease = out.shape[-1], Lease()
        lengths = (batch.offsets[1:] - batch.offsets[:-1]).reshape(batch.variables, -1)
        self._longest, records = int(lengths.max()), len(batch.times) * training
        order = np.argsort(np.arange(batch.subjects) - lengths * batch.subjects)  # no ties, so one result
        kept = self._lease.arrays("series", (records, self._width), (records, 4 * self._width))
        self._tape = series_kernel.Tape(order, *kept)
        forward = series_kernel.forward(width=self._width)

        def work(spans: Iterator[Span]) -> None:
            room = self._scratch()
            tape = self._tape if training else self._tape._replace(states=room.states)
            for span in spans:
                forward(*span, batch, self._weights, tape, room, out, record_weights)

        share_out(work, batch.variables, len(batch.times))

    def _scratch(self) -> series_kernel.Scratch:
        width, points = self._width, self._batch.points
        rows, states, turned, vectors, pairs = scratch(
            "series scratch",
            (2 * GROUP, LANES + 5 * width),
            (min(len(self._batch.times), GROUP * self._longest), width),
            (4 * width, width),
            (3, TOGETHER, width),
            (5, padded(min(TOGETHER, points) * self._longest) + PAIRS_AT_ONCE),
        )
        pairs.fill(0)
        attention = time_kernel.Scratch(np.empty((points + 1, 3), np.int64), vectors, pairs)
        layout = np.empty(GROUP + self._longest + 1, np.int64)
        return series_kernel.Scratch(layout, rows, states, turned, attention)

    def backward(self, to_out: Floats) -> Named:
        found = series_kernel.Weights(*zeros(*(weight.shape for weight in self._weights)))
        backward, hidden = series_kernel.backward(width=self._width), self._key.shape[-1]

        def work(spans: Iterator[Span]) -> None:
            room = self._scratch()
            for span in spans:
                backward(*span, self._batch, self._weights, self._tape, room, to_out, found)

        share_out(work, self._batch.variables, len(self._batch.times))
        to_query_key = found.query_key[:, :hidden, :hidden]
        return {
            "series.input": found.input[..., :hidden],
            "series.recurrent": found.recurrent[:, :hidden, :, :hidden],
            "series.query": self._key @ to_query_key.mT,
            "series.key": self._query @ to_query_key,
            "series.log_decay": found.decay,
            "marks": found.marks[..., :hidden],
        }


def _by_point(blocks: Floats, points: int) -> Floats:
    """[block, ..., lane] to [point, ...]."""
    by_lane = blocks.transpose(0, -1, *range(1, blocks.ndim - 1))
    return by_lane.reshape(len(blocks) * LANES, *by_lane.shape[2:])[:points]


def _by_block(by_point: Floats) -> Floats:
    """[point, ...] to [block, ..., lane], with zeros in the spare lanes."""
    whole = np.zeros((padded(len(by_point)), *by_point.shape[1:]), np.float32)
    whole[: len(by_point)] = by_point
    blocks = whole.reshape(len(whole) // LANES, LANES, *whole.shape[1:])
    return blocks.transpose(0, *range(2, blocks.ndim), 1).copy()


class ContextPass:
    """Equations 8 to 19, from `features[token, point, width]`, whose points fill whole blocks."""

    def __init__(self, weights: Named, heads: int, features: Floats, points: int, training: bool) -> None:
        tokens, hidden = len(features), len(weights["context.merge"])
        weights = {"readouts": np.empty((tokens, 0, hidden), np.float32), **weights}
        self._weights = context_kernel.Weights(*(weights[name] for name in _CONTEXT_NAMES))
        self._sizes, self._shape, self._points = {"hidden": hidden, "heads": heads}, features.shape, points
        blocks, self._lease = features.shape[1] // LANES, Lease()
        self._tape_shape = tokens + 1, context_kernel.tape_rows(hidden, heads), LANES
        self._tapes, *outputs = self._lease.arrays(
            "context",
            (blocks * training, *self._tape_shape),
            (blocks, len(self._weights.bias), LANES),
            (blocks, *self._weights.readouts.shape[:2], LANES),
            (blocks * training, tokens, hidden, LANES),
            (blocks, tokens, LANES),
        )
        self._out, forward = context_kernel.Outputs(*outputs), context_kernel.forward(**self._sizes)

        def work(spans: Iterator[Span]) -> None:
            room = self._scratch()
            tapes = self._tapes if training else room.to_tokens[None]
            for span in spans:
                forward(*span, features, self._weights, tapes, room, self._out)

        share_out(work, blocks, tokens * points)
        self.scores, self.readings = (_by_point(blocks, points).copy() for blocks in self._out[:2])
        self.penalty = self._decorrelate() if training else 0.0

    @property
    def attention(self) -> Floats:
        """The verdict's, as [point, token]."""
        return _by_point(self._out.attention, self._points).copy()

    def _scratch(self) -> context_kernel.Scratch:
        shapes = (2, self._shape[0], ASKING + 1, LANES), (7, padded(2 * self._sizes["hidden"]), LANES)
        room = context_kernel.Scratch(*scratch("context scratch", *shapes, self._tape_shape))
        room.columns.fill(0)
        return room

    def _decorrelate(self) -> float:
        (tokens, _, width), run = self._shape, decorrelate(hidden=self._sizes["hidden"])
        losses = np.empty(tokens, np.float32)

        def work(spans: Iterator[Span]) -> None:
            room = aligned((width + 3 * LANES) * width)
            for span in spans:
                run(*span, self._out.attended, self._points, room, losses)

        share_out(work, tokens, tokens * self._points // 10)
        return float(losses.sum()) / tokens

    def backward(self, to_scores: Floats, to_readings: Floats, to_penalty: float) -> tuple[Floats, Named]:
        """The gradients of the features, which last as long as this pass, and of the weights."""
        given = self._out._replace(scores=_by_block(to_scores), readings=_by_block(to_readings))
        shapes = [
            (*w.shape[:-1], padded(w.shape[-1])) if w.ndim > 1 else (len(w), LANES) for w in self._weights
        ]
        blocks, tokens, backward = len(self._tapes), self._shape[0], context_kernel.backward(**self._sizes)
        count = -(-blocks // _SHARD_BLOCKS)
        to_features, sums = self._lease.arrays("gradients", self._shape, (count, room_for(*shapes)))

        def work(spans: Iterator[Span]) -> None:
            room = self._scratch()
            for shard in (shard for span in spans for shard in range(*span)):
                sums[shard] = 0
                found = context_kernel.Weights(*carve(sums[shard], *shapes))
                own = shard * _SHARD_BLOCKS, min((shard + 1) * _SHARD_BLOCKS, blocks)
                backward(
                    *own, self._weights, self._tapes, room, given, to_penalty / tokens, to_features, found
                )

        share_out(work, count, tokens * self._points)
        with np.errstate(all="ignore"):  # columns past the hidden size hold anything
            summed = sums.sum(0) if count > 1 else sums[0].copy()
        totals = zip(_CONTEXT_NAMES, self._weights, carve(summed, *shapes), strict=True)
        return to_features, {
            name: part[..., : weight.shape[-1]] if weight.ndim > 1 else part.sum(1)
            for name, weight, part in totals
        }


class ConCarePass:
    """One batch through the whole network. An ablation brings its own `summaries[variable, point, hidden]`.

    With `weights["readouts"]`, each token has linear outputs of its own: `readings[point, token, readout]`.
    `record_weights`, if given, gets each record's attention at its subject's last point.
    `sources[variable, point]`, if given, names the point whose summary of that variable each one takes.
    """

    def __init__(
        self, weights: Named, heads: int, batch: Batch, training: bool = False,
        summaries: Floats | None = None, record_weights: Floats = _NOTHING, sources: Ints | None = None,
    ) -> None:  # fmt: skip
        (tokens, hidden, _), points = weights["verdict.keys"].shape, batch.points
        self._baseline, self._lease, self._real = batch.baseline, Lease(), np.s_[:, :points, :hidden]
        (features,) = self._lease.arrays("features", (tokens, padded(points), padded(hidden)))
        features[:, points:], features[..., hidden:], self.features = 0, 0, features[self._real]
        self.features[-1] = batch.baseline @ weights["baseline"] + weights["baseline_bias"]
        if summaries is None:
            self._series: SeriesPass | None = SeriesPass(weights, batch, features, training, record_weights)
        else:
            self._series, self.features[:-1] = None, summaries
        if sources is not None:
            features[:-1, :points] = features[np.arange(tokens - 1)[:, None], sources]
        self.context = ContextPass(weights, heads, features, points, training)
        self.scores, self.readings, self.penalty = (
            self.context.scores,
            self.context.readings,
            self.context.penalty,
        )

    def backward(self, to_scores: Floats, to_readings: Floats, to_penalty: float) -> Named:
        """Each weight's gradient and, if they were given, that of the `"summaries"`."""
        to_features, gradients = self.context.backward(to_scores, to_readings, to_penalty)
        to_real = to_features[self._real]
        return {
            **gradients,
            **(self._series.backward(to_features) if self._series else {"summaries": to_real[:-1].copy()}),
            "baseline": self._baseline.T @ to_real[-1],
            "baseline_bias": to_real[-1].sum(0),
        }
