"""Runs one command in a terminal: notices and progress on stderr, faults as a few lines, and Ctrl-C."""

import io
import logging
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeRemainingColumn

from decursus.cli import commands
from decursus.errors import DataWarning, InputError
from decursus.notices import logger, notice, showing_progress
from decursus.printable import printable

FAULTY_INPUT, INTERRUPTED = 2, 130
_ON_A_CLUSTER = ("demo", "fit", "compare")
_SECONDS_TO_TIDY_UP = 1.2
_SECONDS_BETWEEN_LOG_LINES = 10


class _Display(Progress):
    """Bars in a terminal. In a log file, where they cannot be redrawn, a line now and then."""

    def __init__(self) -> None:
        console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
        label = TextColumn("{task.description}", markup=False)
        columns = (label, BarColumn(), TaskProgressColumn(), TimeRemainingColumn(), TextColumn("left"))
        super().__init__(
            *columns,
            console=console,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
            speed_estimate_period=3600,
            disable=not console.is_terminal,
        )
        self._last_line = time.monotonic()

    def advance(self, task_id: TaskID, advance: float = 1) -> None:
        super().advance(task_id, advance)
        if self.disable and time.monotonic() - self._last_line > _SECONDS_BETWEEN_LOG_LINES:
            started = [task for task in self.tasks if task.completed and not task.finished]
            # Only as the outermost task moves: in between, its pace would seem to fall.
            if started and (task := started[0]).id == task_id:
                self._last_line = time.monotonic()
                left = timedelta(seconds=round((task.elapsed or 0) * (100 / task.percentage - 1)))
                self.say(f"{task.description}: {task.percentage:.0f}%, about {left} left")

    def say(self, text: str, style: str | None = None) -> None:
        self.console.print(printable(text, keep="\n"), style=style)


class _Notices(logging.Handler):
    def __init__(self, display: _Display) -> None:
        super().__init__()
        self._display = display

    def emit(self, record: logging.LogRecord) -> None:
        self._display.say(f"Notice: {record.getMessage()}")


def run(options: dict[str, Any]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    display = _Display()
    try:
        with _prompt_interruption(), _telling(display), showing_progress(display):
            if "cluster" in options and options["command"] not in _ON_A_CLUSTER:
                notice(f"--cluster has no effect: `{options['command']}` runs on this machine.")
            result = getattr(commands, options["command"])(options)
        print(printable(result, keep="\n"), end="\n" if result else "", flush=True)
    except InputError as error:
        display.say(f"Error: {error}", "red")
        return FAULTY_INPUT
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ImportError, OSError) as error:
        display.say(f"Error: {error}\nThe fault lies with this system or installation, not your data.", "red")
        return 1
    except MemoryError:
        display.say("Error: out of memory. Try fewer --jobs, or give the data as Parquet.", "red")
        return 1
    except KeyboardInterrupt:
        display.say("Stopped. The same command goes on from any finished jobs.")
        os._exit(INTERRUPTED)  # without waiting for threads that are deep in a library
    return 0


@contextmanager
def _telling(display: _Display) -> Iterator[None]:
    handlers, level, propagate = logger.handlers, logger.level, logger.propagate
    logger.handlers, logger.propagate = [_Notices(display)], False
    logger.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", DataWarning)
            warnings.showwarning = lambda message, *_, **__: display.say(f"Warning: {message}", "yellow")
            yield
    finally:
        logger.handlers, logger.propagate = handlers, propagate
        logger.setLevel(level)


@contextmanager
def _prompt_interruption() -> Iterator[None]:
    """Python sees Ctrl-C only between its own steps. If a library call outlasts it, a watcher exits."""
    if os.name != "posix" or threading.current_thread() is not threading.main_thread():
        yield
        return
    reader, writer = os.pipe()
    os.set_blocking(writer, False)

    def watch() -> None:
        while received := os.read(reader, 1):
            if received[0] == signal.SIGINT:
                time.sleep(_SECONDS_TO_TIDY_UP)
                os.write(2, b"\x1b[?25h\n" if os.isatty(2) else b"")  # the bars hid the cursor
                os._exit(INTERRUPTED)
        os.close(reader)

    earlier = signal.set_wakeup_fd(writer)
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        signal.set_wakeup_fd(earlier)
        os.close(writer)
