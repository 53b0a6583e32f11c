"""What each value of the outcome column means."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from decursus.arrays import Array, Flags, Ints
from decursus.cohort.labels import BLANK, CENSORED, EVENT, NO_EVENT
from decursus.cohort.reading.records import translated
from decursus.cohort.reading.subject_columns import SubjectColumn
from decursus.errors import InputError
from decursus.notices import notice
from decursus.study.schema import RiskOutcome, Table
from decursus.tables.read import read_table
from decursus.tables.text import listed

_MEANINGS = {EVENT: "event", NO_EVENT: "no event", CENSORED: "censored", BLANK: "no label"}
_TRUE, _FALSE = ("1", "true", "yes"), ("0", "false", "no")


def statuses(
    outcome: RiskOutcome, fact: SubjectColumn, places: Ints, values: Sequence[str]
) -> tuple[Ints, list[dict[str, Any]]]:
    """The status of each of `places` among the folded `values`, and a table of values with their meanings."""
    if not values:
        raise InputError(f"{fact.source} is blank in every row. Name the column that holds the outcome.")
    written = np.array([fact.spellings[value] for value in values], object)
    meanings = _meanings(outcome, fact.source, values, written)
    counts = np.bincount(places + 1, minlength=len(values) + 1).tolist()
    table = [
        {"value": value, "meaning": _MEANINGS[meaning], "count": count}
        for value, meaning, count in zip(["(blank)", *written], [BLANK, *meanings], counts, strict=True)
        if count
    ]
    return translated(places, meanings), sorted(table, key=lambda row: (-row["count"], row["value"]))


def _meanings(outcome: RiskOutcome, source: str, values: Sequence[str], written: Array) -> Ints:
    rows = read_table(Table(path=pl.DataFrame({"value": values})))
    found = f"{source} holds {listed(sorted(written))}."

    def among(wanted: Sequence[str] | None) -> Flags:
        return rows.among("value", wanted or ()).fill_null(False).to_numpy()

    lists = {key: getattr(outcome, key) for key in ("event", "censored", "no_event")}
    for key, wanted in lists.items():
        if wanted and not among(wanted).any():
            raise InputError(f"`{key}` lists {listed(wanted)}, which no row has. {found}")
        if unmatched := [value for value in wanted or () if not among([value]).any()]:
            notice(f"No row has the outcome {listed(unmatched)}, listed under `{key}`.")
    event, censored, no_event = (among(wanted) for wanted in lists.values())
    if outcome.event is None:
        event = among(_TRUE)
        if not (event | among(_FALSE) | censored | no_event).all():
            raise InputError(f"{found} List under `event` the values that mean the event.")
    if (twice := event.astype(int) + censored + no_event > 1).any():
        raise InputError(
            f"{listed(written[twice].tolist())} must be under only one of `event`, `censored` and `no_event`."
        )
    if outcome.within is not None and (unplaced := ~(event | censored | no_event)).any():
        raise InputError(
            f"{source} also holds {listed(sorted(written[unplaced]))}. With `within`, list each under "
            "`censored` (follow-up stopped) or `no_event` (the event can no longer happen)."
        )
    return np.select([event, censored], [EVENT, CENSORED], NO_EVENT)
