"""What a statistics package's file says about a column, beside its cells."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from decursus.errors import InputError
from decursus.tables.text import shown


@dataclass(frozen=True)
class Codebook:
    label: str | None = None
    value_labels: dict[str, str] = field(default_factory=dict)  # by folded code
    # Declared to mean no value. The file's own cells of these are already blank.
    missing_ranges: list[tuple[float, float]] = field(default_factory=list)
    missing_words: list[str] = field(default_factory=list)


Codebooks = dict[str, Codebook]  # by folded name of the column


class LabelledValue(str):
    """A value as it is shown, which a study may also list by its `alias`: a label's code, or the reverse."""

    alias: str = ""

    @classmethod
    def of(cls, value: str, alias: str) -> "LabelledValue":
        labelled = cls(value)
        labelled.alias = alias
        return labelled


def merged(name: str, files: Iterable[Codebooks]) -> Codebooks:
    """For files that are read as one table, in which a code must keep its meaning."""
    codebooks: Codebooks = {}
    for file in files:
        for column, own in file.items():
            first = codebooks.setdefault(column, own)
            for code in sorted(own.value_labels.keys() & first.value_labels.keys()):
                earlier, later = first.value_labels[code], own.value_labels[code]
                if earlier.casefold() != later.casefold():
                    raise InputError(
                        f"The files of {name} do not fit together: in {shown(column)}, {shown(code)} is "
                        f"{shown(earlier)} in one and {shown(later)} in another. Code them alike."
                    )
            codebooks[column] = Codebook(
                first.label or own.label,
                own.value_labels | first.value_labels,
                sorted({*first.missing_ranges, *own.missing_ranges}),
                sorted({*first.missing_words, *own.missing_words}),
            )
    return codebooks
