"""Turns what a format 1 run saved into the current form, which is all that the other layers know."""

from typing import Any

from decursus.arrays import State


def upgraded_model(study: dict[str, Any], state: State) -> tuple[dict[str, Any], State]:
    """The saved study's keys and the model's state."""
    return study, state
