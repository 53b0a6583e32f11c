"""How a format 1 model read its data, in the current form."""

from typing import Any

_BY_DAY = {"only_days": True, "precision": {"midnight_share": 1, "has_lone_dates": True}}


def upgraded_reading(saved: dict[str, Any]) -> dict[str, Any]:
    """`saved` is the plain part of a model's state, of either task."""
    if "vocabulary" in saved:
        return saved | {"vocabulary": _vocabulary(saved["vocabulary"])}
    distributions = {
        name: _distribution(one["profile"], [one["level"]]) for name, one in saved["profiles"].items()
    }
    timed = [part["column"] for part in saved["model"]["encoding"]["parts"] if part.get("aspect") == "hour"]
    precisions = {name: {"midnight_share": 0, "has_lone_dates": False} for name in timed}
    return _without(saved, "profiles") | {"distributions": distributions, "precisions": precisions}


def _vocabulary(saved: dict[str, Any]) -> dict[str, Any]:
    # It is not known whether events had times of day, so two at one time stay two.
    saved = saved | {"series": [[*one, one[2] != "number"] for one in saved["series"]]}
    levels = [None] * len(saved["series"]) + [levels for _, _, levels in saved["baseline"]]
    distributions = [_distribution(*one) for one in zip(saved["profiles"], levels, strict=True)]
    return _without(saved, "profiles") | {
        "distributions": distributions,
        "formats": _formats(saved["formats"]),
    }


def _formats(saved: dict[str, Any]) -> dict[str, Any]:
    tables = range(sum(key.startswith("measurements ") for key in saved))
    return {
        "subjects": saved.get("subjects", {}),
        "measurements": [
            {"cells": saved[f"measurements {at}"]} | (_BY_DAY if f"only days {at}" in saved else {})
            for at in tables
        ],
        "varying": saved.get("varying", []),
        "named_start": "named start" in saved,
    }


def _distribution(profile: list[Any], levels: list[str] | None) -> list[Any]:
    """Format 1 kept a share for each of `levels`."""
    subjects, with_value, quantiles, shares = profile
    if not shares or not levels:
        return [subjects, with_value, quantiles]
    return [subjects, with_value, None, levels[shares.index(max(shares))], max(shares)]


def _without(saved: dict[str, Any], key: str) -> dict[str, Any]:
    return {name: value for name, value in saved.items() if name != key}
