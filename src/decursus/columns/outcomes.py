"""What each value of an outcome column means: as the study lists it, or as its words read."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from decursus.arrays import Flags, Ints
from decursus.columns.names import words_of
from decursus.errors import InputError
from decursus.follow_up import CENSORED, COMPETING, EVENT, UNKNOWN
from decursus.notices import notice
from decursus.study.schema import RiskOutcome, StayOutcome
from decursus.tables.text import code_spellings, fold, listed

_RISK_MEANINGS = {EVENT: "event", COMPETING: "no event", CENSORED: "censored", UNKNOWN: "no label"}
_STAY_MEANINGS = {EVENT: "discharged alive", COMPETING: "died", CENSORED: "censored", UNKNOWN: "not known"}

# Patterns for words in lower case, without accents, with single spaces.
_DEATH = (
    r"death|mortalit|deceas|expire|\b(hosp|icu|is|has)?(dead|died)\b|\bnon ?surviv|\b(did )?not surviv"
    r"|\b(expiry|dod|doa|fatal|morgue|mortuary|passed away|exitus|morte?|morto|obito|muert[eoa]|fallecid[oa]"
    r"|defuncion|deces|decedee?|decedut[oa]|decesso|tod|tot|verstorben|gestorben|overleden)\b"
)
_DENIED = rf"\b(no|not|non|nao|sem|sin|nicht|kein|without) (\w+ )?({_DEATH})|\balive\b"
_STILL_IN = (
    r"\bstill (an? )?(in|here|admitted|patient|inpatient|hospitali[sz]ed|on)\b|\bnot (yet )?discharged\b"
    r"|^(current(ly)? |remains? )?(in ?patient|in hospital|in house|in (the )?icu|on (the )?ward"
    r"|hospitali[sz]ed|admitted)$"
    r"|^(ongoing|current|open|internad[oa]|permanencia|hospitalizad[oa]|ingresad[oa]|stationar)$"
)
_UNKNOWN = (
    r"^((outcome|status) )?(unknown|unk|missing|pending|unspecified|undetermined|no (data|information)"
    r"|not (known|recorded|stated|available|specified|documented|reported|mapped)|lost( to follow ?up)?|ltfu"
    r"|desconhecido|ignorado|desconocido|inconnu|unbekannt|onbekend)( (outcome|status|invalid))?$"
)


@dataclass(frozen=True)
class OutcomeValue:
    """A row of the table that `check` prints."""

    value: str
    meaning: str
    count: int


def reads_as_death(text: str) -> bool:
    """For a value, or for a column's name.

    >>> [reads_as_death(text) for text in ("Óbito", "hospital_expire_flag", "deadline_1", "not dead")]
    [True, True, False, False]
    """
    words = words_of(text)
    return re.search(_DEATH, words) is not None and re.search(_DENIED, words) is None


def reads_as_still_in(value: str) -> bool:
    """Whether the stay goes on in the same bed. A transfer ends it.

    >>> [reads_as_still_in(text) for text in ("Inpatient", "Inpatient Rehabilitation", "transferred")]
    [True, False, False]
    """
    return re.search(_STILL_IN, words_of(value)) is not None


def reads_as_unknown(value: str) -> bool:
    return re.search(_UNKNOWN, words_of(value)) is not None


def risk_causes(
    outcome: RiskOutcome, source: str, values: Sequence[str], places: Ints
) -> tuple[Ints, list[OutcomeValue]]:
    """The cause of each row, and the table of values. `no_event` is a competing end.

    `values` are the column's distinct values as written, and `places` each row's among them, or -1 for a
    blank. `source` names the column and its table.
    """
    if not values:
        raise InputError(f"{source} is blank in every row. Name the column that holds the outcome.")
    lists = {"event": outcome.event, "censored": outcome.censored, "no_event": outcome.no_event}
    event, censored, no_event = _listed_under(lists, source, values)
    if outcome.event is None:
        event = _among(values, ["1"]) & ~censored & ~no_event
        if not (event | _among(values, ["0"]) | censored | no_event).all():
            raise InputError(
                f"{source} holds {listed(sorted(values))}. List under `event` the values that mean the event."
            )
    if outcome.within is not None and (unlisted := ~(event | censored | no_event)).any():
        raise InputError(
            f"{source} also holds {_shown(values, unlisted)}. With `within`, list each under "
            "`censored` (follow-up stopped) or `no_event` (the event can no longer happen)."
        )
    return _by_row(values, np.select([event, censored], [EVENT, CENSORED], COMPETING), places, _RISK_MEANINGS)


def stay_causes(
    outcome: StayOutcome, source: str, values: Sequence[str], places: Ints
) -> tuple[Ints, list[OutcomeValue]]:
    """As `risk_causes`. The event is discharge alive, and death competes with it."""
    died, censored = _listed_under({"died": outcome.died, "censored": outcome.censored}, source, values)
    return _by_row(values, np.select([died, censored], [COMPETING, CENSORED], EVENT), places, _STAY_MEANINGS)


def _listed_under(
    lists: Mapping[str, Sequence[str] | None], source: str, values: Sequence[str]
) -> list[Flags]:
    """For each of the study's lists, which of `values` it holds."""
    found = [_among(values, wanted or ()) for wanted in lists.values()]
    for (key, wanted), matched in zip(lists.items(), found, strict=True):
        if wanted and not matched.any():
            raise InputError(
                f"`{key}` lists {listed(wanted)}, which no row has. {source} holds {listed(sorted(values))}."
            )
        if unmatched := [value for value in wanted or () if not _among(values, [value]).any()]:
            notice(f"No row has the outcome {listed(unmatched)}, listed under `{key}`.")
    if (twice := np.sum(found, axis=0) > 1).any():
        raise InputError(f"{_shown(values, twice)} must be under only one of {listed(list(lists))}.")
    return found


def _among(values: Sequence[str], wanted: Sequence[str]) -> Flags:
    spellings = {spelling for one in map(fold, wanted) for spelling in (one, *code_spellings(one))}
    return np.array([fold(value) in spellings for value in values], bool)


def _by_row(
    values: Sequence[str], causes: Ints, places: Ints, meanings: Mapping[int, str]
) -> tuple[Ints, list[OutcomeValue]]:
    causes = np.append(UNKNOWN, causes)
    counts = np.bincount(places + 1, minlength=len(causes)).tolist()
    table = [
        OutcomeValue(value, meanings[cause], count)
        for value, cause, count in zip(["(blank)", *values], causes.tolist(), counts, strict=True)
        if count
    ]
    return causes[places + 1], sorted(table, key=lambda row: (-row.count, row.value))


def _shown(values: Sequence[str], chosen: Flags) -> str:
    return listed(sorted(values[place] for place in np.flatnonzero(chosen).tolist()))
