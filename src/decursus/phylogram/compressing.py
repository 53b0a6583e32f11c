"""The normalised compression distance between any objects, as bytes (Cilibrasi and Vitanyi 2005)."""

import bz2
import lzma
import zlib
from collections.abc import Callable, Sequence

import numpy as np

from decursus.arrays import Floats
from decursus.running.jobs import Runner, stop_if_cancelled

Compressor = str | Callable[[bytes], bytes]
GZIP_WINDOW = 2**15  # gzip cannot see a repeat that is further back
_GZIP_LEVEL, _GZIP_FORMAT = 6, 31


def _lzma(data: bytes) -> bytes:
    """A dictionary that holds all the data, and no larger, since setting it up takes most of the time."""
    settings = {"id": lzma.FILTER_LZMA2, "dict_size": min(max(len(data), 2**12), 2**30)}
    return lzma.compress(data, lzma.FORMAT_RAW, filters=[settings])


COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    "gzip": lambda data: zlib.compress(data, _GZIP_LEVEL, _GZIP_FORMAT),
    "bz2": bz2.compress,
    "lzma": _lzma,
}


def compression_distances(objects: Sequence[bytes], compressor: Compressor, runner: Runner) -> Floats:
    """(C(xy) - min(Cx, Cy)) / max(Cx, Cy), with the longer object as x, so that it is symmetric."""
    distinct = sorted(set(objects), key=lambda data: (-len(data), data))
    place = {data: k for k, data in enumerate(distinct)}
    places = np.array([place[data] for data in objects])
    copies = np.bincount(places) > 1
    # Only an object that occurs twice needs to be measured against itself.
    jobs = [(x, x + (not copies[x])) for x in range(len(distinct))]
    alone, together = np.zeros(len(distinct)), np.zeros((len(distinct),) * 2)
    for (x, start), sizes in zip(
        jobs, runner.map(_sizes, jobs, "Distances", (distinct, compressor)), strict=True
    ):
        alone[x] = sizes[0]
        together[x, start:] = together[start:, x] = sizes[1:]
    distances = (together - np.minimum.outer(alone, alone)) / np.maximum.outer(alone, alone).clip(1)
    distances = distances[np.ix_(places, places)]
    np.fill_diagonal(distances, 0)
    return distances


def _sizes(objects: Sequence[bytes], compressor: Compressor, x: int, start: int) -> list[int]:
    """The compressed size of object x alone, then of x followed by each object from `start` on."""
    size_with = _gzip_after(objects[x]) if compressor == "gzip" else _after(objects[x], compressor)
    sizes = []
    for y in (b"", *objects[start:]):
        stop_if_cancelled()
        sizes.append(size_with(y))
    return sizes


def _after(x: bytes, compressor: Compressor) -> Callable[[bytes], int]:
    compress = COMPRESSORS[compressor] if isinstance(compressor, str) else compressor
    return lambda y: len(compress(x + y))


def _gzip_after(x: bytes) -> Callable[[bytes], int]:
    """Compresses x once, and carries on from a copy of that state for each y."""
    primed = zlib.compressobj(_GZIP_LEVEL, wbits=_GZIP_FORMAT)
    written = len(primed.compress(x))

    def size_with(y: bytes) -> int:
        stream = primed.copy()
        return written + len(stream.compress(y)) + len(stream.flush())

    return size_with
