"""numba's `njit` for every kernel, with a notice when the wait for compilation begins."""

from typing import Any

import numba
from numba.core import event

from decursus.notices import logger

njit: Any = numba.njit


class _FirstCompilation(event.Listener):
    told = False

    def on_start(self, started: Any) -> None:
        if not self.told and started.data["dispatcher"].py_func.__module__.startswith("decursus."):
            self.told = True
            logger.info("Compiling kernels for this computer. They are kept, so later runs start at once.")

    def on_end(self, ended: Any) -> None:
        """The end of the wait shows by itself."""


event.register("numba:compile", _FirstCompilation())
