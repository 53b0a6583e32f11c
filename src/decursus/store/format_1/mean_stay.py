"""A format 1 stay model counted no day beyond its horizon."""

from typing import Any


def upgraded_mean_stay(saved: dict[str, Any]) -> dict[str, Any]:
    return saved if "vocabulary" in saved else saved | {"model": saved["model"] | {"overrun": 0.0}}
