"""Turns what a format 1 run saved into the current form, which is all that the other layers know."""

from typing import Any

from decursus.arrays import State
from decursus.store.format_1.cells import upgraded_cells
from decursus.store.format_1.dates import upgraded_dates
from decursus.store.format_1.encoding import upgraded_encoding
from decursus.store.format_1.learners import upgraded_learners
from decursus.store.format_1.mean_stay import upgraded_mean_stay
from decursus.store.format_1.reading import upgraded_reading


def upgraded_model(study: dict[str, Any], state: State) -> tuple[dict[str, Any], State]:
    """The saved study's keys and the model's state."""
    saved = upgraded_encoding(upgraded_dates(upgraded_cells(upgraded_reading(state[0]))))
    return study, upgraded_learners(study, (upgraded_mean_stay(saved), state[1]))


def upgraded_results(results: dict[str, Any]) -> dict[str, Any]:
    """The keys of a results.json. Those that format 2 added have defaults."""
    return {"format": 2} | results
