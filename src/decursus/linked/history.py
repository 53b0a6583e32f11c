"""A patient's earlier stays: those that had ended when this one began."""

from collections.abc import Sequence

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.columns.drift import how_to_accept, is_accepted
from decursus.errors import InputError
from decursus.linked.timeline import DAY, Timeline, latest_before
from decursus.notices import warn
from decursus.tables.formats import ColumnFormat

HISTORY = ("earlier stays", "days since last stay", "days of last stay", "days of this stay")
COUNT, GAP, LENGTH, OWN_LENGTH = HISTORY
OF_EARLIER = (COUNT, GAP, LENGTH)
_NOTED, _BY_CHANCE = "of earlier stays", 0.001


def history_of(stays: Timeline) -> dict[str, Floats]:
    """Where no column says when stays ended, the days count from the last admission, and it has no length."""
    counts, last = _earlier(stays)
    ended = stays.admitted if stays.discharged is None else stays.discharged

    def of_last(milliseconds: Floats) -> Floats:
        return np.append(milliseconds, np.nan)[last] / DAY

    history = {COUNT: counts, GAP: (stays.admitted / DAY - of_last(ended)).round(6)}
    if stays.discharged is not None and stays.columns.admitted != stays.columns.discharged:
        lengths = np.maximum(ended - stays.admitted, 0)
        history[LENGTH] = of_last(lengths).round(6)
        if stays.columns.starts_at_discharge:
            history[OWN_LENGTH] = (lengths / DAY).round(6)
    return history


def note_earlier_stays(stays: Timeline) -> None:
    """For a fit: the share of stays that follow another."""
    stays.rows.formats[_NOTED] = ColumnFormat(returning=round(float((_earlier(stays)[0] > 0).mean()), 2))


def check_earlier_stays(stays: Timeline, accepted: Sequence[str]) -> None:
    """New data must bring its patients' earlier stays along, or everyone looks like a newcomer."""
    returning = stays.rows.formats.get(_NOTED, ColumnFormat()).returning
    if (1 - returning) ** stays.rows.height >= _BY_CHANCE or (_earlier(stays)[0] > 0).any():
        return
    if is_accepted(COUNT, accepted):
        return
    found = f"No stay in {stays.rows.name} has an earlier one, though {returning:.0%} had in training."
    # A list of those who were in at one moment cannot hold anyone's past. A longer one may be of newcomers.
    if not (stays.over <= np.fmax.reduce(stays.admitted)).any():
        raise InputError(f"{found} Add these patients' earlier stays to the table. {how_to_accept(COUNT)}")
    warn(f"{found} Unless these are all first stays, add their patients' earlier stays to the table.")


def require_order(stays: Timeline, setting: str) -> None:
    """That each patient's stays can be put in order."""
    columns = stays.columns
    if columns.patient is None:
        raise InputError(f"{setting} needs `patient` under [{columns.section}], to find the earlier stays.")
    if columns.start is None:
        where = "`start` under [subjects]" if columns.section == "subjects" else "`admitted` under [outcome]"
        raise InputError(f"{setting} needs {where}, to put a patient's stays in order.")


def _earlier(stays: Timeline) -> tuple[Floats, Ints]:
    counts, last = latest_before(stays.patients, stays.over, stays.patients, stays.admitted, stays.admitted)
    return np.where(np.isnan(stays.admitted), np.nan, counts), last
