"""A patient's next admission, unless they die first. Times are milliseconds on one clock for everyone."""

import numpy as np

from decursus.arrays import Flags, Floats, Ints
from decursus.cohort.defined.ends import DefinedEnds
from decursus.cohort.reading.clock import DAY
from decursus.follow_up import COMPETING, EVENT

DIED, STILL_IN = "Died in the stay", "Still in hospital, in another stay"


def readmissions(
    patients: Ints, starts: Floats, admitted: Floats, died: Floats, died_in_stay: Flags, or_death: bool
) -> DefinedEnds:
    """`died` is each stay's own date of death, if it has one. It counts for all of its patient's stays."""
    following, still_in = next_admissions(patients, starts, admitted)
    deaths = np.full(len(patients), np.inf)
    np.fmin.at(deaths, patients, died)
    deaths = deaths[patients]
    came_back = following < deaths + DAY  # a death may be dated by its day alone
    # Counted from admission, the stay lies ahead, and a death in it is a competing end like any other.
    is_dead = (died_in_stay | (deaths <= starts)) & ~(admitted >= starts).all()
    times = np.where(came_back, following, np.maximum(deaths, starts + 1)) - starts
    causes = np.where(came_back | (or_death & np.isfinite(deaths)), EVENT, COMPETING)
    return DefinedEnds(times, causes, {DIED: is_dead, STILL_IN: still_in & ~is_dead})


def next_admissions(patients: Ints, starts: Floats, admitted: Floats) -> tuple[Floats, Flags]:
    """The first admission after each start, or infinity; and whether another stay was going on at the start.

    After a transfer the patient has not left, so only the last of such stays can lead to a readmission.
    """
    # Patient and time become one number, so that one search serves everyone. A blank time comes last.
    moments, ranks = np.unique(
        np.nan_to_num([admitted, starts], nan=np.inf, posinf=np.inf), return_inverse=True
    )
    entries, exits = ranks.reshape(2, -1) + patients * len(moments)
    order = np.argsort(entries, kind="stable")
    begun, begun_before = np.empty((2, len(order)), np.int64)
    # Searched for in this order, each is near the last, and so in the processor's cache.
    begun[order] = np.searchsorted(entries[order], exits[order], side="right")
    begun_before[order] = np.searchsorted(entries[order], entries[order])
    beyond = np.append(order, -1)
    following = beyond[begun + (beyond[begun] == np.arange(len(order)))]
    is_own = (following >= 0) & (patients[following] == patients) & ~np.isnan(admitted[following])

    open_ended = np.isnan(starts)
    latest_exits = np.append(-1, np.maximum.accumulate(np.where(open_ended, -1, exits)[order]))
    # A much earlier stay with no end has lost its date. One that began during this stay goes on.
    open_before = np.append(0, np.cumsum(open_ended[order]))
    goes_on = open_before[begun] > open_before[begun_before]
    still_in = ((latest_exits[begun] > exits) | goes_on) & ~open_ended
    return np.where(is_own, admitted[following], np.inf), still_in
