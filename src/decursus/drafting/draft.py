"""The text of a drafted study: keys with their reasons, and open questions for `check` to name."""

import os
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomli_w

from decursus.notices import notice
from decursus.printable import printable

# No cell holds this, so `check` stops at it and lists the values that the column does hold.
PLACEHOLDER = "FILL IN"
_WIDTH = 108


class Draft:
    def __init__(self, folder: Path, task: str, of_folder: bool = False) -> None:
        """`folder` is the study's. `of_folder` says that the user named a folder, and not each file."""
        self._folder, self.of_folder = folder, of_folder
        self._lines: list[str] = []
        self._open: list[str] = []
        self.comment(
            "Drafted by `decursus init` from the names and values in your files. Every line is a proposal: "
            "read its reason, settle the lines marked TO DO, then run `decursus check` on this file."
        )
        self.propose("task", task)

    def text(self) -> str:
        if self._open:
            notice(f"The files do not tell {', '.join(self._open)}. See the lines marked TO DO.")
        return "\n".join(self._lines) + "\n"

    @contextmanager
    def switched_off(self, use: str) -> Iterator[None]:
        """Whatever is drafted meanwhile becomes a comment."""
        self._lines.append("")
        self.comment(use)
        first, questions = len(self._lines), list(self._open)
        yield
        self._lines[first:] = [f"# {line}".replace("TO DO: ", "") for line in self._lines[first:] if line]
        self._open = questions

    def section(self, heading: str, reason: str = "") -> None:
        self._lines += ["", heading + _remark(reason)]

    def comment(self, text: str) -> None:
        self._lines += [f"# {line}" for line in textwrap.wrap(printable(text), _WIDTH)]

    def path(self, path: Path) -> None:
        absolute = path.parent.resolve() / path.name
        is_near = absolute.parts[:2] == self._folder.parts[:2]
        written = Path(os.path.relpath(absolute, self._folder)) if is_near else absolute
        self.propose("path", written.as_posix())

    def propose(self, key: str, value: Any, reason: str = "") -> None:
        self._lines.append(f"{key} = {_toml(value)}{_remark(reason)}")

    def propose_each(self, key: str, reasons: dict[str, str]) -> None:
        """A list with one entry on each line, so that each has its reason and can be deleted alone."""
        entries = [f"    {_toml(name)},{_remark(reason)}" for name, reason in reasons.items()]
        self._lines += [f"{key} = [", *entries, "]"] if entries else [f"{key} = []"]

    def offer(self, key: str, example: Any, use: str) -> None:
        """An optional key, switched off."""
        self._lines.append(f"# {key} = {_toml(example)}{_remark(use)}")

    def leave_open(self, key: str, example: Any, question: str) -> None:
        """A key without which the study does not run."""
        self._open.append(f"`{key}`")
        self.offer(key, example, f"TO DO: {question}")

    def leave_blank(self, key: str, question: str) -> None:
        """A list of values that the study would run without, but wrongly."""
        self._open.append(f"`{key}`")
        self.propose(key, [PLACEHOLDER], f"TO DO: {question}")

    def propose_outcome(self, key: str, value: Any, reason: str) -> None:
        notice(f"Proposed under [outcome]: {key} = {_toml(value)}. Confirm it before you fit.")
        self.propose(key, value, f"CONFIRM: {reason}")


def _toml(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    if isinstance(value, dict):
        pairs = (tomli_w.dumps({key: one}).rstrip("\n") for key, one in value.items())
        return f"{{ {', '.join(pairs)} }}"
    return tomli_w.dumps({"v": value}).removeprefix("v = ").rstrip("\n")


def _remark(text: str) -> str:
    return f"  # {printable(text)}" if text else ""
