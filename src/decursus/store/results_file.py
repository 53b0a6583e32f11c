"""results.json, in the format of the run that it belongs to."""

import json
from pathlib import Path
from typing import Any

from decursus.records import Record

NAME = "results.json"


def save_results(folder: Path, results: Record) -> None:
    (folder / NAME).write_text(json.dumps(results.to_json(), indent=1), encoding="utf-8")


def load_results(folder: Path) -> dict[str, Any]:
    """Its keys. Format 1 did not give its number, and lacks only keys that have defaults."""
    return {"format": 2} | json.loads((folder / NAME).read_bytes())
