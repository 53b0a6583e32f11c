"""The columns that say how each row was followed, and how much it counts."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np

from decursus.arrays import Flags, Floats, Ints
from decursus.cox.risksets import distinct_times
from decursus.errors import InputError
from decursus.estimators.survival.table import Table, refuse


def given_apart(role: str) -> str:
    """The name for values that were given in place of a column's name. Messages show it."""
    return f"{role}=..."


def named(table: Table, given: dict[str, Any]) -> dict[str, Any]:
    """A column's name for each role that was given. Values are added to the table."""
    names = {role: value for role, value in given.items() if value is not None}
    for role, value in names.items():
        if not np.isscalar(value):
            names[role] = given_apart(role)
            table.add(names[role], value)
    return names


@dataclass(frozen=True)
class Roles:
    duration: str
    event: str | None = None
    start: str | None = None
    weights: str | None = None
    cluster: str | None = None

    def times(self, table: Table) -> tuple[Floats, Floats | None]:
        """Each row's exit and, if there is one, its entry."""
        time, duration = table.numbers(self.duration), self.duration
        if self.start is None:
            refuse(duration, time < 0, "is negative")
            return time, None
        start = table.numbers(self.start)
        if (self.start in table.in_days) != (duration in table.in_days):
            raise InputError(
                f"Only one of `{self.start}` and `{duration}` holds durations. Give both one type."
            )
        refuse(self.start, start >= time, f"is not before `{duration}`")
        entered, left = distinct_times(np.append(start, time))[1].reshape(2, -1)
        refuse(self.start, entered == left, f"differs from `{duration}` only by rounding")
        return time, start

    def events(self, table: Table) -> Flags:
        if self.event is None:
            return np.ones(table.rows, dtype=bool)
        flags, advice = table.numbers(self.event), "Use 1 for an event and 0 for censored."
        refuse(self.event, (flags != 0) & (flags != 1), "is neither 0 nor 1", advice)
        return flags == 1

    def case_weights(self, table: Table) -> Floats:
        if self.weights is None:
            return np.ones(table.rows)
        weights = table.numbers(self.weights)
        refuse(self.weights, weights < 0, "is negative")
        return weights

    def clusters(self, table: Table) -> Ints:
        """Without `cluster`, each row is its own."""
        clusters = table.groups([] if self.cluster is None else [self.cluster])[1]
        return np.arange(table.rows) if clusters is None else clusters

    def need_robust_errors(self, table: Table) -> bool:
        """R's rule: rows are independent and weights are counts, unless the data says otherwise."""
        return self.cluster is not None or bool(self.weights and (self.case_weights(table) % 1).any())


def asked_times(times: Any, in_days: bool) -> Floats:
    """Times at which to read a curve, in the unit of the fit. `in_days`: it was fitted on durations."""
    times = np.atleast_1d(times)
    if times.dtype.kind == "m" or any(isinstance(time, timedelta) for time in times):
        if not in_days:
            raise InputError(
                "The model was fitted on plain numbers, so give `times` as numbers in their unit."
            )
        times = times.astype("timedelta64[us]") / np.timedelta64(1, "D")
    try:
        times = times.astype(float)
    except (TypeError, ValueError):
        raise InputError("`times` must be numbers or durations.") from None
    if times.ndim != 1 or np.isnan(times).any():
        raise InputError("`times` must be a list with no empty value.")
    return times
