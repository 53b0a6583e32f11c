"""A format 1 risk model, which gave one log odds, as a model with one interval and one cause."""

from typing import Any

import numpy as np

from decursus.arrays import Array, State
from decursus.encoding.cells import MISSING
from decursus.encoding.levels import Levels
from decursus.encoding.numbers import Curve
from decursus.encoding.parts import part_state
from decursus.learners.baseline_terms import Recoding
from decursus.learners.summaries import STATISTICS
from decursus.study.durations import hours_in

_STATISTICS = 24  # then; today's begin with the same
_REGRESSED = ("last", "first", "min", "max", "mean", "count")


def upgraded_learners(study: dict[str, Any], state: State) -> State:
    saved, arrays = state
    if study["task"] != "risk":
        return state
    within = study.get("outcome", {}).get("within")
    horizons, blend = np.round([hours_in(within) if within else np.inf], 9), arrays["blend"]
    upgraded = {
        "ends": horizons,
        "horizons": horizons,
        "correction": np.array([[0.0], [1.0]]),
        "blend.intercepts": blend[:1, None],
        "blend.weights": blend[None, None, 1:, None],
    }
    parts, levels = [], [levels for _, _, levels in saved["vocabulary"]["baseline"]]
    for key, facts in saved["model"]["parts"]:
        own = {
            name.removeprefix(f"{key}/"): array
            for name, array in arrays.items()
            if name.startswith(f"{key}/")
        }
        if key.endswith("trees"):
            own = _trees(own, len(saved["vocabulary"]["series"]))
        elif key.endswith("logistic"):
            parts_of, order = _baseline(own.pop("knots"), own.pop("terms"), levels)
            own, facts = _regression(own, order), {"baseline": parts_of}
        else:
            parts_of, _ = _baseline(own.pop("baseline.knots"), own.pop("baseline.terms"), levels)
            own = _network(own)
            facts = facts | {"marks": 1 if facts["features"] == 1 else 5, "baseline": parts_of}
        upgraded |= {f"{key}/{name}": array for name, array in own.items()}
        parts.append([key, facts])
    return saved | {"model": {"parts": parts}}, upgraded


def _trees(arrays: dict[str, Array], variables: int) -> dict[str, Array]:
    """Each variable has more summaries now, which moves the columns after it."""
    links = arrays["links"].copy()
    links[:, 0] += np.minimum(links[:, 0] // _STATISTICS, variables) * (len(STATISTICS) - _STATISTICS)
    return {
        f"0.{name}": array for name, array in (arrays | {"links": links, "intercepts": np.zeros(1)}).items()
    }


def _baseline(knots: Array, terms: Array, levels: list[Any]) -> tuple[list[dict[str, Any]], Array]:
    """Each term as a part of its own, and the order that puts the numbers before the dummies.

    A term's level was -1 for a score on the line through its column's knots, and -2 for a missing flag.
    """
    parts = []
    for column, level in terms.tolist():
        name = str(column)
        if level == -1:
            at, first = np.unique(knots[column, 0], return_index=True)
            part = part_state(Curve(name, at.tolist(), [knots[column, 1, first].tolist()]))
        elif level == -2:
            part = part_state(Levels(name, "missing", ["known", MISSING], 0))
        else:
            codes = [int(place == level) for place in range(len(levels[column]) + 1)]
            part = part_state(Recoding(name, codes, 1))
        parts.append(part)
    return parts, np.argsort(terms[:, 1] != -1, kind="stable")


def _regression(arrays: dict[str, Array], order: Array) -> dict[str, Array]:
    weights, statistics = arrays.pop("weights"), np.array([STATISTICS.index(name) for name in _REGRESSED])
    first = len(weights) - len(order)
    weights = np.append(weights[:first], weights[first + order])
    return arrays | {"statistics": statistics, "0.intercepts": weights[:1], "0.slopes": weights[1:]}


def _network(arrays: dict[str, Array]) -> dict[str, Array]:
    arrays["network.verdict.weight"] = arrays["network.verdict.weight"].reshape(1, -1)
    return arrays | {"network.intercepts": np.zeros(1, np.float32)}
