"""Ids that stand for a patient who is not known. Their stays must not pass for one person's."""

import polars as pl

from decursus.tables.formats import ColumnFormat
from decursus.tables.text import blanked

_WORDS = r"(?i)^([.?_-]+|none|nil|null|unk|unknown|missing|anonymous|unidentified|desconhecido|unbekannt)$"
_CODES = r"^(0+|9{3,}|-1|-9+)$"
_FEWEST_STAYS, _TIMES_THE_USUAL = 10, 3


def learn_unknown_patients(ids: pl.Series, listed: list[str], known: ColumnFormat) -> None:
    """From one id a stay. A real patient may have the number 0 or 999, but hardly with so many stays."""
    distinct, stays = ids.drop_nulls().rename("id").value_counts()
    is_pile = stays >= max(_FEWEST_STAYS, _TIMES_THE_USUAL * (stays.quantile(0.9) or 0))
    codes = distinct.filter(is_pile & (distinct.str.contains(_CODES) | distinct.is_in(listed)))
    known.none_codes = sorted(set(codes.cast(pl.Float64, strict=False).drop_nulls()))


def without_unknown_patients(ids: pl.Series, listed: list[str], known: ColumnFormat) -> pl.Series:
    """Judges each cell alone. `listed` is the table's `missing`, in lower case."""
    numbers = ids.cast(pl.Float64, strict=False)
    is_word = ids.str.contains(_WORDS) | (ids.str.to_lowercase().is_in(listed) & numbers.is_null())
    return blanked(ids, is_word | numbers.is_in(known.none_codes))
