"""Turns what a format 1 run saved into the current form, which is all that the other layers know."""

from pathlib import Path
from typing import Any

from decursus.arrays import State
from decursus.store.format_1.cells import upgraded_cells
from decursus.store.format_1.censoring import reason_to_fit_again
from decursus.store.format_1.encoding import upgraded_encoding
from decursus.store.format_1.learners import upgraded_learners
from decursus.store.format_1.reading import upgraded_reading
from decursus.store.format_1.stay import with_stay_defaults


def upgraded_model(study: dict[str, Any], state: State, run: Path) -> State:
    """`study` holds the saved study's keys."""
    saved = upgraded_encoding(upgraded_cells(upgraded_reading(state[0])))
    saved, arrays = upgraded_learners(study, (with_stay_defaults(saved), state[1]))
    reason = reason_to_fit_again(study, run)
    return saved | ({"fit_again": reason} if reason else {}), arrays
