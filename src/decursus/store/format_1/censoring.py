"""Format 1 risk models left out whoever was censored before the horizon, which biased their risks."""

import json
from pathlib import Path
from typing import Any

_DROPPED = ("Censored before the outcome was known", "Training outcome not yet known at the split date")
_ADVICE = "which biases its risks. It should be fitted again: censored patients now count."


def reason_to_fit_again(study: dict[str, Any], run: Path) -> str | None:
    """The run's results say whether anyone was left out. Without them, the study must tell."""
    if study["task"] != "risk":
        return None
    opening = "This run is from an earlier decursus, and"
    if (dropped := _dropped(run)) is not None:
        return f"{opening} left out {dropped:,} censored predictions, {_ADVICE}" if dropped else None
    outcome, split = study.get("outcome", {}), study.get("validation", {})
    if outcome.get("censored") or "after" in split:
        return f"{opening} left out any patients who were censored, {_ADVICE}"
    return None


def _dropped(run: Path) -> int | None:
    try:
        results = json.loads((run / "results.json").read_bytes())
        if results["validation"]["kind"] == "external":  # a recalibrated copy's flow is another cohort's
            return None
        return sum(step["removed"] for step in results["flow"] if step["step"] in _DROPPED)
    except (OSError, ValueError, KeyError, TypeError):
        return None
