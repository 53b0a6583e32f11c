"""What stands between a formula's operators, such as `log(bilirubin + 1)` or `ns(age, df=4)`.

It is interpreted, never run as code. Every function either looks at one row alone or keeps what it learnt
at `fit`, so a row's terms never depend on the other rows.
"""

import ast
import operator
import re
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import polars as pl

from decursus.errors import InputError
from decursus.estimators.survival.bases import BASES, Basis, Spline
from decursus.estimators.survival.table import Category, Table, category_of, complete, level_name, numbers_of
from decursus.notices import warn

QUOTED = r"""`[^`]*`|"[^"]*"|'[^']*'"""
_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Not: np.logical_not,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
}
_COMPARISONS: dict[type, Callable[..., Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_FUNCTIONS: dict[str, Any] = {
    **{name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "floor")},
    **{
        "I": np.positive,
        "pmin": np.minimum,
        "pmax": np.maximum,
        "minimum": np.minimum,
        "maximum": np.maximum,
    },
}
_CATEGORIES, _REFERENCES = ("C", "factor", "relevel"), ("Treatment", "contr.treatment")


def parsed(text: str) -> ast.expr:
    plain = re.sub(QUOTED, lambda found: f"Q({found[0][1:-1]!r})" if found[0][0] == "`" else found[0], text)
    return ast.parse(plain, mode="eval").body


def column_named(node: ast.expr) -> str | None:
    """The column that `node` is, if it is nothing more."""
    match node:
        case ast.Name(name) if name not in ("TRUE", "FALSE"):
            return name
        case ast.Call(ast.Name("Q"), [ast.Constant(str(name))]):
            return name
    return None


def columns_in(node: ast.AST) -> list[str]:
    if isinstance(node, ast.expr) and (name := column_named(node)):
        return [name]
    parts = [*node.args, *node.keywords] if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
    return [name for part in parts for name in columns_in(part)]


def _written(node: ast.expr) -> str:
    return re.sub(r"\bQ\('([^']*)'\)", r"`\1`", ast.unparse(node))


class Expression:
    """It learns from the first table that it reads."""

    def __init__(self, node: ast.expr) -> None:
        self.name, self.columns = column_named(node) or _written(node), columns_in(node)
        self._node, self._learnt, self._is_fitted = node, dict[str, Basis](), False

    def read(self, table: Table) -> Any:
        """A column, a `Category`, or numbers by row and term."""
        if column_named(self._node):
            return table.column(self.name)
        if not self.columns:
            raise InputError(f"`{self.name}` in the formula uses no column.")
        try:
            with np.errstate(all="ignore"):
                value = self._value(self._node, table)
        except InputError:
            raise
        except (TypeError, ValueError, IndexError, pl.exceptions.PolarsError) as error:
            raise InputError(f"`{self.name}` in the formula cannot be computed: {error}.") from None
        self._is_fitted = True
        return value

    def _value(self, node: ast.expr, table: Table) -> Any:
        def numbers(part: ast.expr) -> Any:
            value = self._value(part, table)
            if isinstance(value, Category | str | list):
                raise TypeError(f"`{ast.unparse(part)}` is not a number")
            return (
                numbers_of(column_named(part) or ast.unparse(part), value) if np.ndim(value) else float(value)
            )

        if name := column_named(node):
            return complete(name, table.column(name))
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(word):
                return word == "TRUE"
            case ast.List(parts) | ast.Tuple(parts) | ast.Call(ast.Name("c"), parts):
                return [self._value(part, table) for part in parts]
            case ast.UnaryOp(sign, part) if type(sign) in _ARITHMETIC:
                return _ARITHMETIC[type(sign)](numbers(part))
            case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
                return _ARITHMETIC[type(sign)](numbers(left), numbers(right))
            case ast.BoolOp(word, parts):
                return reduce(_ARITHMETIC[type(word)], map(numbers, parts))
            case ast.Compare(left, [sign], [right]) if type(sign) in _COMPARISONS:
                sides = [self._value(side, table) for side in (left, right)]
                if all(isinstance(side, pl.Series | str) for side in sides) and type(sign) in (
                    ast.Eq,
                    ast.NotEq,
                ):
                    sides = [side if isinstance(side, str) else side.cast(pl.String) for side in sides]
                else:
                    sides = [numbers(left), numbers(right)]
                return np.asarray(_COMPARISONS[type(sign)](*sides))
            case ast.Call(function, args, keywords) if (
                ast.unparse(function) in _REFERENCES and len([*args, *keywords]) == 1
            ):
                return self._value(args[0] if args else keywords[0].value, table)
            case ast.Call(function, [first, *others], keywords):
                name = ast.unparse(function).removeprefix("np.")
                if name in _FUNCTIONS and not keywords and len(node.args) == _FUNCTIONS[name].nin:
                    return _FUNCTIONS[name](*map(numbers, node.args))
                if name in (*BASES, *_CATEGORIES):
                    if any(map(columns_in, [*others, *keywords])):
                        raise TypeError(f"only the first argument of `{name}` may use a column")
                    rest = [self._value(other, table) for other in others]
                    named = {str(each.arg): self._value(each.value, table) for each in keywords}
                    if name in BASES:
                        return self._expanded(node, name, numbers(first), rest, named)
                    return self._category(self._value(first, table), *rest, **named)
        raise InputError(
            f"A formula cannot hold `{ast.unparse(node)}`. Besides arithmetic and comparisons it knows "
            f"{', '.join([*BASES, *_CATEGORIES, *_FUNCTIONS])}. Compute anything else as a column first."
        )

    def _expanded(self, node: ast.expr, name: str, x: Any, rest: list[Any], named: dict[str, Any]) -> Any:
        if (key := ast.dump(node)) not in self._learnt:
            self._learnt[key] = BASES[name](x, *rest, **named)
        basis = self._learnt[key]
        if isinstance(basis, Spline) and not basis.is_natural:
            low, high = basis.boundary
            if beyond := int(((x < low) | (x > high)).sum()):
                warn(f"{beyond:,} rows are outside the range of `{self.name}`, where it may swing. Use `ns`.")
        return basis(x)

    def _category(self, value: Any, ref: Any = None, levels: Any = ()) -> Category:
        found, codes = value if isinstance(value, Category) else category_of(self.name, value)
        if self._is_fitted:  # levels are then matched by name
            return Category(found, codes)
        first = [
            level_name(each)
            for each in [*(ref if isinstance(ref, list) else [ref]), *levels]
            if each is not None
        ]
        if absent := [level for level in first if level not in found]:
            raise ValueError(f"no row has the level `{absent[0]}`")
        places = {level: place for place, level in enumerate(dict.fromkeys([*first, *found]))}
        return Category(list(places), np.array([places[level] for level in found])[codes])
