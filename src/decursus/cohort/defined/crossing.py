"""The first record of a variable for which a condition holds, such as a doubling of creatinine."""

import numpy as np
import polars as pl

from decursus.arrays import Floats
from decursus.cohort.reading.codes import Codes
from decursus.cohort.reading.records import Records, Spool, joined
from decursus.tables.conditions import Condition

# In decimals 1.1 + 0.3 is 1.4. In binary it is a little more, and a result on the line would miss it.
_DECIMAL, _LARGEST = pl.Decimal(38, 9), 1e15


def first_crossings(records: Spool, codes: Codes, key: str, when: str, since: float, count: int) -> Floats:
    """For each of `count` subjects, the time of that record or infinity. None before `since` counts."""
    # The condition decides whether numbers or words are meant, so that other patients' results do not.
    in_words = "'" in when
    condition = Condition(when.lower(), "`when` under [outcome]")  # results are read in lower case
    texts = {number: code.text for code, number in codes.numbers.items() if code.key == key}
    wanted = [number for number, text in texts.items() if (text if in_words else text is None)]
    own = joined(one.where(np.isin(one.codes, wanted) & (one.times >= since)) for one in records.pieces)
    crossings = np.full(count, np.inf)
    if own.size:
        values = (
            pl.Series(own.codes).replace_strict(texts, return_dtype=pl.String) if in_words else _decimals(own)
        )
        history = _with_earlier(pl.DataFrame({"subject": own.owners, "time": own.times, "value": values}))
        holds = condition.holds(history.drop("subject", "time"))
        np.minimum.at(crossings, history["subject"].to_numpy()[holds], history["time"].to_numpy()[holds])
    return crossings


def _decimals(records: Records) -> pl.Series:
    return pl.Series(records.values.clip(-_LARGEST, _LARGEST)).cast(pl.String).cast(_DECIMAL)


def _with_earlier(records: pl.DataFrame) -> pl.DataFrame:
    """Adds `first`, `previous` and `lowest`. Records of one time are not earlier than each other."""
    records = records.sort("subject", "time", "value")
    subjects, times, values = records["subject"].to_numpy(), records["time"].to_numpy(), records["value"]
    rows, opens_subject = np.arange(records.height), np.diff(subjects, prepend=-1) != 0
    first = np.maximum.accumulate(rows * opens_subject)
    previous = np.maximum.accumulate(rows * (opens_subject | (np.diff(times, prepend=0) != 0))) - 1
    # Each subject's ranks are put below all before them, so that one running minimum serves everyone.
    ranks = values.rank("dense").to_numpy().astype(np.int64) - subjects.astype(np.int64) * records.height
    lowest = np.maximum.accumulate(rows * (ranks == np.minimum.accumulate(ranks)))
    places = {"first": first, "previous": previous, "lowest": lowest[previous]}
    none_earlier = np.flatnonzero(previous < first)
    return records.with_columns(
        values.gather(pl.Series(at).scatter(none_earlier, None)).alias(name) for name, at in places.items()
    )
