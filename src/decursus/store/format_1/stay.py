"""What a format 1 stay model did without: columns worked out from dates, and days beyond its horizon."""

from typing import Any


def with_stay_defaults(saved: dict[str, Any]) -> dict[str, Any]:
    if "vocabulary" in saved:
        return saved
    return saved | {"date_parts": [], "model": saved["model"] | {"overrun": 0.0}}
