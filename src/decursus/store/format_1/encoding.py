"""A format 1 stay model kept a digest of each category's values. Now it names the common ones only."""

import hashlib
from typing import Any

from decursus.tables.text import code_spellings


def upgraded_encoding(saved: dict[str, Any]) -> dict[str, Any]:
    if "vocabulary" in saved:
        return saved
    encoding = dict(saved["model"]["encoding"])
    parts = [*encoding["parts"], *(side["part"] for pair in encoding["pairs"] for side in pair["sides"])]
    encoding["seen"] = {
        name: _seen([part for part in parts if part["column"] == name], set(digests))
        for name, digests in encoding["seen"].items()
    }
    return saved | {"model": saved["model"] | {"encoding": encoding}}


def _seen(parts: list[dict[str, Any]], digests: set[str]) -> dict[str, Any]:
    levels = {level for part in parts for level in part["levels"]}
    # A rare `1` beside the level `01` was a value of its own, and must not be taken for that level now.
    candidates = levels.union(*map(code_spellings, levels))
    common = sorted(
        value for value in candidates if hashlib.blake2b(value.encode(), digest_size=4).hexdigest() in digests
    )
    # The rare values' share of the rows was not saved. Their share of the values is at least as large.
    return {"common": common, "rare_share": 1 - len(common) / len(digests)}
