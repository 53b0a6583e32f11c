"""Each task by its name in a study. Only the one that is asked for is imported."""

from pkgutil import resolve_name
from typing import Any

from decursus.study.schema import CourseStudy, Study
from decursus.tasks.protocol import Prepared, Task

AnyTask = Task[Any, Prepared, Any]
_TASKS = {"risk": "decursus.tasks.risk:RiskTask", "stay": "decursus.tasks.stay:StayTask"}
_COURSE = "decursus.tasks.course:CourseTask"


def task_of(study: Study) -> AnyTask:
    return resolve_name(_COURSE)() if isinstance(study, CourseStudy) else task_named(study.task)


def task_named(name: str) -> AnyTask:
    return resolve_name(_TASKS[name])()
