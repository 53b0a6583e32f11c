import subprocess
import sys
from pathlib import Path

import pytest

CHECK = Path(__file__).parents[1] / ".ci" / "import_cycles.py"


@pytest.mark.parametrize(
    ("second", "fails"),
    [
        ("import json", False),
        ("def late():\n    import planted.first", True),
        ("from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from planted import first", True),
    ],
)
def test_the_lint_check_finds_a_planted_cycle(second, fails, tmp_path):
    (tmp_path / "planted").mkdir()
    for name, text in {"__init__": "", "first": "import planted.second", "second": second}.items():
        (tmp_path / "planted" / f"{name}.py").write_text(text)
    done = subprocess.run(
        [sys.executable, CHECK, "planted"], env={"PYTHONPATH": tmp_path}, capture_output=True, text=True
    )
    assert (done.returncode, "imports planted.first" in done.stderr) == (fails, fails)
