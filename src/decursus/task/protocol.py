"""What `check`, `fit` and `predict` need from the module of each task."""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol

from decursus.arrays import State
from decursus.study.schema import Study

if TYPE_CHECKING:
    import polars as pl

    from decursus.running.jobs import Runner


@dataclass(frozen=True)
class Section:
    """One table of what `check` understood."""

    title: str
    header: tuple[str, ...]
    rows: list[tuple[object, ...]]


@dataclass(frozen=True)
class Fitted:
    results: dict[str, Any]
    predictions: "pl.DataFrame"
    state: State


class Task(Protocol):
    # Made from a run's study and state. Its `predict(study, now)` scores the data that `study` names.
    Predictor: Any

    def prepare(self, study: Study) -> Any:
        """Reads and checks all input. The result has the filled `study` and the data's `fingerprint`."""

    def describe(self, prepared: Any) -> list[Section]: ...

    def fit(self, prepared: Any, runner: "Runner") -> Fitted: ...


def task_of(study: Study) -> Task:
    return import_module(f"decursus.{study.task}.task")
