"""Works out what a call of `CoxPH.fit` asks, from names, arrays and a formula, however they were mixed."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from decursus.errors import InputError
from decursus.estimators.frames import outcome_columns
from decursus.estimators.survival.formula import Formula
from decursus.estimators.survival.roles import Roles, named
from decursus.estimators.survival.table import Names, Table, listed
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
        names = {role: named(table, role, value) for role, value in given.items() if value is not None}
        in_formula = [(role, each.name) for role, each in formula.outcome.items()]
        for role, name in [*in_formula, *(("cluster", name) for name in formula.cluster)]:
            if names.setdefault(role, name) != name:
                raise InputError(
                    f"`{role}` is given twice, as `{names[role]}` and as `{name}`. Give it once."
                )
        _compute_outcome(table, formula)
        roles = _with_y(table, names, y)
        strata = listed([*listed(strata), *formula.strata])
        outcome = [roles.duration, roles.event]
        outcome += [
            name for role, each in formula.outcome.items() if role != "start" for name in each.columns
        ]
        taken = {*outcome, roles.start, roles.weights, roles.cluster, *strata}
        others = [name for name in table.names if name not in taken]
        products: list[tuple[Source, ...]]
        if text is None:
            used = others if columns is None else listed(columns)
            products = [(name,) for name in used]
        else:
            products = [*Formula.read(text, others).terms]
            used = [name for term in products for each in term for name in getattr(each, "columns", [])]
        _check_predictors(table, used, outcome, roles)
        return cls(roles, strata, None if text is None else formula, products)

    def roles_in(self, table: Table, y: Any, duration: Any, event: Any) -> Roles:
        """For scoring another table: the outcome as given, or else where it was at `fit`."""
        names = {role: named(table, role, each) for role, each in (("duration", duration), ("event", event))}
        names = {role: name for role, name in names.items() if name is not None}
        if self.formula is not None and self.formula.outcome and duration is None and not np.isscalar(y):
            _compute_outcome(table, self.formula)
        if not names and not np.isscalar(y) and table.has(self.roles.duration):
            names = {role: name for role in ("duration", "event") if (name := getattr(self.roles, role))}
        roles = _with_y(table, names, y)
        if roles.start is None and self.roles.start is not None:
            if self.roles.start == "start=":
                raise InputError("The model was fitted with `start`, so `y` needs three columns.")
            roles = replace(roles, start=self.roles.start)
        return replace(roles, weights=self.roles.weights if table.has(self.roles.weights) else None)


def _compute_outcome(table: Table, formula: Formula) -> None:
    for each in formula.outcome.values():
        if each.columns != [each.name]:
            table.add(each.name, each.read(table))


def _with_y(table: Table, names: dict[str, str], y: Any) -> Roles:
    """`y` is the duration's name, or scikit-learn's target. Where the outcome is named, it must agree."""
    if np.isscalar(y):
        if names.setdefault("duration", y) != y:
            raise InputError(
                f"`duration` is given twice, as `{names['duration']}` and as `{y}`. Give it once."
            )
    elif y is not None:
        parts = {role: named(table, role, values) for role, values in outcome_columns(y).items()}
        if "duration" in names:
            own = [
                table.numbers(name) for role, name in names.items() if role in ("start", "duration", "event")
            ]
            if not all(
                any(np.array_equal(table.numbers(part), each) for each in own) for part in parts.values()
            ):
                raise InputError(
                    f"`y` is not the outcome that is named, `{names['duration']}`. Give only one."
                )
        elif twice := names.keys() & parts.keys():
            raise InputError(f"`{twice.pop()}` is given twice, once as a column of `y`. Give it once.")
        elif len(parts) == 1 and np.isin(table.numbers(parts["duration"]), (0, 1)).all():
            raise InputError("`y` holds only 0 and 1. Give it two columns: the duration, then the event.")
        else:
            names = names | parts
    if "duration" not in names:
        raise InputError("Name the `duration` and `event` columns, or give `y` with those two columns.")
    return Roles(**names)


def _check_predictors(table: Table, used: list[str], outcome: list[str | None], roles: Roles) -> None:
    if clash := [name for name in used if name in outcome]:
        raise InputError(f"`{clash[0]}` is the outcome, so it cannot also be a predictor.")
    for apart in filter(table.has, ("duration=", "event=")):
        values = table.numbers(apart)
        for name in used:
            column = table.column(name)
            if np.array_equal(column[:16], values[:16]) and np.array_equal(column, values) and np.ptp(values):
                raise InputError(f"`{name}` is the outcome, so it cannot also be a predictor. Leave it out.")
