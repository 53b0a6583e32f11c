"""The public names are typed, lazy and shown by examples, and every example in a docstring runs."""

import ast
import doctest
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import decursus as dc

PACKAGE = Path(dc.__file__).parent
WITH_EXAMPLES = [
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
    for path in sorted(PACKAGE.rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


def test_type_checkers_are_told_where_each_name_lives():
    stub = ast.parse((PACKAGE / "__init__.pyi").read_text(encoding="utf-8"))
    declared = {
        name.asname: line.module
        for line in stub.body
        if isinstance(line, ast.ImportFrom)
        for name in line.names
    }
    assert declared == {name: getattr(dc, name).__module__ for name in dc.__all__}


def test_importing_the_package_imports_none_of_its_parts():
    program = "import sys, decursus; print(*[name for name in sys.modules if name.startswith('decursus.')])"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == []


@pytest.mark.parametrize("name", dc.__all__)
def test_each_name_has_an_example(name):
    assert ">>> " in getattr(dc, name).__doc__


# The demo's example is slow, so test_docs.py runs it, once, to make the demo that it needs.
@pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")
@pytest.mark.parametrize("module", [name for name in WITH_EXAMPLES if name != dc.demo.__module__])
def test_a_modules_examples_run(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(import_module(module), optionflags=doctest.ELLIPSIS)
    assert attempted and not failed
