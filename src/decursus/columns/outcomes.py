"""What each value of an outcome column means: as the study lists it, or as its words read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from decursus.arrays import Flags, Ints
from decursus.columns.names import says
from decursus.errors import InputError
from decursus.follow_up import CENSORED, COMPETING, EVENT, UNKNOWN
from decursus.notices import notice, warn
from decursus.study.schema import RiskOutcome, StayOutcome
from decursus.tables.sources.codebook import LabelledValue
from decursus.tables.text import fold, listed, spellings_among

_RISK_MEANINGS = {EVENT: "event", COMPETING: "no event", CENSORED: "censored", UNKNOWN: "no label"}
_STAY_MEANINGS = {
    EVENT: "discharged alive",
    COMPETING: "died",
    CENSORED: "censored",
    UNKNOWN: "discharged alive, if it has ended",
}
_FEWEST_ENDLESS = 3  # rows of one value, none with an end; fewer may have lost their dates

# Patterns for words in lower case, without accents, with single spaces.
_DEATH = (
    r"death|mortalit|deceas|\b(hosp|icu|is|has)?(dead(?! space)|died)\b|\bnon ?surviv|\bnot surviv"
    r"|expired?(flag)?\b(?! (co2|o2|air|gas|tidal|minute|vol\w*|date)\b)|^(expiry|tod|tot)$"
    r"|\b(dod|doa|fatal|morgue|mortuary|passed away|exitus|morte?|morto|obito|muert[eoa]|fallecid[oa]"
    r"|defuncion|deces|decedee?|decedut[oa]|decesso|verstorben|gestorben|overleden)\b"
)
_DENIED_DEATH = rf"\b(no|not|non|nao|sem|sin|nicht|kein|without) (\w+ )?({_DEATH})"
_STILL_IN = (
    r"\bstill (an? )?(in|here|admitted|patient|inpatient|hospitali[sz]ed|on)\b|\bnot (yet )?discharged\b"
    r"|^(current(ly)? |remains? )?(in ?patient|in hospital|in house|in (the )?icu|on (the )?ward"
    r"|hospitali[sz]ed)$|^currently admitted$"
    r"|^(ongoing|current|open|internad[oa]|permanencia|hospitalizad[oa]|ingresad[oa]|stationar)$"
)
_TRANSFER = r"transf|\b(traslad\w*|verlegt|verlegung|(an)?other (hospital|facility))\b"
_ONLY_ALIVE = r"^(0|0 0|false|no|n|f|alive|living|surviv\w*|viv[oa]|vivant|lebend)$"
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
    return says(text, _DEATH) and not says(text, rf"{_DENIED_DEATH}|\balive\b")


def reads_as_still_in(value: str) -> bool:
    """Whether the stay goes on in the same bed. A transfer ends it.

    >>> [reads_as_still_in(text) for text in ("Inpatient", "Inpatient Rehabilitation", "transferred")]
    [True, False, False]
    """
    return says(value, _STILL_IN)


def reads_as_transfer(value: str) -> bool:
    return says(value, _TRANSFER)


def reads_as_unknown(value: str) -> bool:
    return says(value, _UNKNOWN)


def says_that_stay_ended(column: str, value: str) -> bool:
    """A flag for death does not: it is 0 for those who are still in, too."""
    is_denial = says(value, f"{_ONLY_ALIVE}|{_DENIED_DEATH}")
    return not is_denial and not says(column, rf"{_DEATH}|\b(vital|alive|surviv\w*)\b")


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
        event = among(values, ["1"]) & ~censored & ~no_event
        if not (event | among(values, ["0"]) | censored | no_event).all():
            raise InputError(
                f"{source} holds {listed(sorted(values))}. List under `event` the values that mean the event."
            )
    unlisted = ~(event | censored | no_event)
    if outcome.within is None and not outcome.no_event:
        # The others mean no event, unless they seem to say something else.
        unlisted &= _reading(values, reads_as_death, reads_as_unknown, reads_as_still_in)
    if unlisted.any():
        raise InputError(
            f"{source} also holds {_shown(values, unlisted)}. List each such value under `event`, `censored` "
            "(still in, or follow-up stopped) or `no_event` (the event can no longer happen). One that means "
            "an unknown outcome goes under the table's `missing`."
        )
    return _by_row(values, np.select([event, censored], [EVENT, CENSORED], COMPETING), places, _RISK_MEANINGS)


def stay_causes(
    outcome: StayOutcome, source: str, values: Sequence[str], places: Ints, no_end: Flags
) -> tuple[Ints, list[OutcomeValue]]:
    """As `risk_causes`. The event is discharge alive, and death competes with it.

    `no_end` marks the rows whose discharge date, or length, is blank.
    """
    lists = {"died": outcome.died, "censored": outcome.censored, "alive": outcome.alive}
    died, censored, alive = _listed_under(lists, source, values)
    unlisted = ~(died | censored | alive)
    unknown = unlisted & _reading(values, reads_as_unknown)
    rows, endless = (np.bincount(own + 1, minlength=len(values) + 1)[1:] for own in (places, places[no_end]))
    # With a discharge date, `Inpatient` says where the patient went. A length may be the days so far.
    still_in = _reading(values, reads_as_still_in) & ((endless > 0) | (outcome.length is not None))
    still_in |= (endless == rows) & (rows >= _FEWEST_ENDLESS) & ~unknown
    for key, meaning, seeming in (
        ("died", "a death", _reading(values, reads_as_death)),
        ("censored", "that the stay goes on", still_in),
    ):
        if (unlisted & seeming).any():
            raise InputError(
                f"{source} also holds {_shown(values, unlisted & seeming)}, which seems to mean {meaning}. "
                f"List it under `{key}`, or under `alive` if it means that the patient left alive."
            )
    if (transfers := censored & _reading(values, reads_as_transfer)).any():
        warn(
            f"`censored` lists {_shown(values, transfers)}, so predictions include days spent after a "
            "transfer. For the days in this hospital, take it off the list: a transfer ends the stay."
        )
    causes = np.select([died, censored, unknown], [COMPETING, CENSORED, UNKNOWN], EVENT)
    return _by_row(values, causes, places, _STAY_MEANINGS)


def _reading(values: Sequence[str], *readings: Callable[[str], bool]) -> Flags:
    return np.array([any(reads(value) for reads in readings) for value in values], bool)


def _listed_under(
    lists: Mapping[str, Sequence[str] | None], source: str, values: Sequence[str]
) -> list[Flags]:
    """For each of the study's lists, which of `values` it holds."""
    found = [among(values, wanted or ()) for wanted in lists.values()]
    for (key, wanted), matched in zip(lists.items(), found, strict=True):
        # An export may well have nobody who is still in, or no death.
        may_lack = all(map(reads_as_still_in, wanted or ())) or (key == "died" and _all_live(values))
        if wanted and not matched.any() and not may_lack:
            raise InputError(
                f"`{key}` lists {listed(wanted)}, which no row has. {source} holds {listed(sorted(values))}."
            )
        if unmatched := [value for value in wanted or () if not among(values, [value]).any()]:
            notice(f"No row has the outcome {listed(unmatched)}, listed under `{key}`.")
    if (twice := np.sum(found, axis=0) > 1).any():
        raise InputError(f"{_shown(values, twice)} must be under only one of {listed(list(lists))}.")
    return found


def _all_live(values: Sequence[str]) -> bool:
    return all(says(value, r"^(discharged |left )?alive$") or reads_as_still_in(value) for value in values)


def among(values: Sequence[str], wanted: Sequence[str]) -> Flags:
    levels = {*map(fold, values), *(fold(one.alias) for one in values if isinstance(one, LabelledValue))}
    spellings = {spelling for one in wanted for spelling in spellings_among(fold(one), levels)}
    return np.array(
        [
            fold(value) in spellings or (isinstance(value, LabelledValue) and fold(value.alias) in spellings)
            for value in values
        ],
        bool,
    )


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
