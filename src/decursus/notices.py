"""What a job tells its user along the way: notices, warnings and progress. All of it goes to stderr."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from decursus.errors import DataWarning

if TYPE_CHECKING:
    from rich.progress import Progress


class _UnlessLogged(logging.Handler):
    """Notices must not pass unseen in Python, but a program that has set up logging shows them itself."""

    def emit(self, record: logging.LogRecord) -> None:
        if not logging.getLogger().handlers:
            print(record.getMessage(), file=sys.stderr)


logger = logging.getLogger("decursus")
logger.addHandler(_UnlessLogged())
logger.setLevel(logger.level or logging.INFO)


@dataclass
class Said:
    """The messages of one job, for its report. So that reports can be shared, none names a patient."""

    notices: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)  # what the files call the columns that were read


_said: ContextVar[Said | None] = ContextVar("said", default=None)
_shown = ContextVar("shown", default=True)
_display: "Progress | None" = None


@contextmanager
def collecting() -> Iterator[Said]:
    """Keeps the notices and warnings given in this thread."""
    said = Said()
    token = _said.set(said)
    try:
        yield said
    finally:
        _said.reset(token)


@contextmanager
def silenced() -> Iterator[Said]:
    """Holds back this thread's notices and warnings. They are lost unless they are passed to `tell`."""
    token = _shown.set(False)
    try:
        with collecting() as said:
            yield said
    finally:
        _shown.reset(token)


def tell(said: Said) -> None:
    for text in said.notices:
        notice(text)
    for text in said.warnings:
        warn(text)


def notice(text: str) -> None:
    """Something that was decided for the user and needs no action."""
    if (said := _said.get()) is not None:
        if text in said.notices:
            return
        said.notices.append(text)
    if _shown.get():
        logger.info(text)


def warn(text: str) -> None:
    """Something that may make the result mislead."""
    if (said := _said.get()) is not None:
        if text in said.warnings:
            return
        said.warnings.append(text)
    if _shown.get():
        warnings.warn(text, DataWarning, stacklevel=2)


def notice_or_warn(text: str, count: int, among: int) -> None:
    """Of some that are left out or cannot be read. Over a tenth may make the result mislead."""
    (warn if count * 10 > among else notice)(text)


def note_label(name: str, label: str) -> None:
    if (said := _said.get()) is not None:
        said.labels.setdefault(name, label)


@contextmanager
def showing_progress(display: "Progress") -> Iterator[None]:
    """Draws every `Steps`, from any thread, on this display."""
    global _display
    _display = display
    try:
        with display:
            yield
    finally:
        _display = None


class Steps:
    """A progress bar, drawn only inside `showing_progress`: `with Steps("Folds", 5) as steps: ...`."""

    def __init__(self, label: str, total: int) -> None:
        self._display = _display
        if self._display is not None:
            self._task = self._display.add_task(label, total=total)

    def advance(self, steps: int = 1) -> None:
        if self._display is not None:
            self._display.advance(self._task, steps)

    def __enter__(self) -> "Steps":
        return self

    def __exit__(self, *_: object) -> None:
        if self._display is not None:
            self._display.remove_task(self._task)
