"""Memory and threads for the kernels."""

import math
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from itertools import accumulate

import numpy as np

from decursus.arrays import Floats
from decursus.networks.kernels.simd import LANES, padded
from decursus.running.jobs import idle_cores

Span = tuple[int, int]  # the first number, and the one after the last
Shapes = tuple[tuple[int, ...], ...]
_local = threading.local()


def aligned(size: int, make: Callable[..., Floats] = np.zeros) -> Floats:
    """float32 memory that starts on a cache line."""
    memory = make(size + LANES, np.float32)
    first = -memory.ctypes.data // memory.itemsize % LANES
    return memory[first : first + size]


@lru_cache(256)
def _places(shapes: Shapes) -> tuple[list[slice], int]:
    sizes = [math.prod(shape) for shape in shapes]
    *starts, end = 0, *accumulate(map(padded, sizes))
    return [slice(at, at + size) for at, size in zip(starts, sizes, strict=True)], end


def room_for(*shapes: tuple[int, ...]) -> int:
    return _places(shapes)[1]


def carve(memory: Floats, *shapes: tuple[int, ...]) -> list[Floats]:
    """Arrays side by side in `aligned` memory, each starting on a cache line too."""
    return [memory[place].reshape(shape) for place, shape in zip(_places(shapes)[0], shapes, strict=True)]


def zeros(*shapes: tuple[int, ...]) -> list[Floats]:
    return carve(aligned(room_for(*shapes)), *shapes)


def _pool() -> dict[str, Floats]:
    """Memory that this thread has used before. The system's clearing of fresh pages is slow."""
    return getattr(_local, "pool", {})


def _taken(name: str, shapes: Shapes) -> Floats:
    size, memory = room_for(*shapes), _pool().pop(name, None)
    return aligned(size + size // 4, np.empty) if memory is None or len(memory) < size else memory


def scratch(name: str, *shapes: tuple[int, ...]) -> list[Floats]:
    """Uninitialised arrays, which last until this thread asks for that name again."""
    memory = _pool()[name] = _taken(name, shapes)
    return carve(memory, *shapes)


class Lease:
    """Uninitialised arrays, whose memory goes back to their thread once the lease is dropped."""

    def __init__(self) -> None:
        self._home = _pool()
        self._held: dict[str, Floats] = {}

    def arrays(self, name: str, *shapes: tuple[int, ...]) -> list[Floats]:
        self._held[name] = _taken(name, shapes)
        return carve(self._held[name], *shapes)

    def __del__(self) -> None:
        self._home.update(self._held)


@contextmanager
def computing(threads: int = 1) -> Iterator[None]:
    """Inside, this thread's kernels reuse memory and may use up to `threads` cores."""
    if hasattr(_local, "pool"):
        yield
        return
    try:
        with ThreadPoolExecutor(threads, initializer=lambda: setattr(_local, "pool", {})) as executor:
            _local.pool, _local.threads, _local.executor = {}, threads, executor
            yield
    finally:
        _local.__dict__.clear()


_WORTH_SHARING = (
    2_000  # records or tokens for each core; for fewer, waking a thread takes as long as it saves
)


def share_out(work: Callable[[Iterator[Span]], None], count: int, size: int) -> None:
    """Calls `work` here and on any idle cores. Between them, their spans hold each number once."""
    most = min(getattr(_local, "threads", 1), count, size // _WORTH_SHARING) - 1
    if most < 1:
        work(iter([(0, count)]))
        return
    with idle_cores(most) as others:
        spans = iter([(number, number + 1) for number in range(count)] if others else [(0, count)])
        futures = [_local.executor.submit(work, spans) for _ in range(others)]
        work(spans)
        for future in futures:
            future.result()
