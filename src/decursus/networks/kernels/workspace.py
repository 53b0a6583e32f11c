"""Memory and threads for the kernels."""

import math
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import accumulate

import numpy as np
import torch

from decursus.arrays import Floats
from decursus.networks.kernels.simd import padded
from decursus.running.jobs import idle_cores

Span = tuple[int, int]  # the first number, and the one after the last
_local = threading.local()


def aligned(*shapes: tuple[int, ...], make: Callable[..., torch.Tensor] = torch.empty) -> list[Floats]:
    """float32 arrays from one piece of PyTorch's memory. Like it, each starts on a cache line."""
    sizes = [math.prod(shape) for shape in shapes]
    starts = [0, *accumulate(map(padded, sizes))]
    memory = make(starts[-1], dtype=torch.float32).numpy()
    return [
        memory[at : at + size].reshape(shape) for at, size, shape in zip(starts, sizes, shapes, strict=False)
    ]


class Lease:
    """Large arrays that go back to this thread's pool once the lease is dropped.

    The system clears fresh pages, and for a tape that costs as much as computing it.
    """

    def __init__(self) -> None:
        self._pool: dict[str, Floats] = getattr(_local, "pool", {})
        self._held: dict[str, Floats] = {}

    def array(self, name: str, *shape: int) -> Floats:
        """Uninitialised memory."""
        if (size := math.prod(shape)) == 0:
            return np.empty(shape, np.float32)
        memory = self._pool.pop(name, None)
        if memory is None or len(memory) < size:
            (memory,) = aligned((size + size // 4,))
        self._held[name] = memory
        return memory[:size].reshape(shape)

    def __del__(self) -> None:
        self._pool.update(self._held)


@contextmanager
def computing(threads: int = 1) -> Iterator[None]:
    """Inside, this thread's kernels reuse memory and may use up to `threads` cores; torch keeps to one."""
    if hasattr(_local, "pool"):
        yield
        return
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with ThreadPoolExecutor(threads) as executor:
            _local.pool, _local.threads, _local.executor = {}, threads, executor
            yield
    finally:
        _local.__dict__.clear()
        torch.set_num_threads(before)


def share_out(work: Callable[[Iterator[Span]], None], count: int) -> None:
    """Calls `work` here and on any idle cores. Between them, their spans hold each number once."""
    with idle_cores(min(getattr(_local, "threads", 1), count) - 1) as others:
        spans = iter([(number, number + 1) for number in range(count)] if others else [(0, count)])
        futures = [_local.executor.submit(work, spans) for _ in range(others)]
        work(spans)
        for future in futures:
            future.result()
