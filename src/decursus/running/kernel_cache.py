"""Where compiled kernels are kept, and when they are out of date."""

import hashlib
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from pickle import UnpicklingError
from types import ModuleType
from typing import Any

import numba
from numba.core.caching import CompileResultCacheImpl, IndexDataCacheFile, NullCache
from numba.core.runtime import rtsys


class KernelCache(NullCache):
    """Keeps machine code where numba would, if this user can write there, and otherwise nowhere."""

    def __init__(self, function: Any) -> None:
        self._function, self._sources = function, _digest(sys.modules[function.__module__])

    @cached_property
    def _keeper(self) -> Any:
        try:
            return CompileResultCacheImpl(self._function)
        except RuntimeError:  # a read-only installation, and no home
            return None

    @property
    def cache_path(self) -> str | None:
        return self._keeper and self._keeper.locator.get_cache_path()

    def _file(self, signature: Any, codegen: Any) -> IndexDataCacheFile:
        """Each version has a file named after all that it depends on. numba numbers them in one index, so
        two processes that compile at once can leave one version's code under another's name."""
        held = [cell.cell_contents for cell in self._function.__closure__ or ()]
        key = hashlib.sha256(repr((self._sources, held, signature, codegen.magic_tuple())).encode())
        return IndexDataCacheFile(
            self.cache_path, f"{self._keeper.filename_base}.{key.hexdigest()[:16]}", None
        )

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """numba would first import all that it can compile. Machine code needs only the runtime."""
        rtsys.initialize(target_context)
        with suppress(OSError, EOFError, UnpicklingError):  # a damaged file is compiled again
            saved = self._keeper and self._file(sig, target_context.codegen()).load(sig)
            return saved and self._keeper.rebuild(target_context, saved)

    def save_overload(self, sig: Any, cres: Any) -> None:
        if self._keeper and self._keeper.check_cachable(cres):
            with suppress(OSError, EOFError, UnpicklingError):  # on a full disk, the kernel still runs
                self._file(sig, cres.codegen).save(sig, self._keeper.reduce(cres))


@cache
def _digest(module: ModuleType) -> str:
    """Of all that the module's kernels are made from. numba looks only at their own file."""
    sources = [module]
    for source in sources:
        sources.extend(lender for lender in _lenders(source) if lender not in sources)
    digest = hashlib.sha256(numba.__version__.encode())
    for source in sources:
        digest.update(Path(source.__file__ or "").read_bytes())
        digest.update(repr([value for value in vars(source).values() if _is_constant(value)]).encode())
    return digest.hexdigest()


def _lenders(module: ModuleType) -> Iterator[ModuleType]:
    """Our modules that it imports whole, or from which it takes compiled functions or named tuples."""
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
