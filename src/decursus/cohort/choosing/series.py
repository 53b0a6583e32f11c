"""Which series to model, judged on what the training predictions can see."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from decursus.cohort.choosing.coverage import Coverage
from decursus.cohort.choosing.leak_sample import Leaks
from decursus.cohort.reading.codes import BLANK, Codes
from decursus.cohort.reading.records import Spool
from decursus.cohort.vocabulary import Series
from decursus.columns.sites import IS_A_SCORE
from decursus.notices import notice, notice_or_warn
from decursus.tables.text import listed, shown
from decursus.tables.values.result_words import says_no_result

MOST_INDICATORS = 6  # a variable with more common results is more like a list of events than a state
MOST_NAMED = 200
_RAREST_RESULT = 0.01  # of a variable's records, for a word among its numbers


@dataclass(frozen=True)
class SeriesChoice:
    series: tuple[Series, ...]
    left_out: dict[str, str]


def choose_series(codes: Codes, covered: Coverage, leaks: Leaks, most: int) -> SeriesChoice:
    """The best-covered series, in the order of their names."""
    candidates: list[tuple[int, Series]] = []
    left_out: dict[str, str] = {}
    empty: list[str] = []
    rare: list[str] = []
    unnamed_leaks = 0
    for key, numbers in codes.by_variable().items():
        if key in codes.scores:
            continue
        name = codes.names[key]
        barred = {text: number for text, number in numbers.items() if number in leaks.findings}
        usable = {text: n for text, n in numbers.items() if text not in barred and covered.records[n]}
        for text, number in barred.items():
            if number in leaks.common or (key in codes.columns and not (text and usable)):
                left_out[f"{name} = {text}" if text and usable else name] = leaks.findings[number].clause
            else:
                unnamed_leaks += 1
        found = _series_of(key, name, usable, covered, whole=not barred)
        candidates += found
        if not found and not barred:
            (rare if usable else empty).append(key)
    for reason in sorted(set(left_out.values())):
        names = [name for name, why in left_out.items() if why == reason]
        notice(f"Left out, unless listed under `keep`, because {reason}: {listed(names)}.")
    if unnamed_leaks:
        pooled_leaks, reason = (
            _codes(unnamed_leaks, "rare, late"),
            "recorded as the stay ends, or restating the outcome",
        )
        left_out[pooled_leaks] = reason
        notice(f"Left out, {reason}: {pooled_leaks}.")
    candidates.sort(key=lambda found: (-found[0], found[1].key, found[1].text or ""))
    chosen = sorted((series for _, series in candidates[:most]), key=lambda one: (one.key, one.text or ""))
    if crowded := [series.name for _, series in candidates[most:]]:
        reason = f"not among the {most} best-covered variables (`max_variables`)"
        left_out |= dict.fromkeys(crowded[:MOST_NAMED], reason)
        if len(crowded) > MOST_NAMED:
            left_out[f"{len(crowded) - MOST_NAMED:,} more variables"] = reason
        notice(f"{len(crowded):,} variables are left out as {reason}.")
    for keys, label, reason in (
        (empty, "unseen", "always empty before the training predictions"),
        (rare, "rare", f"no value or result that at least {covered.fewest} training patients have"),
    ):
        # A long table's rare names are cells of a few patients' rows, so only `check` lists them.
        names = [codes.names[key] for key in keys if key in codes.columns][:MOST_NAMED]
        rest = len(keys) - len(names)
        pooled = [_codes(rest, label)] if rest else []
        left_out |= dict.fromkeys(names + pooled, reason)
        if keys:
            notice(f"Left out, {reason}: {' and '.join(([listed(names)] if names else []) + pooled)}.")
    if events := [series.name for series in chosen if series.kind == "occurrence"]:
        notice(f"These mostly have no usable value, so each record counts as an event: {listed(events)}.")
    _tell_of_stray_text(codes, covered, chosen)
    left_out |= {codes.names[key]: IS_A_SCORE for key in sorted(codes.scores & codes.names.keys())}
    return SeriesChoice(tuple(chosen), left_out)


def with_repeats(series: Sequence[Series], codes: Codes, records: Spool) -> tuple[Series, ...]:
    """Marks the events that are recorded by day, of which two on one date are no copies of each other.

    A variable whose value never changes, such as a fixed dose, is an event too.
    """
    if not codes.by_day:
        return tuple(series)
    low, high = np.full((2, len(codes)), [[np.inf], [-np.inf]], np.float32)
    for piece in records.pieces:
        np.minimum.at(low, piece.codes, piece.values)
        np.maximum.at(high, piece.codes, piece.values)
    variables = codes.by_variable()

    def is_event(one: Series) -> bool:
        numbers = variables[one.key]
        if one.kind == "number":
            return bool(low[numbers[None]] == high[numbers[None]])
        return one.kind != "indicator" or not any(text and text != one.text for text in numbers)

    return tuple(one._replace(repeats=one.key in codes.by_day and is_event(one)) for one in series)


def _codes(count: int, kind: str) -> str:
    return f"{count:,} {kind} {'code' if count == 1 else 'codes'}"


def _series_of(
    key: str, name: str, numbers: dict[str | None, int], covered: Coverage, whole: bool
) -> list[tuple[int, Series]]:
    """The series that a variable gives, each with the count of patients who have it."""
    records = {text: int(covered.records[number]) for text, number in numbers.items()}
    patients = {text: int(covered.patients[number]) for text, number in numbers.items()}
    texts = [text for text in numbers if text]
    worded = sum(records[text] for text in texts)
    if records.get(BLANK, 0) > 9 * (worded + records.get(None, 0)) and whole:
        found = [(patients[BLANK], Series(name, key, "occurrence"))]
    else:
        found = [(patients[None], Series(name, key, "number"))] if None in numbers else []
        if worded > records.get(None, 0):
            common = sorted((patients[text], text) for text in texts if patients[text] >= covered.fewest)
            # A zero would betray the records of a result that was barred.
            is_state = whole and len(common) <= MOST_INDICATORS
            opposite = common.pop()[1] if is_state and len(common) == len(texts) == 2 else None
            for count, text in common:
                series = Series(
                    f"{name} = {text}", key, "indicator" if is_state else "result", text, opposite
                )
                found.append((max(patients[one] for one in texts) if is_state else count, series))
            if not common and not found and whole:
                found = [(covered.patients_by_variable[key], Series(name, key, "occurrence"))]
        else:  # `POSITIVE` among numbers is a result, and must not pass for no test
            results = (text for text in texts if records[text] >= _RAREST_RESULT * sum(records.values()))
            found += [
                (patients[text], Series(f"{name} = {text}", key, "result", text))
                for text in results
                if not says_no_result(text)
            ]
    return [(count, series) for count, series in found if count >= covered.fewest]


def _tell_of_stray_text(codes: Codes, covered: Coverage, chosen: list[Series]) -> None:
    modelled, variables = {(series.key, series.text) for series in chosen}, codes.by_variable()
    states = {series.key for series in chosen if series.kind == "indicator"}  # which use every text
    for series in chosen:
        if series.kind == "number" and series.key not in states:
            numbers = variables[series.key]
            records = {
                text: int(covered.records[number]) for text, number in numbers.items() if text != BLANK
            }
            stray = sum(count for text, count in records.items() if (series.key, text) not in modelled)
            total = sum(records.values())
            if stray:
                notice_or_warn(
                    f"{stray:,} of {total:,} training results for {shown(series.name)} are not numbers and "
                    "count as missing.",
                    stray,
                    total,
                )
