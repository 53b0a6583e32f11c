"""results.json, in the format of the run that it belongs to."""

import json
from pathlib import Path
from typing import Any

from decursus.records import Record
from decursus.store import format_1

NAME = "results.json"


def save_results(folder: Path, results: Record) -> None:
    (folder / NAME).write_text(json.dumps(results.to_json(), indent=1), encoding="utf-8")


def load_results(folder: Path) -> dict[str, Any]:
    """Its keys, in the current format."""
    saved = json.loads((folder / NAME).read_bytes())
    return saved if "format" in saved else format_1.upgraded_results(saved)
