"""Columns that follow a leak, or follow the length of stay more closely than most do."""

from decursus.arrays import Floats
from decursus.columns.leaks.association import NEAR_COPY, rank_correlation
from decursus.columns.leaks.findings import Cause, Finding, Findings

_SUSPECT = 0.6  # rank correlation


def followers(numbers: dict[str, Floats], days: Floats, leaks: list[str]) -> tuple[Findings, dict[str, str]]:
    """The near-copies of columns that give the length away, and the suspects."""
    near_copies, suspects = {}, {}
    sources = {leak: numbers[leak] for leak in leaks[:10] if leak in numbers}
    for name, values in numbers.items():
        if name in leaks or (with_length := abs(rank_correlation(values, days))) < 0.2:
            continue
        closeness, leak = max(
            ((abs(rank_correlation(values, x)), leak) for leak, x in sources.items()), default=(0, "")
        )
        if closeness >= NEAR_COPY:
            reason = f"It is a near-copy of `{leak}`, which gives the length away."
            near_copies[name] = Finding(Cause.COPY, reason)
        elif with_length >= _SUSPECT:
            suspects[name] = f"follows the length of stay closely (rank correlation {with_length:.2f})"
        elif closeness >= _SUSPECT:
            suspects[name] = f"is close to `{leak}`, which gives the length away"
    return near_copies, suspects
