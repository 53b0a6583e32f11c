"""Works out what a call of `CoxPH.fit` asks, from names, arrays and a formula, however they were mixed."""

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from decursus.errors import InputError
from decursus.estimators.frames import holds_flags, outcome_columns
from decursus.estimators.survival.formula import Formula
from decursus.estimators.survival.roles import Roles, given_apart, named
from decursus.estimators.survival.table import Names, Table, names_in
from decursus.estimators.survival.terms import Source


@dataclass(frozen=True)
class Question:
    roles: Roles
    strata: list[str]
    formula: Formula | None
    products: list[tuple[Source, ...]]  # the model's effects

    @classmethod
    def of(
        cls, table: Table, y: Any, given: dict[str, Any], strata: Names, columns: Names, text: str | None
    ) -> "Question":
        """`given` holds a name, an array or None for each of the `Roles`."""
        formula = Formula() if text is None else Formula.read(text)
        if text is not None and columns is not None:
            raise InputError("Give `formula` or `columns`, not both.")
        names = named(table, given)
        in_formula = [(role, each.name) for role, each in formula.outcome.items()]
        for role, name in [*in_formula, *(("cluster", name) for name in formula.cluster)]:
            if names.setdefault(role, name) != name:
                raise InputError(
                    f"`{role}` is given twice, as `{names[role]}` and as `{name}`. Give it once."
                )
        _compute_outcome(table, formula)
        roles = _with_y(table, names, y)
        strata = names_in([*names_in(strata), *formula.strata])
        outcome = [roles.duration, roles.event]
        outcome += [
            name for role, each in formula.outcome.items() if role != "start" for name in each.columns
        ]
        taken = {*outcome, roles.start, roles.weights, roles.cluster, *strata}
        others = [name for name in table.names if name not in taken]
        products: list[tuple[Source, ...]]
        if text is None:
            used = others if columns is None else names_in(columns)
            products = [(name,) for name in used]
        else:
            products = [*Formula.read(text, others).terms]
            used = [name for term in products for each in term for name in getattr(each, "columns", [])]
        _check_predictors(table, used, outcome)
        return cls(roles, strata, None if text is None else formula, products)

    def roles_in(self, table: Table, y: Any, duration: Any, event: Any, weights: Any) -> Roles:
        """For scoring another table: the outcome as given, or else where it was at `fit`."""
        own, formula = self.roles, self.formula or Formula()
        if all(table.has(name) for each in formula.outcome.values() for name in each.columns):
            _compute_outcome(table, formula)
        given = {"duration": duration, "event": event}
        if duration is None and event is None and not np.isscalar(y) and table.has(own.duration):
            given = {"duration": own.duration, "event": own.event}
        given["weights"] = own.weights if weights is None and table.has(own.weights) else weights
        roles = _with_y(table, named(table, given), y)
        if roles.start is None and own.start == given_apart("start"):
            raise InputError("The model was fitted with `start`, so `y` needs three columns.")
        return replace(roles, start=own.start if roles.start is None else roles.start)


def _compute_outcome(table: Table, formula: Formula) -> None:
    for each in formula.outcome.values():
        if each.columns != [each.name]:
            table.add(each.name, each.read(table))


def _with_y(table: Table, names: dict[str, str], y: Any) -> Roles:
    """`y` is the duration's name, or scikit-learn's target."""
    if np.isscalar(y):
        if names.setdefault("duration", name := cast(str, y)) != y:
            raise InputError(
                f"`duration` is given twice, as `{names['duration']}` and as `{name}`. Give it once."
            )
    elif y is not None:
        parts = outcome_columns(y)
        is_label = len(parts) == 1 and holds_flags(parts["duration"])
        if "duration" not in names:
            if is_label:
                raise InputError("`y` holds only 0 and 1. Give it two columns: the duration, then the event.")
            if twice := names.keys() & parts.keys():
                raise InputError(f"`{twice.pop()}` is given twice, once as a column of `y`. Give it once.")
            names = names | named(table, parts)
        elif not (is_label and "event" in names):  # which is only for a scorer such as "roc_auc"
            for role, name in named(table, {f"y's {role}": values for role, values in parts.items()}).items():
                own = names.get(role.removeprefix("y's "))
                if own is None or not np.array_equal(table.numbers(name), table.numbers(own)):
                    raise InputError(
                        f"`y` is not the outcome that is named, `{names['duration']}`. Give only one."
                    )
    if "duration" not in names:
        raise InputError("Name the `duration` and `event` columns, or give `y` with those two columns.")
    return Roles(**names)


def _check_predictors(table: Table, used: list[str], outcome: list[str | None]) -> None:
    if clash := [name for name in used if name in outcome]:
        raise InputError(f"`{clash[0]}` is the outcome, so it cannot also be a predictor.")
    for apart in filter(table.has, map(given_apart, ("duration", "event"))):
        values = table.numbers(apart)
        for name in used:
            column = table.column(name)
            if np.array_equal(column[:16], values[:16]) and np.array_equal(column, values) and np.ptp(values):
                raise InputError(f"`{name}` is the outcome, so it cannot also be a predictor. Leave it out.")
