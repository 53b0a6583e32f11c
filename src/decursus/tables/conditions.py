"""A study's SQL conditions, such as `age >= 18`.

A saved run brings its conditions along, so each is one expression that sees only its own row.
"""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import polars as pl

from decursus.arrays import Flags
from decursus.errors import InputError, did_you_mean
from decursus.tables.sandbox import sandbox
from decursus.tables.text import fold_name, listed, shown

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_OF_ONE_ROW = {
    "BETWEEN", "CASE", "CAST", "COLLATE", "COLUMN_REF", "COMPARISON", "CONJUNCTION", "CONSTANT", "FUNCTION",
    "OPERATOR", "TYPE",
}  # fmt: skip
# Those that read the clock, the settings, chance or other rows. A macro has only its text to be judged by.
_UNSTEADY_FUNCTIONS = """
    SELECT function_name FROM duckdb_functions() WHERE list_contains(?, function_name) GROUP BY ALL
    HAVING NOT bool_or(CASE function_type
        WHEN 'scalar' THEN stability = 'CONSISTENT'
        WHEN 'macro' THEN NOT regexp_matches(macro_definition, '(?i)select|current_')
        ELSE false END)
"""


class Condition:
    """`setting` says where the study has it, for messages.

    >>> adults = Condition("age >= 18", "`adults` under `include`")
    >>> adults.columns, adults.holds(pl.DataFrame({"Age": [17, 18, None]})).tolist()
    (['age'], [False, True, False])
    """

    def __init__(self, sql: str, setting: str) -> None:
        self.setting, self._select = setting, f"SELECT {sql}\nFROM data"
        with sandbox(pl.DataFrame(), f"{setting} is not valid SQL.") as connection:
            parts = list(_parts(self._expression(connection)))
            if any(part["class"] not in _OF_ONE_ROW for part in parts):
                raise self._not_of_one_row("a subquery, a window or `*`")
            calls = [part for part in parts if part["class"] == "FUNCTION" and not part["is_operator"]]
            if any(call["function_name"] == "age" and len(_arguments(call)) < 2 for call in calls):
                raise self._not_of_one_row("`age` with one date, which counts to today")
            if names := {part["function_name"].lower() for part in calls}:
                for (name,) in connection.execute(_UNSTEADY_FUNCTIONS, [sorted(names)]).fetchall():
                    raise self._not_of_one_row(f"the function {shown(name)}")
        named = (".".join(part["column_names"]) for part in parts if part["class"] == "COLUMN_REF")
        self.columns = list({name.lower(): name for name in named}.values())  # as the SQL spells them
        if not self.columns:
            raise InputError(f"{setting} names no column. Write a column's name bare or in double quotes.")

    def holds(self, frame: pl.DataFrame) -> Flags:
        """For each row. As in SQL, a condition on a blank does not hold."""
        own = {fold_name(name): name for name in frame.columns}
        for name in self.columns:
            if fold_name(name) not in own:
                hint = did_you_mean(name, frame.columns) or f" It may use {listed(frame.columns)}."
                raise InputError(f"{self.setting} names {shown(name)}, which is not a column.{hint}")
        data = pl.DataFrame([frame[own[fold_name(name)]].alias(name) for name in self.columns])
        with sandbox(data, f"{self.setting} failed.") as connection:
            result = connection.sql(self._select).pl().to_series()
        if result.dtype != pl.Boolean or len(result) != frame.height:
            raise InputError(f"{self.setting} must be true or false for each row, as `age >= 18` is.")
        return result.fill_null(False).to_numpy()

    def _expression(self, connection: "DuckDBPyConnection") -> dict[str, Any]:
        """The parsed expression, once the rest of the statement is known to be as bare as it was written."""
        [(own, bare)] = connection.execute(
            "SELECT json_serialize_sql(?), json_serialize_sql('SELECT 1 FROM data')", [self._select]
        ).fetchall()
        parsed, expected = json.loads(own), json.loads(bare)["statements"][0]["node"]
        if parsed["error"]:
            raise InputError(f"{self.setting} is not a valid SQL condition: {parsed['error_message']}.")
        node = parsed["statements"][0]["node"]
        clauses = expected.keys() - {"select_list", "from_table"}
        if (
            len(parsed["statements"]) > 1
            or any(node.get(clause) != expected[clause] for clause in clauses)
            or len(node["select_list"]) > 1
            or node["from_table"].get("table_name") != "data"
        ):
            raise InputError(f"{self.setting} must be one condition, such as `age >= 18`, and nothing more.")
        return node["select_list"][0]

    def _not_of_one_row(self, what: str) -> InputError:
        return InputError(
            f"{self.setting} cannot use {what}. A condition must give the same answer whenever it is "
            "asked, from its own row alone."
        )


def _arguments(call: dict[str, Any]) -> list[Any]:
    return call.get("arguments") or call.get("children") or []  # DuckDB 2 renamed them


def _parts(node: Any) -> Iterator[dict[str, Any]]:
    """Every expression in a parsed one."""
    if isinstance(node, dict) and "class" in node:
        yield node
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _parts(child)
