"""How many records and patients each kind of record has."""

from typing import NamedTuple

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.cohort.reading.codes import Codes
from decursus.cohort.reading.records import Spool, distinct
from decursus.evaluation.privacy import MIN_PATIENTS, count_patients

_BITMAP_CELLS = 50_000_000


class Coverage(NamedTuple):
    records: Ints  # by code
    patients: Ints  # by code
    patients_by_variable: dict[str, int]
    fewest: int  # patients that a series or a level needs. A model never holds the name of a rarer one.


def coverage(records: Spool, codes: Codes, patients: Ints, seen_until: Floats) -> Coverage:
    """Counts the records up to each subject's `seen_until`."""
    width, everyone = len(codes), int(patients.max()) + 1
    small = everyone * width <= _BITMAP_CELLS
    counts, bitmap = np.zeros(width, np.int64), np.zeros(everyone * width if small else 0, bool)
    pairs: Ints = np.empty(0, np.int64)  # patient * width + code
    for piece in records.pieces:
        seen = piece.times <= seen_until[piece.owners]
        seen_codes = piece.codes[seen]
        counts += np.bincount(seen_codes, minlength=width)
        found = (patients * width)[piece.owners[seen]] + seen_codes
        if small:
            bitmap[found] = True
        else:
            pairs = distinct(np.concatenate([pairs, found]))
    owners, their_codes = np.divmod(np.flatnonzero(bitmap) if small else pairs, width)
    keys, variable_of = np.unique(np.array([code.key for code in codes.numbers], object), return_inverse=True)
    by_variable = np.bincount(
        distinct(owners * width + variable_of[their_codes]) % width, minlength=len(keys)
    )
    training = count_patients(patients[seen_until > -np.inf])
    return Coverage(
        records=counts,
        patients=np.bincount(their_codes, minlength=width),
        patients_by_variable=dict(zip(keys, by_variable.tolist(), strict=True)),
        fewest=min(MIN_PATIENTS, max(1, training // 2)),
    )
