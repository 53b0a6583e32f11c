"""Kernels are compiled once, never run stale, and work where nothing can be written."""

import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from decursus.running.compiling import njit

SOURCES = {
    "__init__": "",
    "sizes": "OFFSET = 1",
    "helpers": """
import numpy as np
from decursus.running.compiling import njit
@njit(no_cpython_wrapper=True)
def scaled(x):
    if x < 0:
        raise ValueError("negative", x)
    return 2 * x + np.iscomplexobj(x)
""",
    "kernels": """
from decursus.running.compiling import njit
from toy.helpers import scaled
from toy.sizes import OFFSET
@njit(cache=True, nogil=True)
def kernel(x):
    return scaled(x) + OFFSET
""",
}
CALL = """
import logging, sys
logging.basicConfig(stream=sys.stdout, level="INFO")
from toy.kernels import kernel
try:
    kernel(-2)
except ValueError as error:
    assert error.args == ("negative", -2)
print(kernel(10), "numba.np.linalg" in sys.modules)
"""


@pytest.fixture
def toy(tmp_path):
    (package := tmp_path / "toy").mkdir()
    for name, source in SOURCES.items():
        (package / f"{name}.py").write_text(source)
    return package


def call(toy, **settings):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | settings
    return subprocess.check_output(
        [sys.executable, "-B", "-c", CALL], cwd=toy.parent, env=environment, text=True
    )


def test_a_kernel_is_kept_until_any_file_that_it_takes_code_from_changes(toy):
    assert "They are kept" in call(toy)
    assert call(toy) == "21 False\n"  # not compiled, and numba's library of functions not even imported
    (toy / "helpers.py").write_text(SOURCES["helpers"].replace("2 * x", "3 * x"))
    assert call(toy).endswith("31 True\n")
    (toy / "sizes.py").write_text("OFFSET = 2")
    assert call(toy).endswith("32 True\n")
    for kept in toy.rglob("*.nbc"):
        kept.write_bytes(b"")  # as after a power cut
    assert call(toy).endswith("32 True\n") and call(toy) == "32 False\n"


def test_kernels_run_with_no_folder_to_keep_them_in(toy):
    """Files stand where the folders would go, since permissions do not stop root."""
    (toy / "__pycache__").touch()
    (home := toy.parent / "home").touch()
    (temporary := toy.parent / "temporary").mkdir()
    said = call(toy, HOME=str(home), XDG_CACHE_HOME=str(home), TMPDIR=str(temporary))
    assert "set NUMBA_CACHE_DIR" in said and said.endswith("21 True\n")
    assert not list(temporary.iterdir())


@njit(no_cpython_wrapper=True)
def roots(numbers):
    if numbers.min() < 0:
        raise ValueError("negative", numbers.min())
    return np.sqrt(numbers)


def test_helpers_allocate_and_raise_and_other_numba_code_is_unharmed():
    ours = njit(vectorise=False, unroll=False)(lambda numbers: roots(numbers))
    assert ours(np.array([4.0, 9.0])).tolist() == [2, 3]
    with pytest.raises(ValueError, match=r"'negative', -1\.0"):
        ours(np.array([-1.0]))
    assert numba.njit(lambda numbers: numbers.min())(np.array([4.0, 9.0])) == 4
    assert numba.cfunc("float64(float64)")(lambda x: 2 * x).ctypes(4) == 8
