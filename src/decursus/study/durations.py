"""Spans of time as a study writes them. Inside the product they are hours."""

import re

# Visits have no length, so each counts as one unit.
HOURS_PER = {"minutes": 1 / 60, "hours": 1.0, "days": 24.0, "weeks": 168.0, "years": 8766.0, "visits": 1.0}
EVERY_VISIT = "every visit"


def hours_in(duration: str) -> float:
    """`"2 days"` is 48."""
    found = re.fullmatch(r"\s*(\d{1,9}(?:\.\d+)?)\s*([a-z]+?)s?\s*", duration.lower())
    if found is None or f"{found[2]}s" not in HOURS_PER:
        raise ValueError(f'write a number and one of {", ".join(HOURS_PER)}, such as "48 hours"')
    return float(found[1]) * HOURS_PER[f"{found[2]}s"]


def as_name(duration: str) -> str:
    """`"24 hours"` as the end of a column's name: `24_hours`."""
    return "_".join(re.findall(r"[\d.]+|[a-z]+", duration.lower()))
