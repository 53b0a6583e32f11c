"""A model formula in R's notation. formulaic expands its operators into terms."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from decursus.errors import InputError
from decursus.estimators.survival.expressions import QUOTED, Expression, column_named, parsed

# R's spellings, and those that Python's grammar reads the same way.
_SPELLINGS = {
    "^": "**",
    "&": " and ",
    "|": " or ",
    "!": " not ",
    "%%": "%",
    "Boundary.knots": "boundary",
    "as.factor": "factor",
}
_DOTTED = r"(?<![\w.])[^\W\d]\w*+(?:\.\w*+)++(?!\s*\()"  # a name such as R gives: `num.co`
_WORDS = re.compile(rf"{QUOTED}|[\^&|]|!(?!=)|%%|as\.factor|(?P<dotted>{_DOTTED})|(?<![\w.])\.(?![\w.])")
_OUTCOMES = {1: ["duration"], 2: ["duration", "event"], 3: ["start", "duration", "event"]}


@dataclass
class Formula:
    terms: list[tuple[Expression, ...]] = field(default_factory=list)  # each a product
    outcome: dict[str, Expression] = field(default_factory=dict)  # from `Surv(...)`, by role
    strata: list[str] = field(default_factory=list)
    cluster: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, text: str, others: Sequence[str] = ()) -> "Formula":
        """`others` are the columns that a dot stands for."""
        formula, expressions = cls(), dict[str, Expression]()
        left, right = _sides(text, others)
        match left:
            case []:
                pass
            case [[ast.Call(ast.Name("Surv"), parts, [])]] if len(parts) in _OUTCOMES:
                formula.outcome = dict(zip(_OUTCOMES[len(parts)], map(Expression, parts), strict=True))
            case _:
                raise InputError(
                    "Left of `~`, write `Surv(duration, event)` or `Surv(start, duration, event)`."
                )
        for term in right:
            match term:
                case [ast.Call(ast.Name("strata" | "cluster" as role), parts, [])]:
                    if not all(names := [column_named(part) or "" for part in parts]):
                        raise InputError(f"`{role}(...)` takes only the names of columns.")
                    getattr(formula, role).extend(names)
                case _:
                    own = [expressions.setdefault(each.name, each) for each in map(Expression, term)]
                    if any(each.name.startswith("strata(") for each in own):
                        raise InputError("For an effect in each stratum, write `x:ward + strata(ward)`.")
                    formula.terms.append(tuple(each for each in expressions.values() if each in own))
        formula.terms.sort(key=len)
        return formula


def _sides(text: str, others: Sequence[str]) -> list[list[list[ast.expr]]]:
    """The terms left and right of `~`, each a list of its factors."""
    import formulaic  # it takes half a second, so only those who write a formula wait
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    def node(factor: formulaic.parser.types.Factor) -> ast.expr:
        if factor.eval_method.name == "LITERAL":
            return ast.Constant(factor.expr)
        is_name = factor.eval_method.name == "LOOKUP"
        return ast.Call(ast.Name("Q"), [ast.Constant(factor.expr)], []) if is_name else parsed(factor.expr)

    if not isinstance(text, str):
        raise InputError('`formula` must be text, such as "age + ward".')
    if any(word[0] == "." for word in _WORDS.finditer(text)):
        for name in others:  # a table's heading must stay a name, and never become part of the formula
            if not isinstance(name, str) or "`" in name or "\\" in name:
                raise InputError(f"A formula's dot cannot stand for the column {name!r}. Rename it.")
    spellings = _SPELLINGS | {".": f"({' + '.join(f'`{name}`' for name in others) or 1})"}
    plain = _WORDS.sub(
        lambda word: spellings.get(word[0], f"`{word[0]}`" if word["dotted"] else word[0]), text
    )
    try:
        whole = formulaic.Formula(
            plain, _parser=DefaultFormulaParser(include_intercept=False), _ordering="none"
        )
        sides = getattr(whole, "lhs", []), getattr(whole, "rhs", whole)
        return [[[node(each) for each in term.factors] for term in side if term != "1"] for side in sides]
    except (FormulaicError, SyntaxError) as error:
        problem = error.msg if isinstance(error, SyntaxError) else str(error).partition("\n")[0]
        raise InputError(f"The formula `{text}` cannot be read: {problem}") from None
