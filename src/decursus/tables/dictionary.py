"""Names a long table's variables from a dictionary of their codes. It only labels: each code stays apart."""

from collections import Counter
from collections.abc import Iterable, Sequence

import polars as pl

from decursus.tables.formats import ColumnFormat, Formats
from decursus.tables.headings import labelled_code
from decursus.tables.rows import Rows
from decursus.tables.text import fold_name, trimmed, words_of

_LABELS = ("label", "name", "title", "description", "desc", "text")


class Dictionary:
    def __init__(
        self, rows: Rows, codes: pl.Series, columns: Sequence[str], label: str | None, formats: Formats
    ) -> None:
        """`label` is the study's `variable`, if it is among `columns`. If not, each name shows its code."""
        self._formats, self._shows_codes = formats, label is None
        named = (one for word in _LABELS for one in columns if words_of(one).endswith(word))
        label = label or next(named, None) or next(iter(columns), None)
        # Only a blank is no label: `NA` is sodium.
        labels: Iterable[str | None] = [] if label is None else trimmed(rows.raw(label).cast(pl.String))
        self._labels: dict[str, str | None] = dict(zip(codes, labels, strict=False))

    def names(self, codes: pl.Series) -> pl.Series:
        """A model keeps the names that it was fitted with, whatever a later dictionary says."""
        distinct = codes.drop_nulls().unique().to_list()
        new = {code: self._labels.get(code) for code in distinct if code_key(code) not in self._formats}
        taken = [known.label for known in self._formats.values() if known.label]
        uses = Counter(fold_name(one) for one in (*taken, *new, *new.values()) if one)
        for code, label in new.items():
            if label and (self._shows_codes or uses[fold_name(label)] > 1):
                label = labelled_code(label, code)
            self._formats[code_key(code)] = ColumnFormat(label=label or code)
        names = [self._formats[code_key(code)].label for code in distinct]
        return codes.replace_strict(distinct, names, default=None, return_dtype=pl.String)


def code_key(code: str) -> str:
    """Under which a table's formats keep what is known of the code."""
    return f"code {code}"
