"""What a format 1 model had learnt about the cells of its tables, in the current form."""

from typing import Any

_RENAMED = {
    "order": "date_order",
    "plain times": "plain_times",
    "day numbers": "day_numbers",
    "merged": "merged_ids",
}


def upgraded_cells(saved: dict[str, Any]) -> dict[str, Any]:
    """`saved` is the plain part of a model's state, after `upgraded_reading`. It is changed in place."""
    if "vocabulary" in saved:
        formats = saved["vocabulary"]["formats"]
        tables = [formats["subjects"], *(table["cells"] for table in formats["measurements"])]
    else:
        tables = [saved["formats"]]
    for table in tables:
        for column, known in table.items():
            table[column] = {_RENAMED.get(key, key): value for key, value in known.items()}
    return saved
