"""Who and what was left out, step by step."""

from typing import Any

import numpy as np

from decursus.arrays import Flags


class Flow:
    def __init__(self) -> None:
        self.steps: list[dict[str, Any]] = []

    def start(self, step: str, count: int, unit: str) -> None:
        self.steps.append({"step": step, "removed": None, "remaining": int(count), "unit": unit})

    def remove(self, reason: str, removed: int | Flags) -> None:
        if count := int(np.count_nonzero(removed) if isinstance(removed, np.ndarray) else removed):
            last = self.steps[-1]
            self.steps.append(
                last | {"step": reason, "removed": count, "remaining": last["remaining"] - count}
            )
