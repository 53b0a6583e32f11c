"""What a result was made with, so that it can be made again."""

import hashlib
import platform
from importlib.metadata import version
from pathlib import Path

from decursus import __version__
from decursus.results.common import Provenance

_LIBRARIES = ("numpy", "scipy", "polars", "numba", "torch", "scikit-learn")


def provenance(seed: int, fingerprint: str) -> Provenance:
    versions = {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}
    return Provenance(version=__version__, seed=seed, fingerprint=fingerprint, **versions)


def source_digest() -> str:
    """Tells apart two installations from git that carry one version number."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
