"""The words in a column's name, and those that say what it holds.

Each pattern is searched in `words_of` a name. They cover English and some Portuguese, Spanish and German.
"""

import re

from decursus.tables.text import words_of

_THINGS = (
    "stay|visit|encounter|admission|episode|case|record|row|patient|person|subject|item|lab|specimen|order"
    "|hospital|facility|site|centre|center|clinic|ward|unit|dept|department|provider|doctor|physician|type"
)
# `hospitalid` is written as one word, but so are `lipid` and `fluid`.
ID = rf"\b(id|key|uuid|guid|\w*({_THINGS})id)\b"
NUMBERED = r"\b(no|nr|nbr|num|number|numero|\w*nummer|aih|csn)$|^(n|nr)\b"
STAY = r"\b(\w*stay(id)?|encounter|admission|hadm|episode|case|internacao|atendimento|aih|csn)\b"
STAY_ID = (
    r"^(n |nr |id )?(hosp(ital)? ?|patient ?|icu ?|unit ?|health ?system ?)*"
    r"(stay|spell|visit|encounter|adm(it|ission)?|hadm|episode|case|hospitali[sz]ation|internacao|aih|csn)"
    r"( occurrence)? ?(id|key|no|nr|nbr|num|number)?$"
)
YEARS_SINCE = "years since "  # before a date's name, for the input that both tasks make of it
BIRTH = r"\b(birth\w*|born|dob|nasc|nascimento|nacimiento|geburts\w*)\b"
SEX = r"^(patient )?(sex|gender|sexo|geschlecht)\b"
ADMITTED = (
    r"admi|\b(adm|start|arriv\w*|in ?time|entry|entrada|inter|internacao|ingreso|enrol\w*|aufnahme\w*)\b"
)
DISCHARGED = r"disch|\b(dis|end|out ?time|left|exit|depart(ed|ure)|saida|alta|egreso|entlass\w*)\b"
DIAGNOSES = r"diag|\b(dx|icd\w*|cid|problems?|conditions?)\b"
PROCEDURES = r"proc|\b(opcs|ops|pcs|cpt|hcpcs|operation\w*|surg\w*)\b"
DRUGS = r"\b(drugs?|med(ication|icine)?s?|prescri\w*|atc|ndc|pharm\w*)\b"
# Unlike `ADMITTED` and `DISCHARGED`, these leave no doubt, and so need no user to confirm them.
STARTS_STAY = r"^(hosp\w* )?(date (of )?)?(admit(ted)?|admission) ?(date|time|datetime|dt|at|on)?$"
ENDS_STAY = r"^(hosp\w* )?(date (of )?)?disch(arged?)? ?(date|time|datetime|dt|at|on)?$"

_UNITS = {
    "minutes": r"min(ute)?s?",
    "hours": r"h(ou)?rs?|h|horas?|iculos",
    "days": r"days?|dias?",
    "weeks": r"weeks?",
    "years": r"years?",
    "visits": r"visits?|wave|cycle",
}

# These are matched against a whole name, without its spaces.
_SOMEONE = (
    "patient(en)?|pat|pt|subject|subj|person|participant|member|bene(ficiary)?|client|paciente|paziente"
)
_RECORD = "mrn|mrd|uhid|nhs|pid|empi|ipp|nhc|prontuario|med(ical)?rec(ord)?|historiaclinica"
_NUMBER = "id|identifier|key|no|nr|nbr|num|number|numero|nummer|uuid|guid|hash"
_CODE = "n|code|cod|codigo|cd"
_QUALIFIER = "unique|master|hashed|anon|pseudo|deid|study|source|local|hospital|de|do|del"
_PATIENT = re.compile(
    rf"({_QUALIFIER}|{_NUMBER}|{_CODE})*({_SOMEONE}|{_RECORD})+(({_QUALIFIER})*({_NUMBER}|{_CODE}))*"
)
# A prothrombin time, a residual disease, and counts of people.
_NOT_PATIENT = re.compile(rf"pa?t|mrd|n({_SOMEONE})")


def says(name: str, pattern: str) -> bool:
    return re.search(pattern, words_of(name)) is not None


def time_unit_in(name: str) -> str | None:
    return next((unit for unit, words in _UNITS.items() if says(name, rf"\b({words})\b")), None)


def names_patient(name: str) -> bool:
    """
    >>> [names_patient(name) for name in ("MRD No.", "Patientennummer", "patient_age", "PT")]
    [True, True, False, False]
    """
    joined = words_of(name).replace(" ", "")
    return len(joined) < 40 and bool(_PATIENT.fullmatch(joined)) and not _NOT_PATIENT.fullmatch(joined)


def may_name_groups(name: str) -> bool:
    """`patient` or `patient_code` may hold `in` and `out`. `patient_id` and `mrn` can only be the patient."""
    return not says(name, rf"({_NUMBER})\b|^({_RECORD})$|\bmrn\b")
