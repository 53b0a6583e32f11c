"""The check that a study's `query` is one statement, which only reads."""

import re

from decursus.errors import InputError

_QUOTED_OR_COMMENT = r"""'[^']*'|"[^"]*"|`[^`]*`|--[^\n]*|/\*.*?(?:\*/|$)"""
# Brackets quote a name in some databases, and hold an array of quoted text in others.
_NAME_OR_ARRAY, _NAME = r"\[[^]']*]", r"\[[^]]*]"
_READS = re.compile(r"[\s(]*(select|with|table|values|from|pivot)\b", re.I)
# SQL Server needs no semicolon between statements. After a dot or AS, or before a bracket, a word is a name.
_WRITES = re.compile(
    r"(?<![^\d\W]\.)(?<!\bas )\b(exec|execute|(insert|truncate)(?!\s*\()|update|delete|merge|into|create"
    r"|alter|drop|grant|revoke|deny|commit|rollback|backup|restore|shutdown|dbcc)\b",
    re.I,
)


def _only_reading(name: str) -> InputError:
    return InputError(f"`query` of {name} must be one SELECT statement: a query only reads.")


def one_statement(name: str, query: str) -> str:
    """Without the semicolons that people put before or after it."""
    code = _code(query)
    inside = code.strip("; \r\n\t")
    if ";" in inside:
        raise _only_reading(name)
    start = code.index(inside)
    return query[start : start + len(inside)]


def one_select(name: str, query: str) -> str:
    """For a database of any make, which cannot be asked what a statement would do."""
    statement = one_statement(name, query)
    for brackets in (_NAME_OR_ARRAY, _NAME):
        code = " ".join(_code(statement, brackets).split())
        if not _READS.match(code) or _WRITES.search(code):
            raise _only_reading(name)
    return statement


def _code(query: str, brackets: str = _NAME_OR_ARRAY) -> str:
    """The same length, with comments blanked and quoted text masked."""
    pattern = re.compile(f"{_QUOTED_OR_COMMENT}|{brackets}", re.S)
    return pattern.sub(lambda found: (" " if found[0][0] in "-/" else "?") * len(found[0]), query)
