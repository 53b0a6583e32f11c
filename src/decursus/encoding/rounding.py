"""A saved model holds round numbers near its training values, never one patient's own value."""

import numpy as np

from decursus.arrays import Floats


def round_step(most: float) -> float:
    """The largest of 1, 2 or 5 times a power of ten that is not above `most`.

    >>> round_step(23.0), round_step(0.07)
    (20.0, 0.05)
    """
    power = 10 ** np.floor(np.log10(most))
    return float(power * max(size for size in (1, 2, 5) if size == 1 or size * power <= most))


def rounded_up(value: float, step: float) -> float:
    # The tolerance and the last digits undo floating-point error: 0.3 is a multiple of 0.1.
    return float(f"{np.ceil(value / step - 1e-9) * step:.15g}") + 0.0


def rounded_down(value: float, step: float) -> float:
    return 0.0 - rounded_up(-value, step)


def rounded_cuts(ascending: Floats) -> Floats:
    """Rounds each value up by less than half of the gap to its nearer neighbour, which keeps their order."""
    gaps = np.diff(ascending)
    nearest = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
    return np.array(
        [rounded_up(cut, round_step(gap / 2)) for cut, gap in zip(ascending, nearest, strict=True)]
    )
