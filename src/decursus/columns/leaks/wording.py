"""What a column's name, or the words among its values, say about when it is known.

Words alone only make `init` propose a column. To leave one out, a check needs a sign in its values too.
"""

import polars as pl

from decursus.columns.names import BIRTH, SEX, says
from decursus.columns.outcomes import reads_as_death

ENDING = (
    r"outcome|dispositi|desfecho|cobranca|\bhow left\b"
    r"|discharged? ?(type|status|to|location|destination|method|reason)"
)
_AFTERWARDS = (
    r"disch|readmi|\b(alta|saida|egreso|entlass\w*|([a-z]|icu|hosp)?los|length of stay|perm(anencia)?"
    r"|(time|days) in hospital|follow ?up|survival|d time|dnr\w*|drg|complications?|final|diag \d+)\b"
    r"|\b(num|number|total|count) (of )?(lab )?(procedures|medications|diagnoses|tests)\b"
)
_MONEY = (
    r"\b(bill(s|ed|ing)?|charges?|costs?|\w*cst|paid|payments?|price|fees?|invoice|tariff|reimburs\w*"
    r"|val|valor|custo|diar(ias?)?|kosten|usd|eur|gbp|brl)\b"
)
# Severity scores take the worst values of the first day, and so do the predictions made from them.
_FIRST_DAY = r"apache|\b(saps|oasis)|^predicted|\b(first|worst) (day|24 ?h\w*)\b"
_EARLIER = r"\b(prior|previous|prev|earlier|past|history|family|anterior)\b"
_AT_ADMISSION = rf"{BIRTH}|{SEX}|admission|\b(age|idade|edad|weight|wt|height|ht|bmi|baseline|triage)\b"
_FORECAST = rf"{_FIRST_DAY}|\b(risk|prob\w*|score|expected|planned|estimated|forecast)\b"
_FEW_VALUES = 30
_LATE_VALUE = r"\b(mo|months?|days?|weeks?|years?|lost to) (of )?follow ?up\b|^(discharged|survived|alive)\b"


def why_named_late(name: str) -> str | None:
    if says(name, _EARLIER):
        return None
    if says(name, _FIRST_DAY) and not says(name, "admission"):
        return "its name suggests a score or prediction made from the first day's values"
    if reads_as_death(name) or says(name, f"{ENDING}|{_AFTERWARDS}|{_MONEY}"):
        return "its name suggests that it is known only later"
    return None


def is_named_early(name: str) -> bool:
    return says(name, f"{_AT_ADMISSION}|{_EARLIER}") and not why_named_late(name)


def why_worded_late(column: pl.Series) -> str | None:
    """By its name or, if it has few values, by those. A long list of diagnoses may well mention a death."""
    if reason := why_named_late(column.name):
        return reason
    if column.dtype != pl.String or is_named_early(column.name) or column.n_unique() > _FEW_VALUES:
        return None
    if any(reads_as_death(value) or says(value, _LATE_VALUE) for value in column.drop_nulls().unique()):
        return "its values speak of a death, a discharge or a follow-up"
    return None


def confirms_a_leak(column: pl.Series) -> bool:
    """For a column that tells much of the outcome. So does an honest forecast, named after it."""
    return why_worded_late(column) is not None and not says(column.name, _FORECAST)
