"""The words in a column's name, and those that say what it holds.

Each pattern is searched in `words_of` a name. They cover English and some Portuguese, Spanish and German.
"""

import re
import unicodedata

from decursus.tables.text import fold_name

_THINGS = (
    "stay|visit|encounter|admission|episode|case|record|row|patient|person|subject|item|lab|specimen|order"
    "|hospital|facility|site|centre|center|clinic|ward|unit|dept|department|provider|doctor|physician"
)
# `hospitalid` is written as one word, but so are `lipid` and `fluid`.
ID = rf"\b(id|key|uuid|guid|\w*({_THINGS})id)\b"
NUMBERED = r"\b(no|nr|nbr|num|number|numero|\w*nummer|aih|csn)$|^(n|nr)\b"
STAY = r"\b(\w*stay(id)?|encounter|admission|hadm|episode|case|internacao|atendimento|aih|csn)\b"

_PATIENT = "patient(en)?|pat|pt|subject|person|mrn|nhs|paciente|prontuario|pid"
_PATIENT_NAME = re.compile(rf"(unique)?(({_PATIENT})[-.]?)+(id|key|no|nr|nbr|num|number)?")


def words_of(name: str) -> str:
    """In lower case, without accents, and with single spaces.

    >>> words_of("DataInternação_2")
    'data internacao 2'
    """
    spaced = unicodedata.normalize("NFKD", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    letters = "".join(char for char in spaced if not unicodedata.combining(char))
    return " ".join(re.findall(r"[^\W_]+", letters.lower()))


def says(name: str, pattern: str) -> bool:
    return re.search(pattern, words_of(name)) is not None


def names_patient(name: str) -> bool:
    folded = fold_name(name)
    # `PT` alone may be a prothrombin time.
    return folded not in ("pt", "pat") and _PATIENT_NAME.fullmatch(folded) is not None
