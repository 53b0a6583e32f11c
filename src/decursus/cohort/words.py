"""Results in words, as they were recorded. A model reads only the common ones, but a page shows any."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from decursus.cohort.reading.clock import HOUR
from decursus.cohort.reading.codes import Code
from decursus.cohort.reading.records import Records, joined
from decursus.cohort.reading.sources import Sources
from decursus.cohort.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class Words:
    records: Records  # by subject and time
    codes: list[Code]

    @classmethod
    def of(cls, sources: Sources, vocabulary: Vocabulary) -> Self:
        """Of the model's variables that are states. Call it before the records are assembled."""
        keys, codes = (
            {one.key for one in vocabulary.series if one.kind == "indicator"},
            [*sources.codes.numbers],
        )
        is_wanted = np.array([bool(code.text) and code.key in keys for code in codes], bool)
        records = joined(piece.where(is_wanted[piece.codes]) for piece in sources.records.pieces if keys)
        return cls(records.take(np.lexsort((records.codes, records.times, records.owners))), codes)

    def said(self, subject: int, key: str, until_hours: float) -> list[str]:
        return [text for time, text in self._timed(subject, key) if time <= np.rint(until_hours * HOUR)]

    def latest_by(self, subject: int, key: str, hours: list[float]) -> list[str]:
        """For each of these times, by which something had been said."""
        times, texts = zip(*self._timed(subject, key), strict=True)
        return [texts[at - 1] for at in np.searchsorted(times, np.rint(np.array(hours) * HOUR), "right")]

    def _timed(self, subject: int, key: str) -> list[tuple[int, str]]:
        own = self.records.take(slice(*np.searchsorted(self.records.owners, [subject, subject + 1])))
        codes = (self.codes[code] for code in own.codes)
        return [
            (time, str(code.text)) for time, code in zip(own.times, codes, strict=True) if code.key == key
        ]
