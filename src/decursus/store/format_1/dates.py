"""A format 1 stay model took each date whole, with its trend, and so worked out no columns from it."""

from typing import Any


def upgraded_dates(saved: dict[str, Any]) -> dict[str, Any]:
    return saved if "vocabulary" in saved else saved | {"date_parts": []}
