"""numba's `njit` for every kernel, with a shorter first compilation and a cache that is quick to open."""

import gc
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.core import event
from numba.core.codegen import JITCodeLibrary

from decursus.notices import logger
from decursus.running.kernel_cache import KernelCache


def njit(
    cache: bool = False, vectorise: bool = True, unroll: bool = True, **options: Any
) -> Callable[..., Any]:
    """`options` are numba's. A helper, which only kernels call, takes `no_cpython_wrapper=True` and no cache.

    Vectorising and unrolling loops take half of LLVM's time, so turn off what does not make a kernel quicker.
    `_nrt=False`, for a kernel that allocates nothing, spares the counting of references to its arrays.
    A kernel's choices hold for its helpers too.
    """

    options["no_cfunc_wrapper"] = True

    def decorate(function: Any) -> Any:
        function.loops = vectorise, unroll
        kernel: Any = numba.njit(**options)(function)
        if cache and not options.get("no_cpython_wrapper"):
            kernel._cache = KernelCache(function)
        return kernel

    return decorate


class _Library(JITCodeLibrary):
    """One function's code. numba would optimise and emit every helper, down to `min`, and then again within
    each caller. Here that is done once, for the functions that Python calls."""

    def add_ir_module(self, module: Any) -> None:
        if module.name != "cfunc_wrapper":
            super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        """Only enough to cancel the counting of references to arrays, which would hinder the later passes."""
        module.data_layout = self.codegen._data_layout
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_instruction_combine_pass()
        passes.add_refprune_pass()
        passes.run(module, llvm.create_pass_builder(self.codegen._tm, llvm.create_pipeline_tuning_options()))

    def _optimize_final_module(self) -> None:
        if any(function.name.startswith("_ZN7cpython") for function in self._final_module.functions):
            self._optimise_kernel()
        else:
            self._keep_for_callers()

    def _optimise_kernel(self) -> None:
        vectorise, unroll = _compiling.functions[-1].loops
        tuning = llvm.create_pipeline_tuning_options(speed_level=3 if vectorise else 2)
        tuning.loop_vectorization, tuning.loop_unrolling = vectorise, unroll
        builder = llvm.create_pass_builder(self.codegen._tm, tuning)
        passes = builder.getModulePassManager()
        passes.add_refprune_pass()
        passes.run(self._final_module, builder)

    def _keep_for_callers(self) -> None:
        """Callers link the whole helper, and drop what they do not use. All that is emitted now is its
        environment, a variable that numba goes on to set."""
        self._shared_module = whole = self._final_module
        environments = [variable for variable in whole.global_variables if "NumbaEnv" in variable.name]
        for part in (*whole.functions, *environments):
            if not part.is_declaration and part.linkage in (llvm.Linkage.external, llvm.Linkage.common):
                part.linkage = "linkonce_odr"
        lines = [f'@"{variable.name}" = common global i8* null' for variable in environments]
        self._final_module = llvm.parse_assembly("\n".join(lines))


class _Compiling(event.Listener):
    """Puts `_Library` in place while one of our functions compiles. numba compiles under one lock, so nobody
    else's function is affected."""

    def __init__(self) -> None:
        self.functions: list[Any] = []
        self._told = self._was_collecting = False

    def on_start(self, started: Any) -> None:
        kernel = started.data["dispatcher"]
        if hasattr(kernel.py_func, "loops"):
            if not self.functions:
                self._begin(kernel)
            self.functions.append(kernel.py_func)

    def on_end(self, ended: Any) -> None:
        kernel = ended.data["dispatcher"]
        if hasattr(kernel.py_func, "loops"):
            self.functions.pop()
            if not self.functions:
                self._finish(kernel)

    def _begin(self, kernel: Any) -> None:
        self._tell(kernel)
        kernel.targetctx.refresh()  # first, so that numba's own runtime is compiled in the usual way
        kernel.targetctx.codegen()._library_class = _Library
        # The compiler makes so many objects that searching them for garbage would be a fifth of its time.
        self._was_collecting = gc.isenabled()
        gc.disable()

    def _finish(self, kernel: Any) -> None:
        kernel.targetctx.codegen()._library_class = JITCodeLibrary
        if self._was_collecting:
            gc.enable()

    def _tell(self, kernel: Any) -> None:
        if not self._told:
            self._told = True
            kept = "They are kept, so later runs start at once."
            lost = "No folder can keep them. To skip this wait, set NUMBA_CACHE_DIR to one of your own."
            logger.info(f"Compiling kernels for this computer. {kept if kernel.stats.cache_path else lost}")


event.register("numba:compile", _compiling := _Compiling())
