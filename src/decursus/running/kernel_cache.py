"""Where compiled kernels are kept, and when they are out of date."""

import hashlib
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

from numba.core.caching import FunctionCache, NullCache
from numba.core.runtime import rtsys


class KernelCache(NullCache):
    """numba's own cache, if it has a folder that this user can write in, and otherwise none."""

    def __init__(self, function: Any) -> None:
        self._function = function

    @cached_property
    def _files(self) -> FunctionCache | None:
        try:
            files = FunctionCache(self._function)
        except RuntimeError:  # a read-only installation, and no home
            return None
        files._cache_file._source_stamp = _digest(sys.modules[self._function.__module__])
        return files

    @property
    def cache_path(self) -> str | None:
        return None if self._files is None else self._files.cache_path

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """numba would first import all that it can compile. Machine code needs only the runtime."""
        rtsys.initialize(target_context)
        with suppress(OSError):
            return self._files and self._files._load_overload(sig, target_context)

    def save_overload(self, sig: Any, cres: Any) -> None:
        if self._files is not None:
            with suppress(OSError):  # on a full disk, the kernel still runs
                self._files.save_overload(sig, cres)


@cache
def _digest(module: ModuleType) -> str:
    """Of all that the module's kernels are made from. numba looks only at their own file."""
    sources = [module]
    for source in sources:
        sources.extend(lender for lender in _lenders(source) if lender not in sources)
    digest = hashlib.sha256()
    for source in sources:
        digest.update(Path(source.__file__ or "").read_bytes())
        digest.update(repr([value for value in vars(source).values() if _is_constant(value)]).encode())
    return digest.hexdigest()


def _lenders(module: ModuleType) -> Iterator[ModuleType]:
    """The modules of its package from which it has taken compiled functions or named tuples, or all."""
    for value in vars(module).values():
        if isinstance(value, ModuleType):
            name = value.__name__
        elif type(value).__module__.startswith("numba.") or (
            isinstance(value, type) and issubclass(value, tuple)
        ):
            name = value.__module__
        else:
            continue
        if name.partition(".")[0] == module.__name__.partition(".")[0]:
            yield sys.modules[name]


def _is_constant(value: object) -> bool:
    """numba builds the values of global numbers into the code, wherever they were imported from."""
    return all(map(_is_constant, value)) if isinstance(value, tuple) else isinstance(value, int | float)
