"""What keeps results shareable: no group of fewer than ten patients is ever described."""

import numpy as np

from decursus.arrays import Array, Floats, Ints

MIN_PATIENTS = 10
POOLED = "(other)"


def count_patients(patients: Ints) -> int:
    ordered = np.sort(patients)  # np.unique hashes, which is far slower where there are many
    return int(np.count_nonzero(ordered[1:] != ordered[:-1])) + bool(len(ordered))


def is_few(patients: Ints) -> bool:
    """Whether these rows are of some patients, but too few to describe."""
    # The first rows nearly always settle it, which spares a sort of the whole cohort.
    return 0 < count_patients(patients[:200]) < MIN_PATIENTS and count_patients(patients) < MIN_PATIENTS


def shared_range(values: Floats, patients: Ints) -> tuple[float, float]:
    """The lowest and the highest value that enough patients are at or beyond. NaN is passed over.

    With too few patients for that, the first is above the second.
    """
    _, patient = np.unique(patients, return_inverse=True)
    lowest, highest = np.full((2, len(values) + MIN_PATIENTS), np.inf)
    np.fmin.at(lowest, patient, values)
    np.fmin.at(highest, patient, -values)
    low, high = (np.partition(own, MIN_PATIENTS - 1)[MIN_PATIENTS - 1] for own in (lowest, highest))
    return float(low), -float(high)


def pool_levels(values: Array, patients: Ints, most: int, drop_few: bool = False) -> tuple[list[str], Ints]:
    """The names of up to `most` levels, commonest first, and each row's index among them (-1 if missing).

    The rest share one last level. While that has too few patients it takes in the smallest named level,
    since otherwise its count could be had by subtraction. With `drop_few`, its rows count as missing instead.
    """
    cells = values.tolist()
    index = {level: code for code, level in enumerate({None: None} | dict.fromkeys(cells), start=-1)}
    codes = np.fromiter(map(index.__getitem__, cells), np.int64, len(cells))
    names, known = [str(name) for name in index][1:], codes >= 0
    if not names:
        return [], codes
    pairs = np.unique(patients[known].astype(np.int64) * len(names) + codes[known])
    sizes = np.bincount(pairs % len(names), minlength=len(names))
    large = np.flatnonzero((sizes >= MIN_PATIENTS) & (np.array(names) != POOLED))
    named = sorted(large.tolist(), key=lambda level: (-sizes[level], names[level]))[:most]
    if named and 0 < count_patients(patients[known & ~np.isin(codes, named)]) < MIN_PATIENTS:
        if drop_few:
            return pool_levels(np.where(np.isin(codes, named), values, np.array(None)), patients, most)
        named.pop()
    renumbered = np.append(np.full(len(names), len(named)), -1)
    renumbered[named] = np.arange(len(named))
    return [names[level] for level in named] + ([POOLED] if len(named) < len(names) else []), renumbered[
        codes
    ]
