"""The `decursus` command. Only the standard library is imported until the arguments are understood."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from contextlib import suppress

from decursus.cli.arguments import parser

# Each library sizes its pool of threads once, from its variable, when it is first imported.
_THREAD_LIMITS = (
    "LOKY_MAX_CPU_COUNT", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS",
    "POLARS_MAX_THREADS", "RAYON_NUM_THREADS",
)  # fmt: skip


def main(arguments: Sequence[str] | None = None) -> None:
    """Exits with 0 on success, 2 on a fault in the input, and 130 when interrupted."""
    options = vars(parser().parse_args(arguments))
    if options.get("jobs"):
        os.environ.update(dict.fromkeys(_THREAD_LIMITS, str(min(options["jobs"], os.cpu_count() or 1))))
    codes: list[int] = []
    if arguments is None:  # the process is this command's own
        _collect_less_garbage()
        atexit.register(_leave_at_once, codes)  # before the libraries register theirs, so it runs after
    try:
        from decursus.cli.terminal import run
    except KeyboardInterrupt:
        sys.exit(130)
    codes.append(run(options))
    sys.exit(codes[0])


def _collect_less_garbage() -> None:
    """Importing makes a mass of lasting objects, which the collector would search again and again."""

    def after_the_imports(*_: object) -> None:
        gc.set_threshold(50_000)
        gc.callbacks.remove(after_the_imports)

    gc.set_threshold(500_000)
    gc.callbacks.append(after_the_imports)


def _leave_at_once(codes: list[int]) -> None:
    """Python would now take every module apart, which is a quarter of a short command's time."""
    if codes:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            with suppress(OSError):
                stream.flush()
        os._exit(codes[0])
