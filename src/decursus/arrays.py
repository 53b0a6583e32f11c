"""The arrays and states that the layers pass to each other."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Array = NDArray[Any]

# What a fitted object saves: plain JSON values, and named numeric arrays. Never code.
State = tuple[dict[str, Any], dict[str, Array]]


def mid_ranks(values: Array) -> Floats:
    """From 1. Tied values share the mean of their ranks."""
    _, groups, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - (counts - 1) / 2)[groups]


def batches(rows: int, size: int) -> list[slice]:
    """No rows give one empty batch, so that results can always be joined."""
    return [slice(first, first + size) for first in range(0, max(rows, 1), size)]


def under(prefix: str, arrays: dict[str, Array]) -> dict[str, Array]:
    """The arrays whose names start with the prefix, without it."""
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def joined(parts: dict[str, State]) -> State:
    """Several named states as one."""
    arrays = {f"{key}/{name}": array for key, (_, own) in parts.items() for name, array in own.items()}
    return {"parts": [[key, plain] for key, (plain, _) in parts.items()]}, arrays


def split(state: State) -> dict[str, State]:
    """Undoes `joined`."""
    return {key: (plain, under(f"{key}/", state[1])) for key, plain in state[0]["parts"]}
