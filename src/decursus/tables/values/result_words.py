"""Words that laboratories write in place of a number. All are folded."""

import re

NEGATIVE = ("neg", "neg.", "negative", "negativo", "negativ", "not detected", "undetectable", "undetected")
TRACE = ("tr", "tr.", "trace", "traces", "traço", "traços", "tracos", "spur")
_NO_RESULT = re.compile(
    r"^[\s_.?-]*$|^#|^(nd|n\.d\.|none|unk|tnp|qns|x+)$|h(a?e|ä)m[oó]l|clot|coagul|insuff?ici|cancel|pend|error"
    r"|unknown|missing|comment|\bnote\b|refus|reject|invalid|unable|lip(a?e|ê)mi"
    r"|\b(not|no|não) (done|per|meas|test|avail|rep|rec|obt|coll|sample|spec|result|value|data|reali)"
)


def says_no_result(word: str) -> bool:
    """
    >>> says_no_result("sample haemolysed"), says_no_result("not done"), says_no_result("large")
    (True, True, False)
    """
    return _NO_RESULT.search(word) is not None
