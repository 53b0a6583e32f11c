"""The `decursus` command. Only the standard library is imported until the arguments are understood."""

import gc
import os
import sys
from collections.abc import Sequence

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
    # The libraries make a million lasting objects, which the collector would search again and again.
    gc.set_threshold(50_000)
    try:
        from decursus.cli.terminal import run
    except KeyboardInterrupt:
        sys.exit(130)
    sys.exit(run(options))
