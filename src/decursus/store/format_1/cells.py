"""What a format 1 model had learnt about the cells of its tables, in the current form.

It kept no bounds for its amounts, so those are drawn from its distributions.
"""

from typing import Any

from decursus.tables.text import YES_NO, fold_name
from decursus.tables.values.none_codes import bounds_around, names_age, trace_below
from decursus.units.analytes import customary_unit

_RENAMED = {
    "order": "date_order",
    "plain times": "plain_times",
    "day numbers": "day_numbers",
    "merged": "merged_ids",
}
Json = dict[str, Any]


def upgraded_cells(saved: Json) -> Json:
    """`saved` is the plain part of a model's state, after `upgraded_reading`. It is changed in place."""
    if "vocabulary" not in saved:
        inputs = {fold_name(name): _amount(name, one[2]) for name, one in saved["distributions"].items()}
        _upgrade(saved["formats"], inputs)
        for known in saved["formats"].values():
            known["time_zone"] = "UTC"  # in which the model learnt its weekdays and hours
        return saved
    vocabulary = saved["vocabulary"]
    distributions = iter(vocabulary["distributions"])
    variables: dict[str, Json] = {}
    for (name, key, kind, text, *_), distribution in zip(vocabulary["series"], distributions, strict=False):
        known = variables.setdefault(key, {})
        known |= _amount(name, distribution[2]) if kind == "number" else _words(text)
    for _, key, _, text, *_ in vocabulary["series"]:
        if text is not None:  # `NEG` is then a series of its own
            variables[key].pop("trace", None)
    baseline = {
        fold_name(name): _amount(name, distribution[2] if kind == "number" else None)
        for (name, kind, _), distribution in zip(vocabulary["baseline"], distributions, strict=True)
    }
    _upgrade(vocabulary["formats"]["subjects"], baseline)
    for table in vocabulary["formats"]["measurements"]:
        _upgrade(table["cells"], baseline | variables)
    return saved


def _upgrade(table: dict[str, Json], inputs: dict[str, Json]) -> None:
    units = {key: unit for known in table.values() for key, unit in known.pop("units", {}).items()}
    for column, known in table.items():
        table[column] = {_RENAMED.get(key, key): value for key, value in known.items()}
    for key, learnt in inputs.items():
        table[key] = table.get(key, {}) | learnt | ({"unit": units[key]} if key in units else {})


def _amount(name: str, quantiles: list[float] | None) -> Json:
    if not quantiles:
        return {}
    low, median, high = quantiles[0], quantiles[3], quantiles[-1]
    known: Json = {
        "bounds": bounds_around(low, high),
        "is_age": names_age(name) and median >= 18 and high < 125,
        "likely_unit": customary_unit(name, median),
    }
    if set(quantiles) <= {0, 1}:
        known["yes_no"] = YES_NO[0]
    elif low >= 0 and high > 0:
        known["trace"] = trace_below(min(one for one in quantiles if one > 0))
    return known


def _words(text: str | None) -> Json:
    if pair := next((pair for pair in YES_NO if text in pair), None):
        return {"yes_no": pair}
    return {"has_labels": True} if text and text[0].isdigit() else {}
